package editor

import (
	"cmp"
	"net/http"
	"net/url"
	"runtime"

	"completer/internal/fault"
	"completer/internal/feedback"
)

// tabbySegments leaves out the snippets that the agent collects, which the session knows better.
type tabbySegments struct {
	Prefix   string `json:"prefix"`
	Suffix   string `json:"suffix"`
	Filepath string `json:"filepath"`
}

// path undoes the escapes that the agent leaves in, since it cuts the path from the file's URI.
func (s *tabbySegments) path() string {
	unescaped, _ := url.PathUnescape(s.Filepath)
	return cmp.Or(unescaped, s.Filepath)
}

func (h *handler) tabby(w http.ResponseWriter, r *http.Request, segments *tabbySegments, s sampling) error {
	request, err := h.request(r, "")
	if err != nil {
		return err
	}
	request.Path, request.Prefix, request.Suffix = segments.path(), segments.Prefix, segments.Suffix
	s.apply(&request)
	result, err := h.backend.Complete(r.Context(), request, nil)
	if err != nil {
		return err
	}
	return writeJSON(w, object{"id": result.ID, "mode": "standard", "choices": []object{{"index": 0, "text": result.Text}}})
}

// tabbyHealth has the fields of Tabby's own answer. The agent fails without the version object.
func (h *handler) tabbyHealth(w http.ResponseWriter, _ *http.Request) error {
	about := h.backend.Description
	return writeJSON(w, object{
		"model": about.Model, "device": about.Engine, "cuda_devices": []string{}, "webserver": false,
		"arch": runtime.GOARCH, "cpu_info": "", "cpu_count": runtime.NumCPU(),
		"version": object{"build_date": "", "build_timestamp": "", "git_sha": "", "git_describe": "completer " + about.Version},
	})
}

func (h *handler) tabbyEvent(_ http.ResponseWriter, r *http.Request) error {
	var event struct {
		Type string `json:"type"`
		ID   string `json:"completion_id"`
	}
	if err := readJSON(r, &event); err != nil {
		return err
	}
	outcomes := map[string]feedback.Outcome{"select": feedback.Accepted, "dismiss": feedback.Dismissed}
	if outcome, ok := outcomes[event.Type]; ok {
		// An agent that was just pointed here may still report on another server's suggestion, and an error would
		// make it look disconnected.
		_ = h.backend.Feedback.Report(event.ID, outcome)
	} else if event.Type != "view" {
		return fault.Invalid("type", "it must be view, select or dismiss")
	}
	return nil
}
