package bench

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"completer/internal/model/modeltest"
	"completer/internal/strategy/preset"
)

func TestHooksMeasuresEveryStrategyOnEveryProject(t *testing.T) {
	corpus := t.TempDir()
	for i := range 6 {
		text := strings.Repeat(fmt.Sprintf("total_%d = add(total, %d)\n", i, i), 5)
		if err := os.WriteFile(filepath.Join(corpus, fmt.Sprint(i, ".py")), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	presets, err := preset.Load(preset.Options{})
	if err != nil {
		t.Fatal(err)
	}
	result, err := Hooks(t.Context(), HooksConfig{
		Model: modeltest.Tiny(t, "llama"), Presets: presets, Corpus: corpus, Sizes: []int64{200, 600}, Combinations: true, Progress: io.Discard,
	})
	if err != nil {
		t.Fatal(err)
	}
	if result.Lines != 2*(hookLines-1) || len(result.Projects) != 2 || result.Projects[1].Files != 5 || result.Tic >= result.Completions {
		t.Fatalf("got %+v", result)
	}
	want := len(combinations(true))
	for _, p := range presets.All() {
		if p.Strategy != nil {
			want++
		}
	}
	for _, project := range result.Projects {
		if len(project.Hooks) != want || project.IndexBytes < int64(project.Tokens) {
			t.Errorf("%d costs, want %d; %d bytes", len(project.Hooks), want, project.IndexBytes)
		}
	}
}
