package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/server"
	"completer/internal/server/servertest"
)

func TestCursorsAreLineAndWordStarts(t *testing.T) {
	text := strings.Repeat("\n", skippedLines) + "  a = f(b.c, 1, d)\n" + strings.Repeat("\n", typedLines-1)
	s := script{text: text, cursors: drawCursors(text, rand.New(rand.NewPCG(1, 1)))}
	var got []string
	for _, cursor := range s.cursors {
		got = append(got, s.truth(cursor))
	}
	if want := []string{"a = f(b.c, 1, d)", "f(b.c, 1, d)", "b.c, 1, d)", "c, 1, d)"}; !slices.Equal(got, want) {
		t.Errorf("the rest of the line at each cursor: %q", got)
	}
}

func TestTypingAsksAtEveryCursor(t *testing.T) {
	dir := t.TempDir()
	for i := range 2 {
		text := strings.Repeat(fmt.Sprintf("x = y + %d\n", i), skippedLines+typedLines)
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".py")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	typing := Typing{
		Dirs: []string{dir}, Files: 2, Typists: 2, Presets: []string{"none"},
		Server: servertest.Config(t, server.Config{PromptTokens: 128}), Progress: io.Discard,
	}
	results, err := typing.Run(t.Context())
	if err != nil || len(results) != 1 || results[0].Requests != 2*(2*typedLines-1) || results[0].Prompt < 96 {
		t.Errorf("got %+v, %v", results, err)
	}
	typing.Files = 4
	if _, err := typing.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "only 2 of the 4") {
		t.Errorf("with too few files: %v", err)
	}
}

func TestLeadIsOverThePeersBestOfEachFigure(t *testing.T) {
	ours := TypingResult{First: 1, Mean: 1, Median: 1, P95: 1, PerSecond: 12}
	lead, _ := Lead(ours, []TypingResult{
		ours,
		{Peer: true, First: 9, Mean: 4, Median: 4, P95: 7, PerSecond: 3},
		{Peer: true, First: 5, Mean: 6, Median: 6, P95: 8, PerSecond: 2},
	})
	if want := (TypingResult{First: 5, Mean: 4, Median: 4, P95: 7, PerSecond: 4}); lead != want {
		t.Errorf("got %+v", lead)
	}
}
