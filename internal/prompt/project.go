package prompt

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
)

// `completer eval` measures the effect of these, and docs/learned.md has the trials so far.
const (
	// snippetPercent is the snippets' share of the budget.
	snippetPercent = 45
	// A snippet runs from before tokens before its anchor to after tokens after it, where the next lines to be typed are.
	before, after = 64, 160
	// regions is how many regions of other files are read.
	regions = 16
	// ownTokens is how far back in the prefix anchors are looked for, and ownBonus how much those are preferred.
	ownTokens, ownBonus = 16 << 10, 1.1
	// minNovel is the least share of a snippet's lines after the anchor that must be new to the prompt.
	minNovel = 0.3
)

// snippet is a run of whole lines of a file.
type snippet struct {
	file     ngram.File
	from, to int
}

// anchor is a line that follows code like that before the cursor.
type anchor struct {
	// place is in another file. If it has no tokens, pos is in the prefix.
	place ngram.Place
	pos   int
	score float32
}

// project quotes the code around the project's most similar lines, the best last, and then names the file. A prefix
// that is too short for its share of the budget leaves the rest to the snippets.
func (b *Builder) project(cursor strategy.Cursor, budget int) (frame Frame) {
	title := b.title(cursor.Path, cursor.Path, "\n")
	if len(title) > budget/8 {
		title = nil
	}
	shown := min(len(cursor.Prefix), budget*(100-snippetPercent)/100)
	picker := b.newPicker(cursor, shown, budget-shown-len(title))
	for _, anchor := range picker.anchors() {
		picker.offer(anchor)
	}
	for _, s := range slices.Backward(picker.snippets) {
		frame.Head = append(frame.Head, picker.render(s)...)
		if s.file.Path != cursor.Path {
			frame.quote(s.file)
		}
	}
	frame.Head = append(frame.Head, title...)
	return frame
}

// title returns the line that names a file in a prompt for the current one, ending with lineBreak.
func (b *Builder) title(file, current, lineBreak string) []int32 {
	switch {
	case b.markers.file != nil:
		return b.tokenizer.Encode(slices.Clone(b.markers.file), file+lineBreak)
	case file == "":
		return b.tokenizer.Encode(nil, lineBreak[1:])
	}
	return b.tokenizer.Encode(nil, commentMark(current)+" "+file+lineBreak)
}

// picker fills room tokens with snippets.
type picker struct {
	*Builder
	cursor strategy.Cursor
	view   *ngram.View
	// above is the part of the prefix that the prompt may not show.
	above    ngram.File
	room     int
	snippets []snippet
	// quoted holds the hash of each line that the prompt has.
	quoted map[uint32]bool
}

func (b *Builder) newPicker(cursor strategy.Cursor, shown, room int) *picker {
	p := &picker{Builder: b, cursor: cursor, room: room, quoted: map[uint32]bool{}}
	p.view = cursor.Index.View(cursor.Path, cursor.Prefix[max(0, len(cursor.Prefix)-ownTokens):])
	p.above = ngram.File{Path: cursor.Path, Tokens: cursor.Prefix[:len(cursor.Prefix)-shown]}
	for hash := range b.lines(cursor.Prefix[len(p.above.Tokens):]) {
		p.quoted[hash] = true
	}
	return p
}

// anchors returns the most similar lines of the other files and of the prefix, best first.
func (p *picker) anchors() (anchors []anchor) {
	search := similar.NewSearch(p.lexicon, p.cursor.Index, p.cursor.Path, p.view)
	search.Focus(p.view.Match(nil).Context)
	for _, hit := range search.Find(regions) {
		anchors = append(anchors, anchor{place: ngram.Place{Path: hit.Path, Tokens: hit.Tokens, At: hit.Pos}, score: hit.Score})
	}
	end := len(p.above.Tokens)
	for _, line := range search.Scan(nil, p.above.Tokens, max(0, end-ownTokens), end-1) {
		anchors = append(anchors, anchor{pos: line.Pos, score: ownBonus * line.Score()})
	}
	slices.SortStableFunc(anchors, func(a, b anchor) int { return cmp.Compare(b.score, a.score) })
	return anchors[:min(len(anchors), 2*regions)]
}

