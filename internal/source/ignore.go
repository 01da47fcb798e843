package source

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const (
	gitIgnore       = ".gitignore"
	completerIgnore = ".completerignore"
)

// IsIgnoreFile reports whether a file of this base name changes what its folder holds.
func IsIgnoreFile(base string) bool { return base == gitIgnore || base == completerIgnore }

// A rule is one line of an ignore file. go-git's matcher is not used, because it applies a rule to everything below
// the folders that it matches, so that "!*/" lets every ignored file through.
type rule struct {
	// file names the ignore file in reasons.
	file string
	// folder is where the rule applies, as an absolute path with forward slashes that ends in one.
	folder string
	glob   string
	// An anchored rule matches the path below folder, and any other the base name.
	negated, anchored, foldersOnly bool
}

// rules holds the rules in force in a folder, weakest first. Any of ours outranks all of git's.
type rules struct {
	git, ours []rule
	foldCase  bool
}

// toGlob rewrites what gitignore(5) and doublestar read differently: braces, and named classes.
var toGlob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:alpha:]", "a-zA-Z", "[:digit:]", "0-9", "[:alnum:]", "a-zA-Z0-9", "[:upper:]", "A-Z", "[:lower:]", "a-z",
	"[:xdigit:]", "0-9a-fA-F", "[:space:]", " \t", "[:blank:]", " \t")

// parseRules returns inherited followed by the rules of text. It leaves inherited's array alone, for sibling folders.
func parseRules(inherited []rule, file, folder, text string) []rule {
	parsed := slices.Clip(inherited)
	for line := range strings.SplitSeq(text, "\n") {
		line = trimSpaces(line)
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{file: file, folder: folder}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // For git, "a/**" is what is inside a, and not a itself.
		}
		r.glob = toGlob.Replace(strings.TrimPrefix(line, "/"))
		if doublestar.ValidatePattern(r.glob) {
			parsed = append(parsed, r)
		}
	}
	return parsed
}

// trimSpaces drops trailing spaces, but for one that a backslash quotes.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

// matches takes an absolute path with forward slashes, which is below the rule's folder.
func (r *rule) matches(name string, isFolder, foldCase bool) bool {
	if r.foldersOnly && !isFolder {
		return false
	}
	if r.anchored {
		name = name[len(r.folder):]
	} else {
		name = path.Base(name)
	}
	if foldCase {
		return doublestar.MatchUnvalidated(strings.ToLower(r.glob), strings.ToLower(name))
	}
	return doublestar.MatchUnvalidated(r.glob, name)
}

// ignoring returns the file whose rule ignores name, or "".
func (rs rules) ignoring(name string, isFolder bool) string {
	for _, list := range [][]rule{rs.ours, rs.git} {
		for i := range slices.Backward(list) {
			if r := &list[i]; r.matches(name, isFolder, rs.foldCase) {
				if r.negated {
					return ""
				}
				return r.file
			}
		}
	}
	return ""
}

// sparing drops the rules that ignore a folder. Someone who names an ignored folder means to have it read, but the
// other rules still guard what is in it.
func (rs rules) sparing(folder string) rules {
	if rs.ignoring(folder, true) == "" {
		return rs
	}
	ignores := func(r rule) bool { return !r.negated && r.matches(folder, true, rs.foldCase) }
	rs.git = slices.DeleteFunc(slices.Clone(rs.git), ignores)
	rs.ours = slices.DeleteFunc(slices.Clone(rs.ours), ignores)
	return rs
}
