package ngram

// MaxMatch is the length, in canonical tokens, at which a Match stops comparing.
const MaxMatch = 32

// Scope is one half of a view.
type Scope int

// The scopes.
const (
	Project Scope = iota // every file but the current one
	Current              // the current file: the prefix, and then what was generated
)

// View is the project as one request sees it. It is for one goroutine.
type View struct {
	index  *Index
	path   string
	prefix []int32
	// masked is the stored copy of the current file, if there is one.
	masked        *stored
	maskedSegment *segment

	match       *Match
	frequencies [2][]int32
}

// View masks the stored copy of path and adds prefix, which must not change while the view is in use. It does no work
// on the prefix until it is asked something, and then a pass or two over it.
func (x *Index) View(path string, prefix []int32) *View {
	v := &View{index: x, path: path, prefix: prefix}
	v.maskedSegment, v.masked = x.find(path)
	return v
}

// Match is what the view knows about one context, in canonical tokens.
type Match struct {
	// Context is the canonical form of the prefix and what was generated.
	Context []int32

	view      *View
	generated []int32
	// current is the table of Context, whose text has its prefix's part before prefixEnd.
	current   table
	prefixEnd int
	scopes    [2]trails
	draw      draw
}

// Match looks up the context that ends with the prefix and then generated. The result, and the places of the Current
// scope, are valid until the next call.
func (v *View) Match(generated []int32) *Match {
	if v.match == nil {
		v.match = v.newMatch()
	}
	m := v.match
	m.generated = append(m.generated[:0], generated...)
	text := append(v.index.vocabulary.AppendCanonical(m.current.text[:m.prefixEnd], generated), separator)
	m.current.text, m.Context = text, text[1:len(text)-1]
	for _, scope := range m.scopes {
		scope.find(tail(m.Context, MaxMatch))
	}
	return m
}

func (v *View) newMatch() *Match {
	const roomToGenerate = 256
	text := append(make([]int32, 0, len(v.prefix)+roomToGenerate), separator)
	text = v.index.vocabulary.AppendCanonical(text, v.prefix)
	m := &Match{view: v, current: table{text: text}, prefixEnd: len(text)}
	m.scopes = [2]trails{Project: v.projectTrails(), Current: {{table: &m.current, sign: 1}}}
	return m
}

func (v *View) projectTrails() trails {
	ts := v.index.trails(func(s *segment) *table { return &s.canonical })
	if v.masked != nil {
		ts = append(ts, trail{table: v.maskedSegment.canonicalOf(v.masked), sign: -1})
	}
	return ts
}

// Counts appends to dst the tokens that follow the last length tokens of the context, from 1 to MaxMatch. There are
// none if the context is shorter.
func (m *Match) Counts(dst Counts, scope Scope, length int) Counts {
	return m.scopes[scope].counts(dst, m.view.index.vocabulary, AllTokens, length)
}

// Frequencies returns how often each canonical token occurs, by id. Current counts the prefix alone. The caller must
// not change the result.
func (v *View) Frequencies(scope Scope) []int32 {
	if v.frequencies[scope] != nil {
		return v.frequencies[scope]
	}
	vocabulary := v.index.vocabulary
	sum := newTally(len(vocabulary.Pieces))
	ts := v.projectTrails()
	if scope == Current {
		if v.match == nil {
			v.match = v.newMatch()
		}
		ts = trails{{table: &table{text: v.match.current.text[:v.match.prefixEnd]}, sign: 1}}
	}
	for i := range ts {
		ts[i].find(nil)
		ts[i].addTo(sum, AllTokens, 0)
	}
	v.frequencies[scope] = sum.sums
	return sum.sums
}
