package learned

import (
	"completer/internal/similar"
)

// source says where a passage comes from.
type source uint8

const (
	fromProject source = iota // a similar region of another file
	fromIndex                 // the lines around a long match, for one step
	fromPrefix
	fromSuffix
)

// passage is a run of one file's canonical tokens.
type passage struct {
	source source
	path   string
	// from and to are its ends in the file.
	from, to int
	// closeness is that of its folder to the current file's, and namesake is 1 if the files have one name.
	closeness, namesake float32
}

// cell is one token of a passage. Tokenizers split names in different ways, so contexts are compared in words: a
// word is a name, or any other token.
type cell struct {
	token int32
	// word is the hash of the word up to here, and name that of the name up to here, or 0.
	word, name uint32
	// previous is the last cell of the word before, or -1 in the cell that opens a passage, which is no token.
	previous int32
	line     int32
	// rarity is that of the word's rarest token up to here.
	rarity float32
	kind   similar.Kind
	// depth is the brackets that the line has opened, and quoted whether it has an odd number of quotation marks.
	depth  int8
	quoted bool
}

func (c *cell) is(kind similar.Kind) bool { return c.kind&kind != 0 }

// key is what a cell is searched by.
type key struct {
	symbol int32
	name   uint32
	// before is the word before, in a cell that ends a name, and otherwise 0.
	before uint32
}

// line is a run of cells, with its line break.
type line struct {
	start, end int32
	hash       uint32
	// near and far say how similar the code before it is to that before the cursor's line.
	near, far float32
	passage   int32
}

// text holds passages one after another, and can be cut back to an earlier length.
type text struct {
	lexicon  *similar.Lexicon
	search   *similar.Search
	cells    []cell
	keys     []key
	lines    []line
	passages []passage
	scanned  []similar.Line
}

// mark is a length of a text.
type mark struct {
	cells, lines, passages int
	last                   line
}

func (t *text) mark() mark {
	return mark{len(t.cells), len(t.lines), len(t.passages), t.lines[len(t.lines)-1]}
}

func (t *text) cut(m mark) {
	t.cells, t.keys, t.lines, t.passages = t.cells[:m.cells], t.keys[:m.cells], t.lines[:m.lines], t.passages[:m.passages]
	if m.lines > 0 {
		t.lines[m.lines-1] = m.last
	}
}

// add appends a passage of a file's tokens, and returns the cell of its first token.
func (t *text) add(p passage, tokens []int32) int32 {
	first, firstLine := int32(len(t.cells)+1), len(t.lines)
	opening := cell{previous: -1, line: int32(firstLine), kind: similar.Break, word: 1}
	if p.from > 0 {
		opening.word = uint32(first) // unlike the starts of two files, two cuts have nothing in common
	}
	t.cells, t.keys = append(t.cells, opening), append(t.keys, key{symbol: -1})
	t.lines = append(t.lines, line{start: first, end: first, passage: int32(len(t.passages))})
	t.passages = append(t.passages, p)
	t.extend(tokens[p.from:p.to])
	t.scanned = t.search.Scan(t.scanned[:0], tokens, p.from+1, p.to)
	for _, scanned := range t.scanned {
		l := &t.lines[t.cells[int(first)+scanned.Pos-p.from-1].line+1]
		l.near, l.far = scanned.Near, scanned.Far
	}
	return first
}

// extend appends tokens to the last passage.
func (t *text) extend(tokens []int32) {
	for _, token := range tokens {
		entry, at := &t.lexicon.Entries[token], int32(len(t.cells))
		c := t.cells[at-1].followedBy(at-1, entry)
		c.token, c.line, c.rarity = token, int32(len(t.lines)-1), max(c.rarity, t.search.Rarity(token))
		if last := &t.cells[at-1]; last.is(similar.Name) && !entry.Is(similar.Joins) {
			t.keys[at-1].before = t.cells[last.previous].word
		}
		t.cells, t.keys = append(t.cells, c), append(t.keys, key{symbol: entry.Symbol, name: c.name})
		l := &t.lines[c.line]
		l.end, l.hash = at+1, l.hash*entry.Shift+entry.Hash
		if entry.Is(similar.Break) {
			t.lines = append(t.lines, line{start: at + 1, end: at + 1, passage: l.passage})
		}
	}
}

// followedBy returns the cell that a token makes after c, which is cell number at.
func (c *cell) followedBy(at int32, entry *similar.Entry) cell {
	next := cell{word: entry.Hash, name: entry.NameHash, previous: at, kind: entry.Kind}
	if c.is(similar.Name) && entry.Is(similar.Joins|similar.Whole) {
		next.word, next.name = c.word*entry.Shift+entry.Hash, c.name*entry.Shift+entry.Hash
		next.previous, next.rarity = c.previous, c.rarity
	}
	if !entry.Is(similar.Break) {
		next.depth, next.quoted = c.depth+entry.Opens, c.quoted != entry.Is(similar.Quote)
	}
	return next
}

// endsName reports whether a cell is the last of a name.
func (t *text) endsName(at int32) bool { return t.keys[at].before != 0 }

func (t *text) passageOf(at int32) *passage { return &t.passages[t.lines[t.cells[at].line].passage] }

// neighbour returns the line that is offset lines from number n in the same passage, or an empty one.
func (t *text) neighbour(n, offset int32) line {
	if m := n + offset; m >= 0 && int(m) < len(t.lines) && t.lines[m].passage == t.lines[n].passage {
		return t.lines[m]
	}
	return line{}
}

// firstWord returns the hash of the word that a line starts with, or 0.
func (t *text) firstWord(l line) (word uint32) {
	for at := l.start; at < l.end && t.cells[at].previous < l.start; at++ {
		word = t.cells[at].word
	}
	return word
}
