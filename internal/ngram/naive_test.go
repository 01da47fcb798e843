package ngram

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cespare/xxhash/v2"
)

var testPieces = []string{"a", "b", "\n", "(", ")", " c", "  ", "1", "\n  ", ".", "[", "]", "):\n", "):\n\n", "(b", ""}

// spell turns pieces into tokens.
func spell(t testing.TB, pieces ...string) (tokens []int32) {
	for _, piece := range pieces {
		i := slices.Index(testPieces, piece)
		if i < 0 {
			t.Fatalf("no token %q", piece)
		}
		tokens = append(tokens, int32(i))
	}
	return tokens
}

func setFrequent(t testing.TB, n int32) {
	old := frequent
	frequent = n
	t.Cleanup(func() { frequent = old })
}

// naive answers every query by reading all of the text.
type naive struct {
	v     *Vocabulary
	files map[string][]int32
}

func (n naive) others(path string) map[string][]int32 {
	others := maps.Clone(n.files)
	delete(others, path)
	return others
}

func commonSuffix(a, b []int32, limit int) (n int) {
	for n < min(len(a), len(b), limit) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// places lists every place in texts, best first.
func (n naive) places(texts map[string][]int32, context []int32, scope Scope) (places []Place) {
	for path, text := range texts {
		text = n.v.AppendCanonical(nil, text)
		for at := range text {
			if match := commonSuffix(text[:at], context, MaxMatch); match > 0 {
				places = append(places, Place{path, text, at, match})
			}
		}
	}
	lot := func(p Place) uint64 {
		if scope == Current {
			return uint64(len(p.Tokens) - p.At)
		}
		return (&stored{pathHash: xxhash.Sum64String(p.Path)}).lot(int32(p.At))
	}
	slices.SortFunc(places, func(a, b Place) int { return cmp.Or(b.Match-a.Match, cmp.Compare(lot(a), lot(b))) })
	return places
}

func sortedCounts(sums map[int32]int32) (counts Counts) {
	for _, token := range slices.Sorted(maps.Keys(sums)) {
		counts = append(counts, Count{token, sums[token]})
	}
	return counts
}

// sequences cuts a text into the units that are counted, each with its End.
func (n naive) sequences(unit Unit, text []int32, whole bool) (sequences [][]int32) {
	if unit == AllTokens {
		return [][]int32{text}
	}
	for start, end := range n.v.Spans(unit, text) {
		if whole || unit == Invocations || end < len(text) {
			sequences = append(sequences, append(slices.Clone(text[start:end]), n.v.End()))
		}
	}
	return sequences
}

// exact returns a context's counts and continuation counts.
func (n naive) exact(unit Unit, path string, prefix, context []int32) (counts, continuations Counts) {
	sequences := n.sequences(unit, prefix, false)
	for _, text := range n.others(path) {
		sequences = append(sequences, n.sequences(unit, text, true)...)
	}
	sums, distinct, seen := map[int32]int32{}, map[int32]int32{}, map[pair]bool{}
	for _, sequence := range sequences {
		for at, token := range sequence {
			if at == 0 && unit != AllTokens || commonSuffix(sequence[:at], context, len(context)) < len(context) {
				continue
			}
			p := pair{separator, token}
			if at > len(context) {
				p.before = sequence[at-len(context)-1]
			}
			if sums[token]++; !seen[p] {
				seen[p] = true
				distinct[token]++
			}
		}
	}
	return sortedCounts(sums), sortedCounts(distinct)
}

// check compares everything that a view can answer.
func (n naive) check(t *testing.T, x *Index, path string, prefix []int32, continuations ...[]int32) {
	t.Helper()
	view := x.View(path, prefix)
	for _, generated := range continuations {
		if err := n.checkMatch(view, generated); err != nil {
			t.Fatalf("files %v, path %q, prefix %v, generated %v: %v", n.files, path, prefix, generated, err)
		}
	}
	for unit := range unitCount {
		counter := view.Counter(unit, true)
		for _, generated := range continuations {
			longest, _ := counter.Seek(generated, MaxContext)
			for length := range longest + 1 {
				context := tail(slices.Concat(prefix, generated), length)
				counts, distinct := n.exact(unit, path, prefix, context)
				if got := counter.Counts(nil, length); !slices.Equal(got, counts) {
					t.Fatalf("files %v, path %q, prefix %v: unit %d after %v counts %v, want %v", n.files, path, prefix, unit, context, got, counts)
				}
				if length == MaxContext {
					continue
				}
				if got := counter.Continuations(nil, length); !slices.Equal(got, distinct) {
					t.Fatalf("files %v, path %q, prefix %v: unit %d after %v continues %v, want %v", n.files, path, prefix, unit, context, got, distinct)
				}
			}
		}
	}
}

func (n naive) checkMatch(view *View, generated []int32) error {
	m, typed := view.Match(generated), slices.Concat(view.prefix, generated)
	if want := n.v.AppendCanonical(nil, typed); !slices.Equal(m.Context, want) {
		return fmt.Errorf("context %v, want %v", m.Context, want)
	}
	for scope, texts := range map[Scope]map[string][]int32{Project: n.others(view.path), Current: {view.path: typed}} {
		all := n.places(texts, m.Context, scope)
		if err := n.checkPlaces(m, scope, all, texts); err != nil {
			return fmt.Errorf("scope %d: %w", scope, err)
		}
		for _, length := range []int{1, 2, 3, 5, MaxMatch} {
			sums := map[int32]int32{}
			for _, place := range all {
				if place.Match >= length {
					sums[place.Tokens[place.At]]++
				}
			}
			if got, want := m.Counts(nil, scope, length), sortedCounts(sums); !slices.Equal(got, want) {
				return fmt.Errorf("scope %d, length %d: counts %v, want %v", scope, length, got, want)
			}
		}
	}
	for scope, texts := range map[Scope]map[string][]int32{Project: n.others(view.path), Current: {view.path: view.prefix}} {
		want := make([]int32, len(n.v.Pieces))
		for _, text := range texts {
			for _, token := range n.v.AppendCanonical(nil, text) {
				want[token]++
			}
		}
		if got := view.Frequencies(scope); !slices.Equal(got, want) {
			return fmt.Errorf("scope %d: frequencies %v, want %v", scope, got, want)
		}
	}
	return nil
}

func (n naive) checkPlaces(m *Match, scope Scope, all []Place, texts map[string][]int32) error {
	for _, limit := range []int{0, 1, 3, 20, 1000} {
		got, want := m.Places(nil, scope, limit), all[:min(limit, len(all))]
		if !slices.EqualFunc(got, want, func(a, b Place) bool {
			return a.Path == b.Path && a.At == b.At && a.Match == b.Match && slices.Equal(a.Tokens, b.Tokens)
		}) {
			return fmt.Errorf("limit %d: places %v, want %v", limit, got, want)
		}
	}
	if len(all) == 0 {
		return nil
	}
	best := all[0]
	raw, at := m.view.Source(best)
	if !slices.Equal(raw, texts[best.Path]) || !slices.Equal(n.v.AppendCanonical(nil, raw[:at+1]), best.Tokens[:best.At+1]) {
		return fmt.Errorf("the source of %v is %v at %d", best, raw, at)
	}
	return nil
}

// randomText mixes random tokens with stretches copied from like, so that long matches occur.
func randomText(random *rand.Rand, most int, like []int32) (text []int32) {
	alphabet := 1 + random.IntN(len(testPieces))
	for size := random.IntN(most + 1); len(text) < size; {
		if from := random.IntN(len(like) + 1); random.IntN(12) == 0 {
			text = append(text, like[from:min(len(like), from+random.IntN(60))]...)
		}
		text = append(text, int32(random.IntN(alphabet)))
	}
	return text
}
