package completion

import (
	"slices"
	"strings"
)

// respond turns hypotheses, best first, into a response. Any that are unfinished ran out of time.
func (r *run) respond(found []hypothesis) Response {
	response := Response{Preset: r.preset.Name}
	for i := range found {
		r.interrupt(&found[i], FinishTime)
		suggestion := r.suggest(&found[i])
		// A candidate that was cut for its confidence adds nothing to a better one that starts with it.
		same := func(other Suggestion) bool {
			return other.Text == suggestion.Text || suggestion.Finish == FinishConfidence && strings.HasPrefix(other.Text, suggestion.Text)
		}
		if i == 0 {
			response.Suggestion = suggestion
		} else if suggestion.Text != "" && !same(response.Suggestion) && !slices.ContainsFunc(response.Alternatives, same) {
			response.Alternatives = append(response.Alternatives, suggestion)
		}
	}
	r.stats.GeneratedTokens = len(found[0].marks)
	if r.Explain {
		response.Tokens = r.explain(&found[0])
	}
	return response
}

func (r *run) suggest(h *hypothesis) Suggestion {
	if h.keep == 0 {
		return Suggestion{Finish: h.finish}
	}
	text := r.text(h)[:h.keep]
	s := Suggestion{Text: r.buffer.restore(text), Confidence: r.calibrate(h.odds), Finish: h.finish}
	for _, start := range r.starts(h) {
		if start.Bytes < h.keep {
			s.Starts = append(s.Starts, Start{Bytes: len(r.buffer.restore(text[:start.Bytes])), Confidence: start.Confidence})
		}
	}
	s.Starts = append(s.Starts, Start{Bytes: len(s.Text), Confidence: s.Confidence})
	return s
}
