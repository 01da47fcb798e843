package editor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"completer/internal/access"
	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/server"
)

type openAIRequest struct {
	Model     string `json:"model"`
	Prompt    texts  `json:"prompt"`
	Suffix    string `json:"suffix"`
	MaxTokens int    `json:"max_tokens"`
	Stop      texts  `json:"stop"`
	N         int    `json:"n"`
	Stream    bool   `json:"stream"`
	sampling
}

func (h *handler) openAI(w http.ResponseWriter, r *http.Request, body *openAIRequest) error {
	if len(body.Prompt) != 1 {
		return fault.Invalid("prompt", "give one text, not %d", len(body.Prompt))
	}
	if body.N > completion.MaxCandidates {
		return fault.Invalid("n", "%d is over the limit of %d", body.N, completion.MaxCandidates)
	}
	request, err := h.request(r, body.Model)
	if err != nil {
		return err
	}
	request.Prefix, request.Suffix = body.Prompt[0], body.Suffix
	if body.Suffix == "" {
		request.Prefix, request.Suffix = splitTemplate(body.Prompt[0])
	}
	request.Path, request.Prefix = cutPreamble(request.Prefix)
	request.MaxTokens, request.Stop = body.MaxTokens, body.Stop
	if body.N > 1 && !body.Stream {
		request.Candidates = body.N
	} else {
		body.apply(&request)
	}
	if body.Stream {
		return h.streamOpenAI(w, r, request)
	}

	result, err := h.backend.Complete(r.Context(), request, nil)
	if err != nil {
		return err
	}
	var choices []object
	for i, suggestion := range append([]completion.Suggestion{result.Suggestion}, result.Alternatives...) {
		choices = append(choices, openAIChoice(i, suggestion.Text, finishReason(suggestion.Finish)))
	}
	return writeJSON(w, h.openAIAnswer(&result, choices...))
}

// streamOpenAI sends an event for each line and not for each token, because Continue stops reading after a time that
// it checks every tenth event.
func (h *handler) streamOpenAI(w http.ResponseWriter, r *http.Request, request completion.Request) error {
	started, unsent := false, ""
	send := func(data string) error {
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-cache")
		started = true
		if _, err := fmt.Fprintf(w, "data: %s\n\n", data); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	event := func(answer object) error {
		data, _ := json.Marshal(answer) // It holds only strings and integers.
		return send(string(data))
	}
	result, err := h.backend.Complete(r.Context(), request, func(text string) error {
		unsent += text
		lines := unsent[:strings.LastIndexByte(unsent, '\n')+1]
		if unsent = unsent[len(lines):]; lines == "" {
			return nil
		}
		return event(h.openAIAnswer(&server.Result{}, openAIChoice(0, lines, nil)))
	})
	switch {
	case err != nil && !started:
		return err
	case err != nil:
		_ = event(object{"error": object{"type": "server_error", "message": "the completion broke off"}})
	case event(h.openAIAnswer(&result, openAIChoice(0, unsent, finishReason(result.Finish)))) == nil:
		_ = send("[DONE]")
	}
	return nil
}

// openAIAnswer has every field that Zed's strict reader requires.
func (h *handler) openAIAnswer(result *server.Result, choices ...object) object {
	stats := &result.Stats
	return object{
		"id": result.ID, "object": "text_completion", "created": time.Now().Unix(), "model": h.backend.Description.Model,
		"choices": choices,
		"usage": object{
			"prompt_tokens": stats.PromptTokens, "completion_tokens": stats.GeneratedTokens,
			"total_tokens": stats.PromptTokens + stats.GeneratedTokens,
		},
	}
}

func openAIChoice(index int, text string, finish any) object {
	return object{"index": index, "text": text, "finish_reason": finish, "logprobs": nil}
}

func finishReason(finish completion.Finish) string {
	if finish == completion.FinishLength || finish == completion.FinishTime {
		return "length"
	}
	return "stop"
}

// models lists the model and the tenant's sessions, since a request's model may name either.
func (h *handler) models(w http.ResponseWriter, r *http.Request) error {
	sessions, err := h.backend.Sessions.List(r.Context(), access.Tenant(r.Context()))
	if err != nil {
		return err
	}
	entry := func(id string, created int64) object {
		return object{"id": id, "object": "model", "created": created, "owned_by": "completer"}
	}
	entries := []object{entry(h.backend.Description.Model, 0)}
	for _, session := range sessions {
		entries = append(entries, entry(session.Name, session.Updated.Unix()))
	}
	return writeJSON(w, object{"object": "list", "data": entries})
}
