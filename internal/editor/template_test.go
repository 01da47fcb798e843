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
