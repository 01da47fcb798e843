package lens

import (
	"context"
	"fmt"
	"slices"

	"completer/internal/eval/task"
	"completer/internal/lens/structure"
	"completer/internal/report"
)

const (
	// divergenceTokens bounds the tokens on which the lenses are compared, each of which costs two whole rows of logits
	// at every layer.
	divergenceTokens = 512
	// printShare is the extra text read for its print statements, as a share of a language's tokens.
	printShare = 0.25
	// excerptWindows is the most of a file that the report shows.
	excerptWindows = 3
)

// survey is the measurement of one language.
type survey struct {
	files   []*file
	windows []*window
	// shown is the file that the report colours.
	shown *file
	// project has all the files of the language, since a name may be declared in a fitted one.
	project *task.Project

	// tallies has an entry for each file that has a sampled window.
	tallies map[*file]*tally
	// byToken counts the tokens of common structures.
	byToken map[commonToken]histogram
}

type commonToken struct {
	group           structure.Group
	structure, text string
}

// measure fills in the results that come from the measured files.
func (s *study) measure(ctx context.Context, results *Results) error {
	surveys, err := s.plan(ctx)
	if err != nil {
		return err
	}
	var windows []*window
	for _, v := range surveys {
		windows = append(windows, v.windows...)
	}
	sampled := tokensIn(slices.DeleteFunc(slices.Clone(windows), func(w *window) bool { return !w.sampled }))
	held := &divergence{every: (sampled + divergenceTokens - 1) / divergenceTokens}
	advance := report.Progress(s.Progress, "Measuring", tokensIn(windows))
	for _, v := range surveys {
		for _, w := range v.windows {
			w.markForeignNames(v.project)
			if err := s.observe(ctx, v, w, held); err != nil {
				return err
			}
			advance(w.size())
		}
	}
	results.summarize(surveys)
	advance = report.Progress(s.Progress, "Checking the lens", results.Layers-1)
	results.Divergence, err = held.measure(ctx, s.probe, advance)
	return err
}

// plan chooses each language's windows, and lexes their files.
func (s *study) plan(ctx context.Context) ([]*survey, error) {
	var surveys []*survey
	advance := report.Progress(s.Progress, "Finding structures", len(s.corpus.measured))
	for _, files := range s.corpus.measured {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if v := s.planLanguage(files); v != nil {
			surveys = append(surveys, v)
		}
		advance(1)
	}
	if len(surveys) == 0 {
		return nil, fmt.Errorf("too little text to measure: no file has more than %d tokens; give a folder with longer files", lead)
	}
	return surveys, nil
}

// planLanguage returns nil if no file is long enough to measure.
func (s *study) planLanguage(files []*file) *survey {
	sample := s.corpus.sample(files, s.Tokens)
	if len(sample) == 0 {
		return nil
	}
	printing := s.corpus.printing(files, int(printShare*float64(s.Tokens)))
	v := &survey{windows: slices.Concat(sample, printing), tallies: map[*file]*tally{}, byToken: map[commonToken]histogram{}}
	v.project = s.project(files)
	for _, w := range v.windows {
		if !slices.Contains(v.files, w.file) {
			s.corpus.scan(w.file)
			v.files = append(v.files, w.file)
		}
	}
	v.shown = fullest(v.files)
	for _, w := range v.shown.windows[:min(excerptWindows, len(v.shown.windows))] {
		if slices.Contains(v.shown.undrawn, w) {
			v.windows = append(v.windows, w)
		}
	}
	return v
}

func (s *study) project(measured []*file) *task.Project {
	var files []task.File
	for _, f := range slices.Concat(measured, s.corpus.fit) {
		if f.language == measured[0].language {
			files = append(files, task.File{Path: f.path, Text: f.text})
		}
	}
	return task.NewProject("", files)
}

func (w *window) markForeignNames(project *task.Project) {
	f := w.file
	lexemes := f.layout.Touching(f.offsets[w.from-lead], f.offsets[w.to])
	for i, lexeme := range lexemes {
		if lexeme.Group == structure.OtherNames && project.DeclaredElsewhere(f.path, f.text[lexeme.Start:lexeme.End]) {
			lexemes[i].Group = structure.ForeignNames
		}
	}
}

// fullest returns the file with the most common structures among those that can be shown whole, or else the first.
func fullest(files []*file) *file {
	best, most := files[0], -1
	for _, f := range files {
		n := 0
		for _, lexeme := range f.layout.Lexemes {
			if lexeme.Group.Common() {
				n++
			}
		}
		if len(f.windows) <= excerptWindows && n > most {
			best, most = f, n
		}
	}
	return best
}

// observe measures one window.
func (s *study) observe(ctx context.Context, v *survey, w *window, held *divergence) error {
	p, f := s.probe, w.file
	if err := p.trace(ctx, s.corpus.input(w), w.size()); err != nil {
		return err
	}
	depths, right := p.depths(f.tokens[w.from:w.to])
	copy(f.depths[w.from:], depths)
	if !w.sampled {
		return nil
	}
	held.keep(p, w.size())
	if v.tallies[f] == nil {
		v.tallies[f] = newTally(p.head.layers)
	}
	null := make([]int, p.head.layers)
	for i, d := range depths {
		for layer := range null {
			null[layer] = p.nullHeads(layer, i)
		}
		lexeme := f.lexeme(w.from + i)
		v.tallies[f].observe(lexeme.Group, d, right[i], null)
		if lexeme.Group.Common() {
			key := commonToken{lexeme.Group, lexeme.Structure, f.piece(w.from + i)}
			if v.byToken[key] == nil {
				v.byToken[key] = newHistogram(p.head.layers)
			}
			v.byToken[key][d]++
		}
	}
	return nil
}
