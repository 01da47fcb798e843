package ngram

import "slices"

// MaxContext is the longest context, in the model's own tokens, that a Counter looks up.
const MaxContext = 7

// Counter counts the model's own tokens within units: in the other files, and in the prefix. Generated tokens make up
// the context but are not counted, nor is a unit that the prefix leaves unfinished. It is for one goroutine.
//
// Within identifiers and invocations, what is counted is the follower of each token: the next one, or End after the
// last. That holds for the empty context too.
type Counter struct {
	view *View
	unit Unit
	// trails has the stored project first, and from overlay on, the masked file and the prefix.
	trails  trails
	overlay int
	// atCursor and atEnd are the parser's states after the prefix, and after what was generated.
	atCursor, atEnd scanner
	context         []int32
	// stale is set while the trails answer an earlier context.
	stale bool
	pairs pairs
}

// Counter returns a counter of unit. Without countPrefix, the prefix only makes up the context.
func (v *View) Counter(unit Unit, countPrefix bool) *Counter {
	c := &Counter{view: v, unit: unit, atCursor: scanner{unit: unit}}
	c.trails = v.index.trails(func(s *segment) *table { return &s.raw })
	c.overlay = len(c.trails)
	if v.masked != nil {
		c.trails = append(c.trails, trail{table: v.maskedSegment.rawOf(v.masked), sign: -1})
	}
	prefix := &table{text: slices.Concat([]int32{separator}, v.prefix, []int32{separator}), end: v.index.vocabulary.End()}
	if unit != AllTokens {
		prefix.marks = make([]mark, len(prefix.text))
		c.atCursor.scan(v.index.vocabulary, v.prefix, func(start, end int) bool {
			markSpan(prefix.marks[1+start:1+end], unit)
			return true
		})
	}
	if countPrefix {
		c.trails = append(c.trails, trail{table: prefix, sign: 1})
	}
	return c
}

// Seek moves to the end of the prefix and then generated, and takes up to limit tokens as the context, from within
// the unfinished unit. It returns how many, and whether there is such a unit. The limit is at most MaxContext.
func (c *Counter) Seek(generated []int32, limit int) (length int, inside bool) {
	if c.unit != AllTokens {
		c.atEnd = c.atCursor
		c.atEnd.scan(c.view.index.vocabulary, generated, func(int, int) bool { return true })
		limit = min(limit, c.atEnd.length)
	}
	c.context = append(c.context[:0], tail(c.view.prefix, max(limit-len(generated), 0))...)
	c.context, c.stale = append(c.context, tail(generated, limit)...), true
	return len(c.context), c.unit == AllTokens || c.atEnd.length > 0
}

func (c *Counter) find() {
	if c.stale {
		c.trails.find(c.context)
		c.stale = false
	}
}

// Counts appends to dst the followers of the context's last length tokens.
func (c *Counter) Counts(dst Counts, length int) Counts {
	c.find()
	return c.trails.counts(dst, c.view.index.vocabulary, c.unit, length)
}

// Enders returns, by token, 1 if it would end the unfinished unit and 0 if it would continue it. The caller must not
// change the result, which is nil for AllTokens.
func (c *Counter) Enders() []float32 {
	if c.unit == AllTokens {
		return nil
	}
	return c.view.index.vocabulary.endersOf(c.atEnd)
}
