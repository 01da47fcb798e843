package prompt

import (
	"cmp"
	"slices"
	"strings"

	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
)

// The settings of Zhang et al., "RepoCoder" (EMNLP 2023), for completing lines.
const (
	windowLines = 20
	strideLines = 10
	maxWindows  = 10
)

// window is a run of windowLines lines.
type window struct {
	file    ngram.File
	line    int
	overlap float64
}

// repoCoder ranks every window of the project by the Jaccard overlap of its tokens with those of the lines before the
// cursor. What it quotes is each of the best moved one stride on, since the lines after a match are the useful ones.
// As many as fit in half the budget go above the file as comments, the best last.
func (b *Builder) repoCoder(cursor strategy.Cursor, budget int) (frame Frame) {
	mark := commentMark(cursor.Path)
	for _, w := range b.bestWindows(cursor, budget/2) {
		lines := strings.Split(strings.TrimSuffix(b.vocabulary.Decode(w.file.Tokens), "\n"), "\n")
		end := min(w.line+strideLines+windowLines, len(lines))
		fragment := strings.Join(lines[max(0, end-windowLines):end], "\n")
		text := commented(mark, "the below code fragment can be found in:\n"+w.file.Path+"\n"+fragment) + "\n"
		if tokens := b.tokenizer.Encode(nil, text); len(frame.Head)+len(tokens) <= budget/2 {
			frame.Head = append(tokens, frame.Head...)
			if w.file.Path != cursor.Path {
				frame.quote(w.file)
			}
		}
	}
	return frame
}

// bestWindows returns the windows of the other files, and of the prefix above its last shown tokens, best first.
func (b *Builder) bestWindows(cursor strategy.Cursor, shown int) []window {
	ranker := windowRanker{Builder: b, seen: make([]int32, len(b.vocabulary.Pieces))}
	ranker.setQuery(cursor.Prefix)
	for file := range cursor.Index.Files() {
		if file.Path != cursor.Path {
			ranker.rank(file, 0)
		}
	}
	above := cursor.Prefix[:max(0, len(cursor.Prefix)-shown)]
	ranker.rank(ngram.File{Path: cursor.Path, Tokens: above}, windowLines+strideLines)
	return ranker.best
}

type windowRanker struct {
	*Builder
	inQuery   []bool
	querySize int
	// seen holds, for each token, the number of the last window that had it.
	seen    []int32
	windows int32
	starts  []int
	best    []window
}

func (r *windowRanker) setQuery(prefix []int32) {
	r.findLines(prefix)
	r.inQuery = make([]bool, len(r.seen))
	for _, token := range prefix[r.starts[max(0, len(r.starts)-windowLines)]:] {
		if !r.inQuery[token] {
			r.inQuery[token] = true
			r.querySize++
		}
	}
}

// findLines lists where each line starts. A token that holds line breaks belongs to the line that it leads to.
func (r *windowRanker) findLines(tokens []int32) {
	r.starts = append(r.starts[:0], 0)
	for pos, token := range tokens {
		if r.lexicon.Entries[token].Is(similar.Break) {
			for range strings.Count(r.vocabulary.Pieces[token], "\n") {
				r.starts = append(r.starts, pos)
			}
		}
	}
}

// rank offers each window of the file that starts more than margin lines before its end.
func (r *windowRanker) rank(file ngram.File, margin int) {
	r.findLines(file.Tokens)
	for line := 0; line+margin < len(r.starts); line += strideLines {
		end := len(file.Tokens)
		if line+windowLines < len(r.starts) {
			end = r.starts[line+windowLines]
		}
		w := window{file, line, r.jaccard(file.Tokens[r.starts[line]:end])}
		if w.overlap > 0 && (len(r.best) < maxWindows || w.overlap > r.best[maxWindows-1].overlap) {
			r.best = append(r.best, w)
			slices.SortStableFunc(r.best, func(a, b window) int { return cmp.Compare(b.overlap, a.overlap) })
			r.best = r.best[:min(len(r.best), maxWindows)]
		}
	}
}

func (r *windowRanker) jaccard(tokens []int32) float64 {
	r.windows++
	shared, union := 0, r.querySize
	for _, token := range tokens {
		if r.seen[token] == r.windows {
			continue
		}
		if r.seen[token] = r.windows; r.inQuery[token] {
			shared++
		} else {
			union++
		}
	}
	return float64(shared) / float64(max(1, union))
}
