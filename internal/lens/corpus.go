package lens

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"

	"completer/internal/eval/task"
	"completer/internal/lens/structure"
	"completer/internal/model"
)

// lead is how many tokens at the start of a window are context only. With so few tokens before them, heads would
// count as null for want of anything else to attend to, and the first hidden state is unlike any other.
const lead = 8

// file is a source file. Only its first fields are set until a window is drawn from it.
type file struct {
	path, text string
	language   *structure.Language
	hash       [sha256.Size]byte

	tokens []int32
	// offsets holds the byte at which each token starts, and then the length of the text.
	offsets []int
	// windows are in the order of the text, and undrawn holds those not yet drawn, shuffled.
	windows, undrawn []*window
	layout           *structure.Layout
	// depths holds each token's depth, once measured.
	depths []depth
}

// window is a run of a file's tokens that the model reads at once. The tokens from `from` up to `to` are predicted,
// and the lead before them is context.
type window struct {
	file     *file
	from, to int
	// sampled is whether the window was drawn at random. Others were picked for what they hold, and would bias the totals.
	sampled bool
}

func (w *window) size() int { return w.to - w.from }

// corpus is a folder's files, split into those to fit on and those to measure.
type corpus struct {
	tokenizer model.Tokenizer
	// stride is how many tokens a full window predicts.
	stride int
	// fit alternates between the languages. measured has the languages that have files, in their usual order.
	fit      []*file
	measured [][]*file
}

// group sorts the files of the six languages by language, and then by hash, which is as good as shuffling and gives
// the same study wherever the files lie. Copies are dropped, lest one be fitted on and the other measured.
func group(sources []task.File) [][]*file {
	byLanguage := map[*structure.Language][]*file{}
	seen := map[[sha256.Size]byte]bool{}
	for _, s := range sources {
		language := structure.LanguageOf(s.Path)
		if language == nil {
			continue
		}
		f := &file{path: s.Path, text: s.Text, language: language}
		f.hash = sha256.Sum256([]byte(f.text))
		if !seen[f.hash] && strings.TrimSpace(f.text) != "" {
			seen[f.hash] = true
			byLanguage[language] = append(byLanguage[language], f)
		}
	}
	var groups [][]*file
	for _, language := range structure.Languages() {
		if files := byLanguage[language]; len(files) > 0 {
			slices.SortFunc(files, func(a, b *file) int { return bytes.Compare(a.hash[:], b.hash[:]) })
			groups = append(groups, files)
		}
	}
	return groups
}

// holdBack moves a third of each language's files from measured to fit. A language's only file stays.
func (c *corpus) holdBack() {
	var held [][]*file
	longest := 0
	for i, files := range c.measured {
		n := (len(files) + 1) / 3
		held, c.measured[i] = append(held, files[:n]), files[n:]
		longest = max(longest, n)
	}
	for i := range longest {
		for _, files := range held {
			if i < len(files) {
				c.fit = append(c.fit, files[i])
			}
		}
	}
}

// cut tokenizes a file and divides it into windows, if that has not been done.
func (c *corpus) cut(f *file) {
	if f.offsets != nil {
		return
	}
	f.tokens = c.tokenizer.Encode(nil, f.text)
	pieces := c.tokenizer.Vocabulary().Pieces
	f.offsets = make([]int, len(f.tokens)+1)
	for i, token := range f.tokens {
		f.offsets[i+1] = f.offsets[i] + len(pieces[token])
	}
	f.depths = slices.Repeat([]depth{unmeasured}, len(f.tokens))
	for from := lead; from < len(f.tokens); from += c.stride {
		f.windows = append(f.windows, &window{file: f, from: from, to: min(from+c.stride, len(f.tokens))})
	}
	f.undrawn = slices.Clone(f.windows)
	random := rand.New(rand.NewPCG(binary.LittleEndian.Uint64(f.hash[:]), 0))
	random.Shuffle(len(f.undrawn), func(i, j int) { f.undrawn[i], f.undrawn[j] = f.undrawn[j], f.undrawn[i] })
}

// sample draws random windows until they hold budget tokens: one from each file, then a second from each, and so on.
// So a small folder is read whole, and a large one is read widely.
func (c *corpus) sample(files []*file, budget int) []*window {
	var windows []*window
	for queue := slices.Clone(files); len(queue) > 0 && budget > 0; queue = queue[1:] {
		f := queue[0]
		if c.cut(f); len(f.undrawn) == 0 {
			continue
		}
		w := f.undrawn[0]
		w.sampled, f.undrawn = true, f.undrawn[1:]
		windows, budget, queue = append(windows, w), budget-w.size(), append(queue, f)
	}
	return windows
}

// printing draws one more window with a print statement from each file that has one, until they hold budget tokens.
// A random sample of library code has too few such statements to plot.
func (c *corpus) printing(files []*file, budget int) []*window {
	var windows []*window
	for _, f := range files {
		if budget <= 0 {
			break
		}
		if !f.language.MayPrint(f.text) {
			continue
		}
		c.scan(f)
		if i := slices.IndexFunc(f.undrawn, (*window).prints); i >= 0 {
			windows, budget = append(windows, f.undrawn[i]), budget-f.undrawn[i].size()
			f.undrawn = slices.Delete(f.undrawn, i, i+1)
		}
	}
	return windows
}

func (w *window) prints() bool {
	start, end := w.file.offsets[w.from], w.file.offsets[w.to]
	return slices.ContainsFunc(w.file.layout.Prints, func(p structure.Print) bool { return start <= p.Name && p.Close < end })
}

// scan tokenizes and lexes a file, if that has not been done.
func (c *corpus) scan(f *file) {
	if c.cut(f); f.layout == nil {
		f.layout = f.language.Scan(f.text)
	}
}

// input returns what the model reads for a window. Its last w.size() positions predict the window's tokens.
func (c *corpus) input(w *window) []int32 {
	return slices.Concat(c.tokenizer.Vocabulary().Start, w.file.tokens[w.from-lead:w.to-1])
}

// lexeme returns what token i is part of. White space is white space, even at the end of a comment.
func (f *file) lexeme(i int) structure.Lexeme {
	if strings.TrimSpace(f.piece(i)) == "" {
		return structure.Lexeme{Group: structure.Whitespace}
	}
	return f.layout.At(f.offsets[i], f.offsets[i+1])
}

func (f *file) piece(i int) string { return f.text[f.offsets[i]:f.offsets[i+1]] }

// tokenAt returns the index of the token that holds a byte.
func (f *file) tokenAt(offset int) int { return sort.SearchInts(f.offsets, offset+1) - 1 }

func tokensIn(windows []*window) (n int) {
	for _, w := range windows {
		n += w.size()
	}
	return n
}

func pathsOf(windows []*window) []string {
	paths := make([]string, len(windows))
	for i, w := range windows {
		paths[i] = w.file.path
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
