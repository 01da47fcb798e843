package completion

import (
	"strings"

	"completer/internal/ngram"
)

const (
	// explainPlaces of each scope are searched for one where the chosen token follows.
	explainPlaces = 256
	// sourceBytes of a cited line are shown on either side of the token.
	sourceBytes = 160
)

// explain says why each token of the kept text was chosen. The explanations' texts add up to the suggestion.
func (r *run) explain(h *hypothesis) []Explanation {
	var explanations []Explanation
	text, start := r.text(h)[:h.keep], 0
	for _, mark := range h.marks {
		// A character that several tokens spell goes to the last of them.
		end := runeStart(text, min(mark.bytes, len(text)))
		if end <= start {
			continue
		}
		e := Explanation{Text: r.buffer.restore(text[start:end]), Model: float64(mark.model), Result: float64(mark.result)}
		r.cite(&e, h.tokens[:mark.tokens-1], h.tokens[mark.tokens-1])
		explanations, start = append(explanations, e), end
	}
	return explanations
}

// cite finds the place with the longest match where token follows. The index's probability is the token's share
// among the occurrences of that much context.
func (r *run) cite(e *Explanation, generated []int32, token int32) {
	token = r.cursor.Index.Vocabulary().Canonical(token)
	match := r.match(generated)
	var best ngram.Place
	for _, place := range match.Places(match.Places(nil, ngram.Project, explainPlaces), ngram.Current, explainPlaces) {
		if place.Tokens[place.At] == token && place.Match > best.Match {
			best = place
		}
	}
	if best.Match == 0 {
		return
	}
	project, current := match.Counts(nil, ngram.Project, best.Match), match.Counts(nil, ngram.Current, best.Match)
	e.Index = float64(project.Of(token)+current.Of(token)) / float64(project.Total()+current.Total())

	tokens, at := r.drafts.view.Source(best)
	before, after := r.healing.Decode(tokens[:at]), r.healing.Decode(tokens[at:min(len(tokens), at+sourceBytes)])
	e.Path, e.Line = best.Path, 1+strings.Count(before, "\n")
	if best.Path == r.cursor.Path {
		e.Line += strings.Count(r.Prefix[:r.buffer.skipped], r.buffer.lineBreak)
	}
	before = before[max(strings.LastIndexByte(before, '\n')+1, len(before)-sourceBytes):]
	after, _, _ = strings.Cut(after[:min(len(after), sourceBytes)], "\n")
	e.Source = strings.ToValidUTF8(before+after, "")
}
