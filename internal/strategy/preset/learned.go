package preset

import (
	"completer/internal/prompt"
	"completer/internal/strategy/learned"
)

// addLearned adds the default preset, with the mixer of a file or else the built-in one, and its baseline.
func (s *Set) addLearned(mixerFile string) error {
	mixer, err := learned.Load(mixerFile)
	if err != nil {
		return err
	}
	s.defaultName = "learned"
	s.presets = append(s.presets, Preset{
		Name:        "retrieval",
		Description: "One round of RepoCoder: similar code in the prompt, and no steering. A baseline that reads the whole project.",
		Prompt:      prompt.RepoCoder,
	}, Preset{
		Name:        s.defaultName,
		Description: "Similar code in the prompt, and a fitted mixer of the model and the index at each token.",
		Strategy:    mixer,
		Prompt:      prompt.Project,
		Backtrack:   true,
		Calibrate:   mixer.Calibration.Chance,
	})
	return nil
}
