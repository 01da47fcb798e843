package completion

import (
	"slices"
	"strings"

	"completer/internal/ngram"
)

// A pass over a few tokens costs little more than a pass over one. So each pass carries a guess at the tokens that
// follow, and the slot remembers the logits after each. Decoding then goes on token by token, exactly as without the
// guess, and finds its logits ready for as long as the guess was right.

const (
	maxDraft = 12
	// draftPlaces of each scope vote on a token.
	draftPlaces = 12
	// draftWorth is the least chance of being reached at which a drafted token pays for itself: about its cost as a
	// share of a pass. `completer bench typing` measures the effect.
	draftWorth = 0.08
)

// drafts is a run's memory of its guesses.
type drafts struct {
	view *ngram.View
	// open is the part of the last draft that decoding has yet to reach.
	open   []int32
	places []ngram.Place
	votes  []vote
}

type vote struct {
	token  int32
	weight float64
}

// match looks up the context that ends with generated.
func (r *run) match(generated []int32) *ngram.Match {
	if r.drafts.view == nil {
		r.drafts.view = r.cursor.Index.View(r.cursor.Path, r.cursor.Prefix)
	}
	return r.drafts.view.Match(generated)
}

// draft guesses the tokens after generated, up to the end of the line.
func (r *run) draft(generated []int32) []int32 {
	if r.NoDrafts || r.Candidates > 1 {
		return nil
	}
	// The more requests share a pass, the smaller each one's share of its fixed cost.
	_, running := r.service.scheduler.Load()
	worth := draftWorth * float64(min(running, 6))
	tokens, written := slices.Clone(generated), len(r.healing.Decode(generated))
	for reached := 1.0; len(tokens) < len(generated)+maxDraft; {
		token, chance := r.guess(tokens, r.healing.typed[min(written, len(r.healing.typed)):])
		if reached *= chance; reached < worth {
			break
		}
		tokens, written = append(tokens, token), written+len(r.healing.Pieces[token])
	}
	r.drafts.open = tokens[len(generated):]
	r.stats.DraftedTokens += len(r.drafts.open)
	return r.drafts.open
}

// guess returns the token that the project expects after generated, and the chance that it is chosen and the line goes
// on. The token agrees with pending, the typed text that is still to be written.
func (r *run) guess(generated []int32, pending string) (int32, float64) {
	d, match := &r.drafts, r.match(generated)
	d.places = match.Places(match.Places(d.places[:0], ngram.Current, draftPlaces), ngram.Project, draftPlaces)
	d.votes = d.votes[:0]
	best, total := vote{}, unknownWeight
	for _, place := range d.places {
		token := place.Tokens[place.At]
		if piece := r.healing.Pieces[token]; !strings.HasPrefix(piece, pending) && !strings.HasPrefix(pending, piece) {
			continue
		}
		i := slices.IndexFunc(d.votes, func(v vote) bool { return v.token == token })
		if i < 0 {
			i, d.votes = len(d.votes), append(d.votes, vote{token: token})
		}
		weight := float64(place.Match * place.Match)
		d.votes[i].weight += weight
		if total += weight; d.votes[i].weight > best.weight {
			best = d.votes[i]
		}
	}
	usual := r.healing.usual
	switch piece := r.healing.Pieces[best.token]; {
	case len(generated) < len(usual) && (best.weight == 0 || len(piece) <= len(pending)):
		return usual[len(generated)], 0.9
	case strings.Contains(piece, "\n"):
		return 0, 0
	}
	return best.token, 0.9 * best.weight / total
}

// unknownWeight is the vote for a token that no place has.
const unknownWeight = 3.0

// checkDraft counts a chosen token that was drafted.
func (r *run) checkDraft(token int32) {
	if open := r.drafts.open; len(open) > 0 && open[0] == token {
		r.drafts.open = open[1:]
		r.stats.AcceptedTokens++
	} else {
		r.drafts.open = nil
	}
}
