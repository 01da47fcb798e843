package editor

import (
	"cmp"
	"embed"
	"net/http"

	"completer/internal/access"
	"completer/internal/completion"
	"completer/internal/metrics"
)

//go:embed playground/index.html playground/playground.css playground/playground.js
var playground embed.FS

func playgroundFile(w http.ResponseWriter, r *http.Request) error {
	// The page shows private code, so it may load nothing from elsewhere and no other page may frame it.
	w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	http.ServeFileFS(w, r, playground, "playground/"+cmp.Or(r.PathValue("file"), "index.html"))
	return nil
}

// playgroundChoices lists what the page's menus offer, and what they start with.
func (h *handler) playgroundChoices(w http.ResponseWriter, r *http.Request) error {
	current, err := h.session(r.Context(), r.PathValue("session"), "")
	if err != nil {
		return err
	}
	all, err := h.backend.Sessions.List(r.Context(), access.Tenant(r.Context()))
	if err != nil {
		return err
	}
	usual, err := h.backend.Presets.Get("")
	if err != nil {
		return err
	}
	sessions, presets := []string{}, []string{}
	for _, session := range all {
		sessions = append(sessions, session.Name)
	}
	for _, preset := range h.backend.Presets.All() {
		presets = append(presets, preset.Name)
	}
	return writeJSON(w, object{
		"model": h.backend.Description.Model, "sessions": sessions, "session": current, "presets": presets, "preset": usual.Name,
	})
}

// playgroundComplete explains a suggestion, however weak it is.
func (h *handler) playgroundComplete(w http.ResponseWriter, r *http.Request) error {
	var body struct{ Session, Path, Prefix, Suffix, Preset string }
	if err := readJSON(r, &body); err != nil {
		return err
	}
	result, err := h.backend.Complete(r.Context(), completion.Request{
		Session: body.Session, Path: body.Path, Prefix: body.Prefix, Suffix: body.Suffix, Preset: body.Preset, Explain: true,
	}, nil)
	if err != nil {
		return err
	}
	tokens, stages := []object{}, []object{}
	for _, t := range result.Tokens {
		tokens = append(tokens, object{
			"text": t.Text, "model": t.Model, "index": t.Index, "result": t.Result, "path": t.Path, "line": t.Line, "source": t.Source,
		})
	}
	for stage, took := range result.Stats.Timings {
		if took > 0 {
			stages = append(stages, object{"name": metrics.Stage(stage).String(), "milliseconds": took.Seconds() * 1e3})
		}
	}
	return writeJSON(w, object{"text": result.Text, "confidence": result.Confidence, "tokens": tokens, "stages": stages})
}
