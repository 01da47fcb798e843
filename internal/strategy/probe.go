package strategy

import (
	"cmp"
	"sync"
	"time"

	"completer/internal/ngram"
)

// Probe applies any number of rules at one cursor, a step at a time. Rules share whatever work they have in common:
// the query, the smoothed distribution, the ranking of each side, and the mask. A Rule's hook is a probe with one
// rule. It is for one goroutine.
type Probe struct {
	cursor    Cursor
	generated []int32
	model     ranking
	cost      Cost

	counters   map[corpus]*counter
	lookups    memo[query, lookup]
	estimates  memo[source, estimate]
	selections memo[selectionKey, selection]
}

// corpus is the text that an n-gram counts.
type corpus struct {
	unit       ngram.Unit
	files      Files
	tokenLimit int
}

// query is a corpus and the order to count it at.
type query struct {
	corpus
	order int
}

// source is everything that decides the n-gram's distribution.
type source struct {
	query
	smoothing Smoothing
}

// NewProbe returns a probe at a cursor.
func NewProbe(cursor Cursor) *Probe {
	return &Probe{
		cursor: cursor, counters: map[corpus]*counter{},
		lookups:    newMemo[query, lookup](&lookupPool),
		estimates:  newMemo[source, estimate](&estimatePool),
		selections: newMemo[selectionKey, selection](&selectionPool),
	}
}

// At moves to a step, with the arguments of Hook.Steer. They must not change until the next call, which ends the
// life of every Outcome.
func (p *Probe) At(generated []int32, probs []float32) {
	p.generated, p.cost = generated, Cost{}
	p.model.reset(probs)
	p.forget()
}

func (p *Probe) forget() {
	p.lookups.forget()
	p.estimates.forget()
	p.selections.forget()
}

// Signals are what the activation rules look at.
type Signals struct {
	// Top is the model's highest probability, and Margin its lead over the second.
	Top, Margin float64
	// Count is how often the context occurs in the rule's corpus.
	Count int
	// Inside says whether the step continues an identifier or invocation, if the rule is about those.
	Inside bool
}

// Signals returns the step's signals for a rule.
func (p *Probe) Signals(rule *Rule) Signals {
	l := p.lookup(rule.source.query)
	top, margin := p.model.lead()
	return Signals{Top: top, Margin: margin, Count: l.count, Inside: l.inside}
}

// Outcome returns what a rule makes of the step.
func (p *Probe) Outcome(rule *Rule) Outcome {
	idle := Outcome{model: &p.model}
	if !rule.activation.allows(p, rule.source.query) {
		return idle
	}
	e := p.estimate(rule.source)
	if len(e.tokens) == 0 {
		return idle
	}
	s := p.selection(rule.source, rule.mask, e)
	weight := rule.blend.weight(rule.mask, p.lookup(rule.source.query).count)
	if s.ngramMass == 0 && rule.blend.kind != NoBlend { // the mask would leave nothing
		s = p.selection(rule.source, mask{kind: NoMask}, e)
	}
	if s.ngramMass == 0 {
		return idle
	}
	return s.mix(weight)
}

// Start returns the rule's hook.
func (r *Rule) Start(cursor Cursor) Hook { return hook{r, NewProbe(cursor)} }

type hook struct {
	rule  *Rule
	probe *Probe
}

func (h hook) Steer(generated []int32, probs []float32) Cost {
	start := time.Now()
	h.probe.At(generated, probs)
	h.probe.Outcome(h.rule).write()
	h.probe.forget()
	cost := h.probe.cost
	cost.Mix = time.Since(start) - cost.Adjust - cost.Query
	return cost
}

// counter counts one corpus.
type counter struct {
	*ngram.Counter
	// counts and continuations are those of the empty context, which are the same at every step.
	counts, continuations *unigram
}

func (p *Probe) counter(c corpus) *counter {
	if p.counters[c] == nil {
		view := c.index(p.cursor).View(p.cursor.Path, p.cursor.Prefix)
		p.counters[c] = &counter{Counter: view.Counter(c.unit, c.files != OtherFiles)}
	}
	return p.counters[c]
}

// index returns the other files that the corpus takes.
func (c corpus) index(cursor Cursor) *ngram.Index {
	switch {
	case c.files == CurrentFile:
		return cursor.Index.Empty()
	case c.files == SameFolder || c.tokenLimit > 0:
		return cursor.Index.Near(ngram.Nearby{
			Path: cursor.Path, SameFolder: c.files == SameFolder, Tokens: cmp.Or(c.tokenLimit, MaxTokenLimit),
		})
	}
	return cursor.Index
}

// lookup is a step's context, and the tokens that follow all of it.
type lookup struct {
	counter *counter
	inside  bool
	length  int
	counts  ngram.Counts
	count   int
}

func (p *Probe) lookup(q query) *lookup {
	l, known := p.lookups.get(q)
	if known {
		return l
	}
	start := time.Now()
	l.counter = p.counter(q.corpus)
	l.length, l.inside = l.counter.Seek(p.generated, q.order-1)
	adjusted := time.Now()
	switch l.counts = l.counts[:0]; {
	case !l.inside:
	case l.length == 0:
		l.counts = append(l.counts, l.counter.unigram(false).counts...)
	default:
		l.counts = l.counter.Counts(l.counts, l.length)
	}
	l.count = l.counts.Total()
	p.cost.Adjust += adjusted.Sub(start)
	p.cost.Query += time.Since(adjusted)
	return l
}

// memo keeps values by key for one step. Their buffers can be as long as the vocabulary, and fresh memory for each
// request would cost more than the work done in it, so they come from a pool that all probes share.
type memo[K comparable, V any] struct {
	values map[K]*V
	pool   *sync.Pool
}

var lookupPool, estimatePool, selectionPool sync.Pool

func newMemo[K comparable, V any](pool *sync.Pool) memo[K, V] { return memo[K, V]{map[K]*V{}, pool} }

// get returns a key's value, and whether it is known. If not, it holds leftovers, and the caller fills it in.
func (m memo[K, V]) get(key K) (value *V, known bool) {
	if value, known = m.values[key]; known {
		return value, true
	}
	if value, _ = m.pool.Get().(*V); value == nil {
		value = new(V)
	}
	m.values[key] = value
	return value, false
}

func (m memo[K, V]) forget() {
	for _, value := range m.values {
		m.pool.Put(value)
	}
	clear(m.values)
}