// offer quotes the lines around an anchor, if they fit and the prompt does not have most of them yet.
func (p *picker) offer(a anchor) {
	const leastUseful = 40
	if p.room < leastUseful {
		return
	}
	file := p.above
	if a.place.Tokens != nil {
		file.Path = a.place.Path
		file.Tokens, a.pos = p.view.Source(a.place)
		a.pos = p.lexicon.LineStart(file.Tokens, a.pos) // the index leaves out indentation
	}
	s := p.around(file, a.pos, min(before+after, p.room-len(p.title(file.Path, p.cursor.Path, "\n\n\n"))))
	if s.to <= a.pos || !p.isNovel(file.Tokens[a.pos:s.to]) {
		return
	}
	snippets := merged(p.snippets, s)
	if cost := p.cost(snippets) - p.cost(p.snippets); cost <= p.room {
		p.snippets, p.room = snippets, p.room-cost
		for hash := range p.lines(file.Tokens[s.from:s.to]) {
			p.quoted[hash] = true
		}
	}
}

// around returns whole lines around pos, which starts one, of at most size tokens.
func (p *picker) around(file ngram.File, pos, size int) snippet {
	above := max(0, size) * before / (before + after)
	s := snippet{file, max(0, pos-above), min(len(file.Tokens), pos+size-above)}
	for s.from > 0 && s.from < pos && !p.lexicon.Entries[file.Tokens[s.from-1]].Is(similar.Break) {
		s.from++
	}
	s.to = pos + p.lexicon.LineStart(file.Tokens[pos:], max(0, s.to-pos))
	return s
}

func (p *picker) isNovel(tokens []int32) bool {
	novel := 0
	for hash, length := range p.lines(tokens) {
		if !p.quoted[hash] {
			novel += length
		}
	}
	return float64(novel) >= minNovel*float64(len(tokens))
}

// merged returns a copy of snippets with s added, as a part of one that it touches if there is one.
func merged(snippets []snippet, s snippet) []snippet {
	snippets = slices.Clone(snippets)
	for i, old := range snippets {
		if old.file.Path == s.file.Path && old.from <= s.to && s.from <= old.to {
			snippets[i].from, snippets[i].to = min(old.from, s.from), max(old.to, s.to)
			return snippets
		}
	}
	return append(snippets, s)
}

func (p *picker) cost(snippets []snippet) (tokens int) {
	for _, s := range snippets {
		tokens += len(p.render(s))
	}
	return tokens
}

// render returns a snippet under its file's name. The tokens at its ends hold the indentation of the lines next to
// them, so those go through the tokenizer again.
func (p *picker) render(s snippet) []int32 {
	lineBreak := "\n"
	if s.from > 0 {
		piece := p.vocabulary.Pieces[s.file.Tokens[s.from-1]]
		lineBreak = piece[strings.LastIndexByte(piece, '\n'):]
	}
	tokens := p.title(s.file.Path, p.cursor.Path, lineBreak)
	tokens = append(tokens, s.file.Tokens[s.from:s.to-1]...)
	last, _, _ := strings.Cut(p.vocabulary.Pieces[s.file.Tokens[s.to-1]], "\n")
	return p.tokenizer.Encode(tokens, last+"\n\n")
}

// lines yields the hash and the length of each finished line. The hash leaves out white space.
func (b *Builder) lines(tokens []int32) iter.Seq2[uint32, int] {
	return func(yield func(uint32, int) bool) {
		var hash uint32
		start := 0
		for i, token := range tokens {
			entry := &b.lexicon.Entries[token]
			if hash = hash*entry.Shift + entry.Hash; entry.Is(similar.Break) {
				if !yield(hash, i+1-start) {
					return
				}
				hash, start = 0, i+1
			}
		}
	}
}
