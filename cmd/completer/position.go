package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"completer/internal/source"
)

// sideBytes is how much is sent of each side of the cursor: more than the server reads, and less than a message holds.
const sideBytes = 1 << 20

// position is a cursor in a file. Lines and columns count from 1, columns in characters. Column 0 is the line's end.
type position struct {
	file         string
	line, column int
}

var positionSyntax = regexp.MustCompile(`^(.+?):(\d{1,9})(?::(\d{1,9}))?:?$`)

// UnmarshalText reads FILE:LINE[:COL], and the colon that compilers put after it.
func (p *position) UnmarshalText(text []byte) error {
	parts := positionSyntax.FindStringSubmatch(string(text))
	if parts == nil {
		return fmt.Errorf("%q is not FILE:LINE or FILE:LINE:COL", text)
	}
	p.file = parts[1]
	p.line, _ = strconv.Atoi(parts[2])
	p.column, _ = strconv.Atoi(parts[3])
	if p.line == 0 || parts[3] != "" && p.column == 0 {
		return errors.New("lines and columns count from 1")
	}
	return nil
}

// locate makes the file absolute. It may be given relative to the working folder, or else to project.
func (p *position) locate(project string) (err error) {
	if _, err := os.Stat(p.file); err != nil && filepath.IsLocal(p.file) {
		p.file = filepath.Join(project, p.file)
	}
	p.file, err = filepath.Abs(p.file)
	return err
}

// pathFrom returns the file's path for the server: from the project's root if it is there, and otherwise absolute.
func (p *position) pathFrom(root string) string {
	path := p.file
	if inside, err := filepath.Rel(root, path); err == nil && filepath.IsLocal(inside) {
		path = inside
	}
	return strings.ToValidUTF8(filepath.ToSlash(path), "\uFFFD")
}

// read returns the text on each side of the cursor. It keeps the file's line breaks, which the suggestion follows.
func (p *position) read() (prefix, suffix string, err error) {
	content, err := os.ReadFile(p.file)
	if err != nil {
		return "", "", err
	}
	text := source.Decode(content)
	if source.IsBinary(text) {
		return "", "", fmt.Errorf("%s is %s", p.file, source.ReasonBinary)
	}
	at, err := p.offset(text)
	if err != nil {
		return "", "", fmt.Errorf("%s: %w", p.file, err)
	}
	prefix, suffix = text[max(0, at-sideBytes):at], text[at:min(len(text), at+sideBytes)]
	return strings.ToValidUTF8(prefix, "\uFFFD"), strings.ToValidUTF8(suffix, "\uFFFD"), nil
}

func (p *position) offset(text string) (int, error) {
	start := 0
	for line := 1; line < p.line; line++ {
		end := start + lineLength(text[start:])
		if end == len(text) {
			return 0, fmt.Errorf("there is no line %d; the last is %d", p.line, line)
		}
		if start = end + 1; strings.HasPrefix(text[end:], "\r\n") {
			start++
		}
	}
	line := text[start : start+lineLength(text[start:])]
	column := 1
	for offset := range line {
		if column == p.column {
			return start + offset, nil
		}
		column++
	}
	if p.column > column {
		return 0, fmt.Errorf("line %d has %d characters, so there is no column %d", p.line, utf8.RuneCountInString(line), p.column)
	}
	return start + len(line), nil
}

func lineLength(text string) int {
	if end := strings.IndexAny(text, "\r\n"); end >= 0 {
		return end
	}
	return len(text)
}
