// Package lens asks at which layer a model knows the next token of source code, after Popescu's study of CodeParrot.
//
// A lens reads a prediction from each layer's hidden state. A token's depth is the first layer whose top prediction is
// that token. The study compares depth, and the attention that heads waste on the first token, between common code
// structures and everything else.
//
// No file is both fitted on and measured. A study depends on the files' text, the model and the options alone, not on
// the number of threads or on the cache. Its time grows with the tokens asked for, plus one search of the folder for
// declarations. Fitting holds FitTokens hidden states of every layer in memory. Run has the model's engine to itself.
package lens

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"

	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/lens/structure"
	"completer/internal/model"
	"completer/internal/model/cpu"
)

// Tap is an engine that shows its inside.
type Tap interface {
	Trace(ctx context.Context, tokens []int32, visit func(layer int, hidden, toFirst []float32)) error
	Unembed(hidden []float32, logits [][]float32)
	Head() cpu.Head
}

// ErrNoTap means that the model's engine is not a Tap.
var ErrNoTap = errors.New("this engine does not show a model's hidden states; the lens needs --engine cpu")

// The lenses.
const (
	Tuned = "tuned"
	Logit = "logit"
)

// The least values of the options.
const (
	minWindow    = 4 * lead
	minFitTokens = 2 * batchSize
)

// Options says how much to fit on and to measure.
type Options struct {
	// Lens is Tuned or Logit.
	Lens string
	// Window is how many tokens the model reads at once, if its context allows.
	Window int
	// Tokens is how many tokens of each language to measure, and FitTokens how many of all languages to fit on.
	Tokens, FitTokens int
	// Threads is how many cores fitting uses. Zero means all.
	Threads int
	// Cache keeps fitted lenses. It may be nil.
	Cache *cache.Cache
	// Progress receives progress bars.
	Progress io.Writer
}

// Validate reports an option that is out of range.
func (o Options) Validate() error {
	switch {
	case o.Window < minWindow:
		return fmt.Errorf("--window-tokens is %d, and must be at least %d", o.Window, minWindow)
	case o.Tokens < 1:
		return fmt.Errorf("--language-tokens is %d, and must be at least 1", o.Tokens)
	case o.FitTokens < minFitTokens:
		return fmt.Errorf("--fit-tokens is %d, and must be at least %d", o.FitTokens, minFitTokens)
	}
	return nil
}

// Folder is the source files of a folder. It serves one Run.
type Folder struct{ languages [][]*file }

// NewFolder takes a project's files of the six languages.
func NewFolder(project *task.Project) (*Folder, error) {
	folder := &Folder{languages: group(project.Files)}
	if len(folder.languages) == 0 {
		var names []string
		for _, language := range structure.Languages() {
			names = append(names, fmt.Sprintf("%s (%s)", language.Name, strings.Join(language.Extensions, " ")))
		}
		return nil, fmt.Errorf("%s has no source files that the lens knows, ignored files aside; give a folder with some of %s",
			project.Name, strings.Join(names, ", "))
	}
	return folder, nil
}

// study is one Run.
type study struct {
	Options
	corpus corpus
	probe  *probe
}

// Run fits the lens, or finds it in the cache, and measures the folder. The options must be valid.
func Run(ctx context.Context, m *model.Model, folder *Folder, options Options) (*Results, error) {
	tap, ok := m.Engine.(Tap)
	if !ok {
		return nil, ErrNoTap
	}
	vocabulary := m.Vocabulary()
	s := &study{Options: options, probe: newProbe(tap, len(vocabulary.Pieces))}
	s.Threads = cmp.Or(s.Threads, runtime.GOMAXPROCS(0))
	s.Window = min(s.Window, m.Info().Context)
	s.corpus = corpus{tokenizer: m.Tokenizer, stride: s.Window - len(vocabulary.Start) - lead + 1, measured: folder.languages}

	results := &Results{Model: m.Name, Lens: s.Lens, Layers: s.probe.head.layers, Heads: s.probe.head.heads, Window: s.Window}
	if s.Lens == Tuned {
		s.corpus.holdBack()
		var err error
		if results.Fit, err = s.tune(ctx); err != nil {
			return nil, err
		}
	}
	if err := s.measure(ctx, results); err != nil {
		return nil, err
	}
	return results, nil
}
