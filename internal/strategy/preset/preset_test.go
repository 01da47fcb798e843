package preset

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"completer/internal/fault"
	"completer/internal/prompt"
	"completer/internal/strategy"
)

func loadText(t *testing.T, text string) (*Set, error) {
	path := filepath.Join(t.TempDir(), "presets.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(Options{PresetsFile: path})
}

func TestPromisedPresets(t *testing.T) {
	set, err := Load(Options{})
	if err != nil {
		t.Fatal(err)
	}
	if none, err := set.Get("none"); err != nil || none.Strategy != nil || none.Prompt != prompt.Plain {
		t.Errorf("none is %+v, %v", none, err)
	}
	tic, _ := set.Get("tic")
	spelled, _ := set.Custom(strategy.Spec{
		Granularity: strategy.Identifiers, Order: 3, Mask: strategy.NgramTopK, K: 19, Blend: strategy.Fixed, Weight: new(0.5),
	})
	if *tic.Strategy.(*strategy.Rule) != *spelled.Strategy.(*strategy.Rule) || tic.Prompt != prompt.Plain {
		t.Errorf("tic is %+v", tic)
	}
	if standard, err := set.Get(""); err != nil || standard.Strategy == nil {
		t.Errorf("the default is %+v, %v", standard, err)
	}
	var invalid *fault.InvalidError
	if _, err := set.Get("tick"); !errors.As(err, &invalid) || !strings.Contains(err.Error(), "tic,") {
		t.Errorf("an unknown preset gives %v", err)
	}
}

func TestFileAsWindowsSavesIt(t *testing.T) {
	set, err := loadText(t, "\ufeff[\r\n"+`{"name": "mine", "description": "Mine.", "strategy": {"blend": "fixed", "weight": 0}}`+"\r\n]")
	if err != nil {
		t.Fatal(err)
	}
	got, _ := set.Get("mine")
	want, _ := strategy.New(strategy.Spec{Blend: strategy.Fixed, Weight: new(0.0)})
	if got.Description != "Mine." || *got.Strategy.(*strategy.Rule) != *want {
		t.Errorf("got %+v", got)
	}
}

func TestBadFilesNameTheLineAndCause(t *testing.T) {
	const good = `[{"name": "a", "strategy": {"blend": "fixed"}},` + "\n"
	for text, want := range map[string]string{
		"":         ":1: unexpected end",
		"{}":       ":1: want a list",
		good + "]": ":2: invalid character ']'",
		good + `{"name": "a", "strategy": {"blend": "fixed"}}]`:   `:2: preset "a": the name is taken`,
		good + `{"name": "tic", "strategy": {"blend": "fixed"}}]`: `:2: preset "tic": the name is taken`,
		good + `{"name": "b,c", "strategy": {"blend": "fixed"}}]`: `:2: preset "b,c": a name is`,
		good + `{"name": "b", "strategy": {"blnd": "fixed"}}]`:    `:2: json: unknown field "blnd"`,
		good + `{"name": "b", "strategy": {"k": 3}}]`:             `:2: preset "b": strategy.k: mask none does not use it`,
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), "presets.json"+want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
