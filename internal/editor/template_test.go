package editor

import (
	"strings"
	"testing"
)

func TestFileTextIsNotTakenForAWrapper(t *testing.T) {
	for _, text := range []string{
		"# setup.py\nimport os\n",
		"# Path: where things are\nimport os\n# a.py\n",
		`markers = ["<fim_prefix>", "<fim_suffix>", "<fim_middle>"]` + "\n",
		`end = "<fim_middle>`,
	} {
		prefix, suffix := splitTemplate(text)
		if path, rest := cutPreamble(prefix); path != "" || rest != text || suffix != "" {
			t.Errorf("%q became path %q, prefix %q and suffix %q", text, path, rest, suffix)
		}
	}
}

func TestMinuetsCommentsAreCut(t *testing.T) {
	for _, preamble := range []string{
		"# language: python\n# indentation: use 4 spaces for a tab\n",
		"#  language: python\n#  indentation: use \t for a tab\n", // Emacs's comment-start ends in a space
		"/*language: c*/\n/*indentation: use \t for a tab*/\n",
		"-- language: lua\n\n",
	} {
		if _, rest := cutPreamble(preamble + "\nx"); rest != "\nx" {
			t.Errorf("%q left %q", preamble, rest)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	f.Add("<fim_prefix>\n// a/b.go\npackage b<fim_suffix>\n<fim_middle>")
	f.Fuzz(func(t *testing.T, prompt string) {
		prefix, suffix := splitTemplate(prompt)
		path, rest := cutPreamble(prefix)
		if !strings.HasSuffix(prefix, rest) || !strings.Contains(prompt, path) || !strings.Contains(prompt, suffix) {
			t.Errorf("%q became path %q, prefix %q and suffix %q", prompt, path, rest, suffix)
		}
	})
}
