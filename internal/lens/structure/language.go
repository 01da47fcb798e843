// Package structure finds the common code structures of six languages in source text.
//
// The structures are data, in languages.json. A pattern is matched on the words and punctuation of a real lexer's
// tokens, so nothing in a comment or a string matches, and spacing does not matter. A pattern's leading "." and its
// trailing opening brackets must be present, but are not part of the structure. A pattern without the dot does not
// match a member: "open(" is not found in "door.open(". Where several match, the longest wins.
//
// Matching is linear in the text, and the lexer takes most of the time. Everything is safe for concurrent use.
package structure

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
)

// Group is a kind of source text. The first seven are the common structures, and the rest are uncommon.
type Group uint8

// The groups, from the most specific to the least.
const (
	Control Group = iota
	Functions
	Classes
	Objects
	Exceptions
	DataStructures
	InputOutput
	// ForeignNames are identifiers declared in other files.
	ForeignNames
	OtherNames
	// OtherCode is punctuation, numbers and the keywords that are in no structure.
	OtherCode
	// Prose is comments and strings.
	Prose
	Whitespace
	// Groups is how many there are.
	Groups
)

var groupNames = []string{
	"control", "functions", "classes", "objects", "exceptions", "data structures", "input and output",
	"names from other files", "other names", "other code", "comments and strings", "whitespace",
}

func (g Group) String() string { return groupNames[g] }

// Common reports whether g is one of the seven groups of common structures.
func (g Group) Common() bool { return g <= InputOutput }

// UnmarshalText reads a group's name.
func (g *Group) UnmarshalText(name []byte) error {
	i := slices.Index(groupNames, string(name))
	if i < 0 {
		return fmt.Errorf("unknown group %q", name)
	}
	*g = Group(i)
	return nil
}

// Language is one entry of languages.json.
type Language struct {
	// Name is also the name of the lexer.
	Name       string
	Extensions []string
	// Soft lists the words that are structures only where they open a statement, and are names elsewhere.
	Soft []string
	// Prints holds the patterns that open a print statement. They belong to InputOutput.
	Prints     []string
	Structures map[Group][]string

	// patterns is keyed by the first word, longest pattern first.
	patterns map[string][]pattern
}

// pattern is a structure, cut into lexemes.
type pattern struct {
	name  string
	group Group
	// words is what must follow in the text. The first own of them are the structure.
	words []string
	own   int
	// member is whether a dot must come before it, and print whether it opens a print statement.
	member, print bool
}

//go:embed languages.json
var languagesJSON []byte

// Languages returns the languages, which the caller must not change.
var Languages = sync.OnceValue(func() []*Language {
	var languages []*Language
	if err := json.Unmarshal(languagesJSON, &languages); err != nil {
		panic(fmt.Sprintf("languages.json: %v", err))
	}
	for _, language := range languages {
		language.compile()
	}
	return languages
})

// LanguageOf returns the language of a slash-separated path, or nil.
func LanguageOf(file string) *Language {
	extension := strings.ToLower(path.Ext(file))
	for _, language := range Languages() {
		if slices.Contains(language.Extensions, extension) {
			return language
		}
	}
	return nil
}

// MayPrint reports whether text may hold a print statement, without the cost of lexing it.
func (l *Language) MayPrint(text string) bool {
	return slices.ContainsFunc(l.Prints, func(opener string) bool {
		name := nameOf(opener)
		return strings.Contains(text, name[strings.LastIndex(name, ".")+1:])
	})
}

func (l *Language) compile() {
	l.patterns = map[string][]pattern{}
	for group := range Groups {
		for _, text := range l.Structures[group] {
			l.addPattern(text, group, false)
		}
	}
	for _, text := range l.Prints {
		l.addPattern(text, InputOutput, true)
	}
	for _, patterns := range l.patterns {
		slices.SortStableFunc(patterns, func(a, b pattern) int { return cmp.Compare(len(b.words), len(a.words)) })
	}
}

func (l *Language) addPattern(text string, group Group, opensPrint bool) {
	text, member := strings.CutPrefix(text, ".")
	p := pattern{name: nameOf(text), group: group, member: member, print: opensPrint}
	p.words = lexemePattern.FindAllString(text, -1)
	p.own = len(lexemePattern.FindAllString(p.name, -1))
	l.patterns[p.words[0]] = append(l.patterns[p.words[0]], p)
}

// nameOf returns a pattern without the punctuation that only has to follow it.
func nameOf(pattern string) string { return strings.TrimRight(pattern, "([{<:") }
