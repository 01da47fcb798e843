package bench

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"completer/internal/eval/task"
)

const (
	// A script types typedLines lines, somewhere after the first skippedLines of a file.
	typedLines, skippedLines = 10, 150
	// wordStarts is the most requests in a line after the one at its start.
	wordStarts = 3
)

// script is one person typing into one file.
type script struct {
	session, path, text string
	// cursors are the offsets in text at which a suggestion is asked for.
	cursors []int
}

var word = regexp.MustCompile(`[\pL_][\pL\pN_]*`)

// drawScripts picks files from each project in turn, and a place in each.
func drawScripts(projects []*task.Project, count int, seed uint64) ([]script, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	var scripts []script
	unused := make([][]task.File, len(projects))
	for i, project := range projects {
		unused[i] = slices.Clone(project.Files)
		random.Shuffle(len(unused[i]), func(a, b int) { unused[i][a], unused[i][b] = unused[i][b], unused[i][a] })
	}
	for turn := 0; len(scripts) < count; turn++ {
		if !slices.ContainsFunc(unused, func(files []task.File) bool { return len(files) > 0 }) {
			return nil, fmt.Errorf("only %d of the %d files wanted have code beyond line %d", len(scripts), count, skippedLines)
		}
		for i, found := turn%len(projects), false; len(unused[i]) > 0 && !found; unused[i] = unused[i][1:] {
			file := unused[i][0]
			cursors := drawCursors(file.Text, random)
			if found = len(cursors) >= typedLines; found {
				scripts = append(scripts, script{session: sessionName(i), path: file.Path, text: file.Text, cursors: cursors})
			}
		}
	}
	return scripts, nil
}

func sessionName(project int) string { return fmt.Sprint("bench-", project) }

func drawCursors(text string, random *rand.Rand) []int {
	lines := slices.Collect(strings.Lines(text))
	if len(lines) < skippedLines+typedLines {
		return nil
	}
	first := skippedLines + random.IntN(len(lines)-skippedLines-typedLines+1)
	offset := len(strings.Join(lines[:first], ""))
	var cursors []int
	for _, line := range lines[first : first+typedLines] {
		if code := strings.TrimLeft(line, " \t"); strings.TrimSpace(code) != "" {
			start := offset + len(line) - len(code)
			cursors = append(cursors, start)
			later := slices.DeleteFunc(word.FindAllStringIndex(code, -1), func(span []int) bool { return span[0] == 0 })
			for _, span := range later[:min(len(later), wordStarts)] {
				cursors = append(cursors, start+span[0])
			}
		}
		offset += len(line)
	}
	return cursors
}

// truth returns the rest of the line at a cursor.
func (s *script) truth(cursor int) string {
	line, _, _ := strings.Cut(s.text[cursor:], "\n")
	return strings.TrimSpace(line)
}
