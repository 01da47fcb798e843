package tune

import (
	"math"
	"slices"
	"strings"

	"completer/internal/eval/task"
	"completer/internal/similar"
	"completer/internal/strategy"
	"completer/internal/strategy/learned"
	"completer/internal/strategy/learned/network"
)

// line is the steps from a line's indentation through its line break, less those that the mixer leaves to the model.
type line struct {
	steps []example
	// code says that the line is one that evaluation would ask for, and lost that the model is certain and wrong in it.
	code, lost bool
}

// example is a network's input and the right candidate. Its features take a byte each, or they would fill the memory.
type example struct {
	places, candidates []int8
	votes              []uint8
	prior              []float32
	want               int
}

const featureSteps = 32 // to a unit

func pack(features []float32) []int8 {
	packed := make([]int8, len(features))
	for i, feature := range features {
		packed[i] = int8(min(math.MaxInt8, max(math.MinInt8, int(feature*featureSteps+1024.5)-1024)))
	}
	return packed
}

func unpack(dst []float32, packed []int8) []float32 {
	dst = slices.Grow(dst[:0], len(packed))[:len(packed)]
	for i, feature := range packed {
		dst[i] = unpacked[uint8(feature)]
	}
	return dst
}

var unpacked = func() (values [256]float32) {
	for i := range values {
		values[i] = float32(int8(i)) / featureSteps
	}
	return values
}()

func (e *example) load(in *network.Input) {
	in.Places, in.Candidates = unpack(in.Places, e.places), unpack(in.Candidates, e.candidates)
	in.Votes, in.Prior = e.votes, e.prior
}

// linesOf turns a window's record into lines. Of those that are not code, such as comments, it keeps a third.
func linesOf(lexicon *similar.Lexicon, w *window, r *record) (lines []line) {
	tokens := w.file.Tokens[min(r.Start, len(w.file.Tokens)):]
	if n := len(r.Want) - 1; n < 1 || n >= len(tokens) || !slices.Equal(tokens[:n], r.Want[:n]) {
		return nil // nothing was recorded, or a line ends in white space
	}
	offset, start, startOffset := len(w.tasks[0].Prefix), -1, 0
	for i, token := range r.Want {
		entry := &lexicon.Entries[token]
		if start < 0 && !entry.Is(similar.Blank) && r.Text[i] > 0 {
			start, startOffset = i, offset
		}
		if offset += r.Text[i]; start < 0 || !entry.Is(similar.Break) {
			continue
		}
		code := slices.ContainsFunc(w.tasks, func(t task.Task) bool { return startOffset <= len(t.Prefix) && len(t.Prefix) < offset })
		if code || (r.Start+start)%3 == 0 {
			lines = append(lines, readLine(lexicon, w, r, start, i+1))
			lines[len(lines)-1].code = code
		}
		start = -1
	}
	return lines
}

// readLine makes the examples of a record's tokens from start to end, as the hook would see them.
func readLine(lexicon *similar.Lexicon, w *window, r *record, start, end int) (l line) {
	cursor := strategy.Cursor{Index: w.index, Path: w.file.Path, Prefix: w.file.Tokens[:r.Start+start]}
	if w.withSuffix {
		cursor.Suffix = w.file.Tokens[r.Start+end-1:]
	}
	reader, vocabulary := learned.NewReader(lexicon, cursor), w.index.Vocabulary()
	var belief learned.Belief
	for i := start; i < end; i++ {
		top, want := r.Top[i], vocabulary.Canonical(r.Want[i])
		belief.Allows = func(int32) bool { return true }
		if i == start {
			top, belief.Allows = healed(lexicon, top, r.Want[i])
		}
		if len(top) == 0 {
			return line{lost: true}
		}
		if belief.Set(vocabulary, top); belief.Certain() {
			l.lost = l.lost || vocabulary.Canonical(belief.Choices[0].Token) != want
			continue
		}
		step := reader.Read(r.Want[start:i], &belief)
		l.steps = append(l.steps, example{
			pack(step.Places), pack(step.Candidates), slices.Clone(step.Votes), slices.Clone(step.Prior),
			max(0, slices.Index(step.Tokens, want)),
		})
	}
	return l
}

// healed returns the model's choices for a line's first token as they are once its indentation has been typed, and
// the tokens that healing then allows: those with the same white space in front.
func healed(lexicon *similar.Lexicon, top []learned.Choice, want int32) ([]learned.Choice, func(int32) bool) {
	lead := func(token int32) string {
		piece := lexicon.Pieces[token]
		return piece[:len(piece)-len(strings.TrimLeft(piece, " \t\n"))]
	}
	typed := lead(want)
	allows := func(token int32) bool { return lead(token) == typed && len(lexicon.Pieces[token]) > len(typed) }
	var kept []learned.Choice
	var allowed, listed float32
	for _, choice := range top {
		if listed += choice.Prob; allows(choice.Token) {
			kept, allowed = append(kept, choice), allowed+choice.Prob
		}
	}
	if allowed == 0 {
		return nil, allows
	}
	for i := range kept {
		kept[i].Prob /= allowed + max(0, 1-listed)
	}
	return kept, allows
}
