package completion_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"completer/internal/completion"
	"completer/internal/model"
	"completer/internal/model/modeltest"
)

// cursorCase is one file of a txtar archive in testdata/cursor. Its sections are divided by lines such as "== model":
//
//	(first)  the buffer, with the cursor as ▮ and the suggestion wanted between « and » right after it
//	model    a document that the model would write; more of them are its second and third choices
//	request  JSON for further fields of the request
//	below    a confidence that the suggestion must stay under; without it, it must exceed one half
//
// Without a model section, the model writes the buffer with the suggestion in place.
type cursorCase struct {
	prefix, want, suffix string
	documents            []string
	request              completion.Request
	below                float64
}

func parseCase(t *testing.T, text string) cursorCase {
	t.Helper()
	var c cursorCase
	sections := strings.Split(strings.TrimSuffix(text, "\n"), "\n== ")
	var rest string
	c.prefix, rest, _ = strings.Cut(sections[0], "▮«")
	c.want, c.suffix, _ = strings.Cut(rest, "»")
	for _, section := range sections[1:] {
		var err error
		switch name, body, _ := strings.Cut(section, "\n"); name {
		case "model":
			c.documents = append(c.documents, body)
		case "request":
			err = json.Unmarshal([]byte(body), &c.request)
		case "below":
			err = json.Unmarshal([]byte(body), &c.below)
		default:
			t.Fatalf("unknown section %q", name)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if c.documents == nil {
		c.documents = []string{c.prefix + c.want + c.suffix + "\n"}
	}
	return c
}

func TestCursorCases(t *testing.T) {
	archives, _ := filepath.Glob("testdata/cursor/*.txtar")
	if len(archives) == 0 {
		t.Fatal("no cases")
	}
	for _, family := range families {
		tokenizer := modeltest.Tokenizer(t, family)
		for _, name := range archives {
			archive, err := txtar.ParseFile(name)
			if err != nil {
				t.Fatal(err)
			}
			for _, file := range archive.Files {
				t.Run(family+"/"+file.Name, func(t *testing.T) { parseCase(t, string(file.Data)).check(t, tokenizer) })
			}
		}
	}
}

// check runs the case as people save files: with each kind of line break, and with a byte-order mark.
func (c cursorCase) check(t *testing.T, tokenizer model.Tokenizer) {
	service, _ := start(t, scripted(tokenizer, c.documents...), completion.Config{})
	for _, saved := range []struct{ mark, lineBreak string }{{"", "\n"}, {"", "\r\n"}, {"", "\r"}, {"\uFEFF", "\r\n"}} {
		if !strings.Contains(c.prefix+c.suffix, "\n") {
			saved.lineBreak = "\n"
		}
		save := strings.NewReplacer("\n", saved.lineBreak).Replace
		request := c.request
		request.Preset, request.Prefix, request.Suffix = "none", saved.mark+save(c.prefix), save(c.suffix)
		got := complete(t, service, request)
		if got.Text != save(c.want) {
			t.Fatalf("saved with %q: got %q (finish %d), want %q", saved, got.Text, got.Finish, save(c.want))
		}
		if c.below > 0 && got.Confidence >= c.below || c.below == 0 && c.want != "" && got.Confidence <= 0.5 {
			t.Fatalf("saved with %q: confidence %.3f", saved, got.Confidence)
		}
	}
}
