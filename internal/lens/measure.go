package lens

import (
	"context"
	"slices"

	"completer/internal/eval/task"
	"completer/internal/lens/structure"
	"completer/internal/report"
)

// divergenceTokens bounds the tokens on which the lenses are compared, each of which costs two whole rows of logits
// at every layer.
const divergenceTokens = 512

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

func (w *window) markForeignNames(project *task.Project) {
	f := w.file
	lexemes := f.layout.Touching(f.offsets[w.from-lead], f.offsets[w.to])
	for i, lexeme := range lexemes {
		if lexeme.Group == structure.OtherNames && project.DeclaredElsewhere(f.path, f.text[lexeme.Start:lexeme.End]) {
			lexemes[i].Group = structure.ForeignNames
		}
	}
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
