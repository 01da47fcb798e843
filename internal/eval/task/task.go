// Package task turns folders of source into completion tasks, and reads and writes tasks as JSON Lines.
//
// A task splits one file into prefix, target and suffix, which share the file's memory. Tasks depend on the files,
// the seed and the tokenizer alone, and a kind's tasks do not depend on which other kinds are built with it.
//
// Lexing is the cost. Only the text that tasks come from is lexed, and for the cross-file filter that which may declare
// their names. A Project is safe for concurrent use.
package task

import (
	"strings"
	"unicode"
)

// Task asks for Target, given the text around it and the rest of the project.
type Task struct {
	Kind Kind `json:"kind"`
	// Project is the name of the project, or empty for a file on its own. Path is the file within it.
	Project string `json:"project,omitempty"`
	Path    string `json:"path"`
	// Window is the same for the neighbouring tasks of one file that may share a prompt, and whose outcomes are
	// correlated. Empty means that the task stands alone.
	Window string `json:"window,omitempty"`
	Prefix string `json:"prefix"`
	// Target is part of one line, and does not end in white space.
	Target string `json:"target"`
	Suffix string `json:"suffix,omitempty"`
}

// Line returns the cursor's line, from 1.
func (t Task) Line() int { return strings.Count(t.Prefix, "\n") + 1 }

// Kind says where a task's cursor is and where its target ends.
type Kind string

// The kinds. Line, Identifier and Invocation are those of van Dam's thesis, and the last two those of its appendix B.
const (
	WholeLine   Kind = "whole-line"  // a line after its indentation
	Line        Kind = "line"        // a line after its first token
	Identifier  Kind = "identifier"  // an identifier after its first token
	Invocation  Kind = "invocation"  // a call that fits on one line, after its first token
	MidToken    Kind = "mid-token"   // a line from a random place inside a token
	Unmergeable Kind = "unmergeable" // the same, where the typed part of the token is no token itself
)

// Kinds lists every kind.
var Kinds = []Kind{WholeLine, Line, Identifier, Invocation, MidToken, Unmergeable}

// Answer returns the part of a suggestion that is to be compared with the target, and whether the suggestion shows
// that this part has ended.
func (t Task) Answer(suggestion string) (answer string, ended bool) {
	line, _, ended := strings.Cut(suggestion, "\n")
	switch t.Kind {
	case Identifier:
		if end := nameEnd(line, 0); end < len(line) {
			return line[:end], true
		}
	case Invocation:
		if end := callEnd(line, t.Target); end > 0 {
			return line[:end], true
		}
	}
	return strings.TrimRightFunc(line, unicode.IsSpace), ended
}

// callEnd returns where the call that line continues ends, or 0. Brackets inside strings cannot be told without a
// lexer, so a line that begins with the target, which is known to be a whole call, ends there.
func callEnd(line, target string) int {
	if strings.HasPrefix(line, target) {
		return len(target)
	}
	depth := 0
	for i, c := range line {
		switch c {
		case '(':
			depth++
		case ')':
			if depth--; depth <= 0 {
				return i + 1
			}
		}
	}
	return 0
}

func inName(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

// nameEnd returns the end of the letters, digits and underscores that start at from.
func nameEnd(text string, from int) int {
	return len(text) - len(strings.TrimLeftFunc(text[from:], inName))
}
