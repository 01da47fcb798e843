package preset

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"completer/internal/source"
	"completer/internal/strategy"
)

// entry is a preset as a presets file spells it.
type entry struct {
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Strategy    strategy.Spec `json:"strategy"`
}

// Names go into flags that list them with commas, and into metric labels.
var validName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{0,63}$`)

func (s *Set) addEntry(e entry) error {
	rule, err := strategy.New(e.Strategy)
	switch {
	case !validName.MatchString(e.Name):
		return fmt.Errorf("preset %q: a name is 1 to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit", e.Name)
	case e.Name == CustomName || s.index(e.Name) >= 0:
		return fmt.Errorf("preset %q: the name is taken; choose another", e.Name)
	case err != nil:
		return fmt.Errorf("preset %q: %w", e.Name, err)
	}
	s.presets = append(s.presets, Preset{Name: e.Name, Description: e.Description, Strategy: rule})
	return nil
}

func (s *Set) addFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the presets file: %w", err)
	}
	text := source.Text(content)
	at := func(offset int64, err error) error {
		return fmt.Errorf("%s:%d: %w", path, 1+strings.Count(text[:offset], "\n"), err)
	}
	var syntax *json.SyntaxError
	if err := json.Unmarshal([]byte(text), new([]json.RawMessage)); errors.As(err, &syntax) {
		return at(syntax.Offset, err)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if first, _ := decoder.Token(); first != json.Delim('[') {
		return at(0, errors.New(`want a list of presets, such as [{"name": "mine", "strategy": {"blend": "fixed"}}]`))
	}
	for decoder.More() {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], ", \t\n"))
		var e entry
		if err = decoder.Decode(&e); err == nil {
			err = s.addEntry(e)
		}
		if err != nil {
			return at(int64(start), err)
		}
	}
	return nil
}
