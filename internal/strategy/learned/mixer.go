// Package learned is the default strategy: a small fitted network, the mixer, that rescores the model's and the
// project's best candidates for each token.
//
// At the start of a line a Reader gathers a few thousand tokens: the code before and after the cursor, and the
// project's most similar regions. At each token it finds the places there whose context is like the cursor's, adds
// the index's longest matches, and describes places and candidates by numbers that name no token. So one mixer serves
// every tokenizer. The network adds its correction to the model's log-probability.
//
// Nothing that a step reads grows with the project. A Mixer is immutable and safe for concurrent use.
package learned

import (
	_ "embed" // for the fitted weights
	"encoding/json"
	"fmt"
	"math"
	"os"
	"sync"
	"sync/atomic"

	"completer/internal/ngram"
	"completer/internal/similar"
	"completer/internal/strategy"
	"completer/internal/strategy/learned/network"
)

// Format numbers the meaning of the weights. It rises with every change to the features or the network.
const Format = 1

//go:embed mixer.json
var embedded []byte

// Mixer is a fitted network, as its JSON file has it.
type Mixer struct {
	Format int `json:"format"`
	// Model names the model that it was fitted on.
	Model       string          `json:"model"`
	Calibration Calibration     `json:"calibration"`
	Weights     network.Weights `json:"weights"`
}

// Calibration maps the product p of the chosen tokens' probabilities to exp(-Scale·(-ln p)^Power).
type Calibration struct {
	Scale float64 `json:"scale"`
	Power float64 `json:"power"`
}

// Chance returns the chance that tokens are all right, given the product of their probabilities.
func (c Calibration) Chance(product float64) float64 {
	return math.Exp(-c.Scale * math.Pow(max(0, -math.Log(product)), c.Power))
}

// Embedded returns the mixer that is built in.
var Embedded = sync.OnceValues(func() (*Mixer, error) { return parse(embedded) })

// Load reads a file that `completer tune` wrote. An empty path means the built-in mixer.
func Load(path string) (*Mixer, error) {
	if path == "" {
		return Embedded()
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("mixer: %w", err)
	}
	mixer, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("mixer %s: %w; make a new one with `completer tune`", path, err)
	}
	return mixer, nil
}

func parse(data []byte) (*Mixer, error) {
	// Fitted weights stay below 10. With much larger ones, a pass could overflow.
	const largest = 100
	m := new(Mixer)
	switch err := json.Unmarshal(data, m); {
	case err != nil:
		return nil, err
	case m.Format != Format:
		return nil, fmt.Errorf("it has format %d, and this version reads %d", m.Format, Format)
	case len(m.Weights) != network.Size():
		return nil, fmt.Errorf("it has %d weights, not %d", len(m.Weights), network.Size())
	case m.Calibration.Scale <= 0 || m.Calibration.Power <= 0:
		return nil, fmt.Errorf("its calibration %v is not positive", m.Calibration)
	}
	for _, weight := range m.Weights {
		if weight < -largest || weight > largest {
			return nil, fmt.Errorf("its weight %g is beyond ±%d", weight, largest)
		}
	}
	return m, nil
}

// Start implements strategy.Strategy.
func (m *Mixer) Start(cursor strategy.Cursor) strategy.Hook {
	vocabulary := cursor.Index.Vocabulary()
	return &hook{weights: m.Weights, lexicon: lexiconOf(vocabulary), vocabulary: vocabulary, cursor: cursor}
}

type described struct {
	vocabulary *ngram.Vocabulary
	lexicon    *similar.Lexicon
}

// latest is the lexicon that was last asked for. A server has one vocabulary.
var latest atomic.Pointer[described]

func lexiconOf(vocabulary *ngram.Vocabulary) *similar.Lexicon {
	d := latest.Load()
	if d == nil || d.vocabulary != vocabulary {
		d = &described{vocabulary, similar.NewLexicon(vocabulary.Pieces)}
		latest.Store(d)
	}
	return d.lexicon
}
