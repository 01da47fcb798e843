package ngram

import "iter"

// Unit is what gets counted: whole files, or each identifier or invocation on its own.
type Unit uint8

// The units. An identifier is a token of kind NameStart and the Word tokens after it. An invocation is a dotted or
// indexed name and then balanced parentheses; it runs from the token in which the name starts to the one in which the
// parentheses close. Units do not overlap, so an invocation among another's arguments is part of the outer one.
const (
	AllTokens Unit = iota
	Identifiers
	Invocations
	unitCount
)

// maxInvocation is the length in tokens at which an invocation is given up. The parser knows no language, so a lone
// parenthesis in a string or comment would otherwise swallow the rest of its file.
const maxInvocation = 256

// state is a place in the grammar.
type state uint8

const (
	outside state = iota
	inName
	afterDot
	inIndex
	afterIndex
	inArguments
	closed
)

// scanner parses identifiers or invocations a token at a time. It never looks ahead or back, so it accepts an
// unfinished one, and a copy of it resumes where it was taken.
type scanner struct {
	unit  Unit
	state state
	// nesting counts open brackets in an index, and open parentheses in arguments.
	nesting int
	// length is how many tokens the unfinished unit has, or zero if there is none.
	length int
}

// feed takes one token. If that completes a unit, it returns its bounds, relative to this token's position.
func (s *scanner) feed(v *Vocabulary, token int32) (start, end int, complete bool) {
	kind, before := v.kinds[token], s.length
	if s.unit == Identifiers {
		switch {
		case before > 0 && kind&Word != 0:
			s.length++
			return 0, 0, false
		case kind&NameStart != 0:
			s.length = 1
		default:
			s.length = 0
		}
		return -before, 0, before > 0
	}
	if unchanged := s.state == inName && kind&Word != 0 || s.nesting > 0 && kind&bracketed == 0; !unchanged {
		s.parse(v.Pieces[token])
	}
	if s.state != outside {
		s.length++
	}
	start, complete = 1-s.length, s.state == closed
	if complete || s.length == maxInvocation {
		*s = scanner{unit: s.unit}
	}
	return start, 1, complete
}

func (s *scanner) parse(piece string) {
	for i := 0; i < len(piece) && s.state != closed; i++ {
		if !s.accept(piece[i]) {
			*s = scanner{unit: s.unit}
			if isLetter(piece[i]) {
				s.state = inName
			}
		}
	}
}

// accept moves past c if it can continue the invocation.
func (s *scanner) accept(c byte) bool {
	switch {
	case s.state == outside:
		return false
	case s.state == inIndex:
		s.nest(c, '[', ']', afterIndex)
	case s.state == inArguments:
		s.nest(c, '(', ')', closed)
	case s.state == afterDot:
		s.state = inName
		return isLetter(c)
	case c == '.':
		s.state = afterDot
	case c == '[':
		s.state, s.nesting = inIndex, 1
	case c == '(':
		s.state, s.nesting = inArguments, 1
	default:
		return s.state == inName && (isLetter(c) || isDigit(c))
	}
	return true
}

func (s *scanner) nest(c, opener, closer byte, then state) {
	switch c {
	case opener:
		s.nesting++
	case closer:
		if s.nesting--; s.nesting == 0 {
			s.state = then
		}
	}
}

// scan feeds tokens and reports the bounds of each unit that they complete.
func (s *scanner) scan(v *Vocabulary, tokens []int32, found func(start, end int) bool) bool {
	for i, token := range tokens {
		if start, end, complete := s.feed(v, token); complete && !found(i+start, i+end) {
			return false
		}
	}
	return true
}

// Spans yields the bounds of each identifier or invocation in a whole file, in order.
func (v *Vocabulary) Spans(unit Unit, tokens []int32) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		s := scanner{unit: unit}
		if s.scan(v, tokens, yield) && unit == Identifiers && s.length > 0 {
			yield(len(tokens)-s.length, len(tokens))
		}
	}
}

// endersOf returns, by token, 1 if it ends the scanner's unfinished unit and 0 if it continues it.
func (v *Vocabulary) endersOf(s scanner) []float32 {
	s.length, s.nesting = 1, min(s.nesting, v.deepest+1)
	if known, ok := v.enders.Load(s); ok {
		return known.([]float32)
	}
	enders := make([]float32, len(v.Pieces))
	for token := range enders {
		after := s
		if after.feed(v, int32(token)); after.length <= s.length {
			enders[token] = 1
		}
	}
	v.enders.Store(s, enders)
	return enders
}

// mark says where a token lies in its identifier (the low four bits) and in its invocation (the high four): three
// bits for its position from 1, which stops rising at MaxContext, and one for being the last.
type mark uint8

const lastBit = 8

func (m mark) in(unit Unit) (position int, last bool) {
	m >>= 4 * (unit - Identifiers)
	return int(m & MaxContext), m&lastBit != 0
}

// markSpan marks one whole unit.
func markSpan(marks []mark, unit Unit) {
	shift := 4 * (unit - Identifiers)
	for i := range marks {
		marks[i] |= mark(min(i+1, MaxContext)) << shift
	}
	marks[len(marks)-1] |= lastBit << shift
}
