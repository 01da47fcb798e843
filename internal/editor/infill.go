package editor

import (
	"net/http"
	"time"

	"completer/internal/completion"
	"completer/internal/metrics"
)

// infillRequest leaves out input_extra, which the session knows better, and the sampling settings, which llama.vim
// and llama.vscode send whatever their user wants.
type infillRequest struct {
	// Prefix is the lines above the cursor's, and Prompt the start of that.
	Prefix  string `json:"input_prefix"`
	Prompt  string `json:"prompt"`
	Suffix  string `json:"input_suffix"`
	Predict *int   `json:"n_predict"`
	Stop    texts  `json:"stop"`
	Model   string `json:"model"`
}

func (h *handler) infill(w http.ResponseWriter, r *http.Request) error {
	var body infillRequest
	if err := readJSON(r, &body); err != nil {
		return err
	}
	// The plugins ask for no tokens to warm llama.cpp's cache with their snippets.
	if body.Predict != nil && *body.Predict == 0 {
		return writeJSON(w, h.infillAnswer(&completion.Response{}))
	}
	request, err := h.request(r, body.Model)
	if err != nil {
		return err
	}
	// On the first line, the plugins send a line break that is not in the file.
	if body.Prefix == "\n" {
		body.Prefix = ""
	}
	request.Prefix, request.Suffix, request.Stop = body.Prefix+body.Prompt, body.Suffix, body.Stop
	if body.Predict != nil {
		request.MaxTokens = max(0, *body.Predict)
	}
	result, err := h.backend.Complete(r.Context(), request, nil)
	if err != nil {
		return err
	}
	return writeJSON(w, h.infillAnswer(&result.Response))
}

// infillAnswer gives the timings twice: llama.vscode reads an object, and llama.vim keys with a slash.
func (h *handler) infillAnswer(response *completion.Response) object {
	stats, timings := &response.Stats, object{}
	answer := object{
		"content": response.Text, "stop": true, "truncated": false, "tokens_cached": stats.CachedTokens, "timings": timings,
		"generation_settings": object{"n_ctx": h.backend.Description.Context},
	}
	add := func(phase string, tokens int, took time.Duration) {
		took = max(took, time.Microsecond)
		for name, figure := range (object{"_n": tokens, "_ms": took.Seconds() * 1e3, "_per_second": float64(tokens) / took.Seconds()}) {
			timings[phase+name], answer["timings/"+phase+name] = figure, figure
		}
	}
	add("prompt", stats.PromptTokens-stats.CachedTokens, stats.Timings[metrics.Prefill])
	add("predicted", stats.GeneratedTokens, stats.Timings[metrics.Overall])
	return answer
}
