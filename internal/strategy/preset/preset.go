// Package preset names strategies: the thesis's settings, the learned mixer, and those of a presets file.
//
// A Set is immutable once loaded, and safe for concurrent use.
package preset

import (
	"cmp"
	"slices"
	"strings"

	"completer/internal/fault"
	"completer/internal/prompt"
	"completer/internal/strategy"
	"completer/internal/strategy/learned"
)

// Preset is a strategy and the prompt that goes with it.
type Preset struct {
	Name, Description string
	// Strategy is nil for the model alone.
	Strategy strategy.Strategy
	Prompt   prompt.Style
	// Backtrack looks beyond the greedy line, at the start of a line, for a likelier one.
	Backtrack bool
	// Calibrate turns the product of a suggestion's probabilities into its confidence. Nil leaves it as it is.
	Calibrate func(confidence float64) float64
}

// Options names the files that add to the built-in presets.
type Options struct {
	// PresetsFile is a JSON file of more presets, and MixerFile holds weights from `completer tune`.
	PresetsFile, MixerFile string
}

// Set is the presets that a server offers.
type Set struct {
	presets []Preset
}

const defaultName = "learned"

// Load returns the built-in presets and those of the options' files.
func Load(o Options) (*Set, error) {
	mixer, err := learned.Load(o.MixerFile)
	if err != nil {
		return nil, err
	}
	s := &Set{presets: []Preset{{Name: "none", Description: "The model alone."}}}
	for _, e := range thesis {
		if err := s.addEntry(e); err != nil {
			return nil, err
		}
	}
	s.presets = append(s.presets, Preset{
		Name:        "retrieval",
		Description: "One round of RepoCoder: similar code in the prompt, and no steering. A baseline that reads the whole project.",
		Prompt:      prompt.RepoCoder,
	}, Preset{
		Name:        defaultName,
		Description: "Similar code in the prompt, and a fitted mixer of the model and the index at each token.",
		Strategy:    mixer,
		Prompt:      prompt.Project,
		Backtrack:   true,
		Calibrate:   mixer.Calibration.Chance,
	})
	if o.PresetsFile != "" {
		if err := s.addFile(o.PresetsFile); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Get returns a preset by name, or the default for an empty one.
func (s *Set) Get(name string) (Preset, error) {
	if i := s.index(cmp.Or(name, defaultName)); i >= 0 {
		return s.presets[i], nil
	}
	var names []string
	for _, p := range s.presets {
		names = append(names, p.Name)
	}
	return Preset{}, fault.Invalid("preset", "%.64q is not one of %s", name, strings.Join(names, ", "))
}

func (s *Set) index(name string) int {
	return slices.IndexFunc(s.presets, func(p Preset) bool { return p.Name == name })
}

// CustomName is the name of every preset that Custom returns.
const CustomName = "custom"

// Custom returns a preset for a strategy that a request spells out.
func (s *Set) Custom(spec strategy.Spec) (Preset, error) {
	rule, err := strategy.New(spec)
	if err != nil {
		return Preset{}, err
	}
	return Preset{Name: CustomName, Strategy: rule}, nil
}

// All returns the presets, the built-in ones first.
func (s *Set) All() []Preset { return slices.Clone(s.presets) }
