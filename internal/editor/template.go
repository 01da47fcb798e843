package editor

import (
	"regexp"
	"strings"
)

// templates are the fill-in-the-middle markers of StarCoder's and Qwen's families, in which plugins wrap a file.
var templates = []struct{ prefix, suffix, middle string }{
	{"<fim_prefix>", "<fim_suffix>", "<fim_middle>"},
	{"<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"},
}

// splitTemplate returns the text before and after the cursor. A prompt that is not a whole template is all prefix.
// What comes before the first marker is other files, which the session knows better.
func splitTemplate(prompt string) (prefix, suffix string) {
	for _, t := range templates {
		text, ends := strings.CutSuffix(prompt, t.middle)
		_, text, starts := strings.Cut(text, t.prefix)
		if before, after, divided := strings.Cut(text, t.suffix); starts && divided && ends {
			return before, after
		}
	}
	return prompt, ""
}

// comment is the marks that Continue knows.
const comment = `(?://|#|--|;)`

var (
	// Continue starts with a blank line or with commented snippets, and ends that with the path as a comment.
	continuePreamble = regexp.MustCompile(`^(?:\n|` + comment + ` Path: .*\n(?:` + comment + `.*\n|\n)*?)` + comment + ` ([^\s:]+\.\w+)\n`)
	// minuet starts with a comment for the language, and then one for the indentation or a blank line.
	minuetPreamble = regexp.MustCompile(`^[^\w\s]+ *language: .*\n(?:[^\w\s]+ *indentation: .*)?\n`)
)

// cutPreamble removes what plugins put ahead of the file's text, and returns the file's path if that names it.
func cutPreamble(prefix string) (path, text string) {
	if match := continuePreamble.FindStringSubmatch(prefix); match != nil {
		return match[1], prefix[len(match[0]):]
	}
	return "", prefix[len(minuetPreamble.FindString(prefix)):]
}
