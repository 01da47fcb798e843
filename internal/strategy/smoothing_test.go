package strategy

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"completer/internal/ngram"
)

// smoothed returns the n-gram's distribution at a cursor, the context's length, and whether it is inside a unit.
func smoothed(cursor Cursor, s source, generated []int32) (d distribution, length int, inside bool) {
	p := NewProbe(cursor)
	p.At(generated, nil)
	l := p.lookup(s.query)
	d = distribution{}
	if l.inside {
		tokens, probs := new(smoother).smooth(s.smoothing, l)
		for i, token := range tokens {
			d[token] = float64(probs[i])
		}
	}
	return d.normalised(), l.length, l.inside
}

func near(got, want distribution) bool {
	for token := range int32(len(testPieces) + 3) {
		if !(math.Abs(got[token]-want[token]) <= 1e-5) {
			return false
		}
	}
	return true
}

// In a b c a b c a b d b b a, the context a b is followed by c c d, and b by c c d b a. The tokens a b c d occur 4, 5,
// 2 and 1 times, after 3 (with the start), 3, 1 and 1 different tokens.
func TestWorkedExamples(t *testing.T) {
	cursor := cursorIn(nil, spell("a|b|c|a|b|c|a|b|d|b|b|a"))
	for _, c := range []struct {
		smoothing  Smoothing
		context    string
		a, b, c, d float64
	}{
		{NoSmoothing, "a|b", 0, 0, 2. / 3, 1. / 3},
		{NoSmoothing, "c|b", 0, 0, 0, 0},
		{SimpleBackoff, "c|b", .2, .2, .4, .2},
		{SimpleBackoff, "c|(", 4. / 12, 5. / 12, 2. / 12, 1. / 12},
		// The scores are 0.4/5, 0.4/5, 2/3 and 1/3, which sum to 1.16.
		{StupidBackoff, "a|b", .08 / 1.16, .08 / 1.16, 2. / 3 / 1.16, 1. / 3 / 1.16},
		// After b: (count + 4 unigram) / 9, or 7, 8, 8, 4 in 27. After a b: (count + 2 that) / 5.
		{WittenBell, "a|b", 14. / 135, 16. / 135, 70. / 135, 35. / 135},
		// After b each token has one predecessor: 0.25/4 + 0.75 (3, 3, 1, 1)/8, or 11, 11, 5, 5 in 32. After a b:
		// (count - 0.75)/3 + half of that.
		{KneserNey, "a|b", 11. / 64, 11. / 64, 1.25/3 + 5./64, .25/3 + 5./64},
		// One token of each count is a slope of 0, so the counts stay as they are.
		{Katz, "a|b", 0, 0, 2. / 3, 1. / 3},
	} {
		got, _, _ := smoothed(cursor, source{query{corpus{files: AllFiles}, 3}, c.smoothing}, spell(c.context))
		if want := (distribution{0: c.a, 1: c.b, 4: c.c, 5: c.d}); !near(got, want) {
			t.Errorf("%s after %s: got %v, want %v", c.smoothing, c.context, got, want)
		}
	}
}

// Four tokens follow a once, and one twice: a slope of -2, so a count r becomes r*r/(r+1), or 1/2 and 4/3. Those share
// a third, and the two thirds that the singletons predict go to a and b, which occur 6 times and twice.
func TestKatzWithAValidFit(t *testing.T) {
	cursor := cursorIn(nil, spell("a|c|a|c|a|d|a|(|a|)|a|.|b|b"))
	got, _, _ := smoothed(cursor, source{query{corpus{files: AllFiles}, 2}, Katz}, spell("a"))
	if want := (distribution{0: .5, 1: 1. / 6, 4: 2. / 15, 5: .05, 2: .05, 3: .05, 7: .05}); !near(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSmoothingsAgainstNaiveCounter(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 150 {
		files, prefix := [][]int32{randomText(random, 3000), randomText(random, 30)}, randomText(random, 100)
		cursor, generated := cursorIn(prefix, files...), randomText(random, 3)
		unit, order := pick(random, ngram.AllTokens, ngram.Identifiers, ngram.Invocations), 2+random.IntN(MaxOrder-1)
		counter, typed := newNaiveCounter(unit, prefix, files), slices.Concat(prefix, generated)
		for _, smoothing := range smoothings {
			got, length, inside := smoothed(cursor, source{query{corpus{unit, AllFiles, 0}, order}, smoothing}, generated)
			if !inside {
				continue
			}
			if want := counter.smooth(smoothing, typed[len(typed)-length:], true).normalised(); !near(got, want) {
				t.Fatalf("%s of unit %d after %v: got %v, want %v", smoothing, unit, typed[len(typed)-length:], got, want)
			}
		}
	}
}
