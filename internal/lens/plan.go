package lens

import (
	"context"
	"fmt"
	"slices"

	"completer/internal/eval/task"
)

const (
	// printShare is the extra text read for its print statements, as a share of a language's tokens.
	printShare = 0.25
	// excerptWindows is the most of a file that the report shows.
	excerptWindows = 3
)

// plan chooses each language's windows, and lexes their files.
func (s *study) plan(ctx context.Context) ([]*survey, error) {
	var surveys []*survey
	for _, files := range s.corpus.measured {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if v := s.planLanguage(files); v != nil {
			surveys = append(surveys, v)
		}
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
