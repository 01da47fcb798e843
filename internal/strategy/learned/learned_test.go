package learned

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/kernel"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/ngram"
	"completer/internal/strategy"
	"completer/internal/strategy/learned/network"
)

const (
	shipping = "def ship(parcel):\n    weight = parcel.weigh()\n    zone = lookup_zone(parcel)\n    return "
	tariff   = "tariff(zone, weight)\n"
)

func embeddedMixer(tb testing.TB) *Mixer {
	tb.Helper()
	mixer, err := Embedded()
	if err != nil {
		tb.Fatal(err)
	}
	return mixer
}

func cursorIn(tokenizer model.Tokenizer, files map[string]string) strategy.Cursor {
	var put []ngram.File
	for path, text := range files {
		put = append(put, ngram.File{Path: path, Tokens: tokenizer.Encode(nil, text)})
	}
	return strategy.Cursor{Index: ngram.New(tokenizer.Vocabulary().Pieces).Update(put, nil), Path: "current.py"}
}

// randomProbs returns a distribution in which about the given share of tokens is forbidden.
func randomProbs(random *rand.Rand, size int, forbidden float64) []float32 {
	probs := make([]float32, size)
	for i := range probs {
		if probs[i] = float32(3 * random.NormFloat64()); random.Float64() < forbidden {
			probs[i] = float32(math.Inf(-1))
		}
	}
	probs[random.IntN(size)] = 0
	kernel.Softmax(probs, probs)
	return probs
}

// unsure returns a distribution that slightly prefers wrong to right.
func unsure(size int, wrong, right int32) []float32 {
	probs := slices.Repeat([]float32{0.6 / float32(size-2)}, size)
	probs[wrong], probs[right] = 0.25, 0.15
	return probs
}

func TestSteerKeepsItsContract(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, arch := range modeltest.Architectures {
		tokenizer := modeltest.Tokenizer(t, arch)
		text := strings.Repeat(shipping+tariff+"\n", 3) + strings.Repeat("x, ", 200) + "\n" + shipping
		cursor, tokens := cursorIn(tokenizer, map[string]string{"a.py": text, "empty.py": ""}), tokenizer.Encode(nil, text)
		for range 12 {
			at := random.IntN(len(tokens)) >> (4 * random.IntN(4))
			cursor.Prefix, cursor.Suffix = tokens[:at], tokens[at:][:random.IntN(2)*(len(tokens)-at)]
			used := embeddedMixer(t).Start(cursor)
			for range 8 {
				generated := tokens[random.IntN(len(tokens)-30):][:random.IntN(30)]
				before := randomProbs(random, len(tokenizer.Vocabulary().Pieces), []float64{0, 0.5, 0.99}[random.IntN(3)])
				got, fresh := slices.Clone(before), slices.Clone(before)
				used.Steer(generated, got)
				embeddedMixer(t).Start(cursor).Steer(generated, fresh)
				if !slices.Equal(got, fresh) {
					t.Fatalf("%s: the result depends on earlier calls", arch)
				}
				checkDistribution(t, before, got)
			}
		}
	}
}

func checkDistribution(t *testing.T, before, after []float32) {
	t.Helper()
	if sum := kernel.Sum(after); !(math.Abs(float64(sum)-1) < 1e-3) {
		t.Fatalf("the probabilities sum to %g", sum)
	}
	for token, prob := range after {
		if prob < 0 || before[token] == 0 && prob != 0 {
			t.Fatalf("token %d went from %g to %g", token, before[token], prob)
		}
	}
}

func TestTheProjectCorrectsAnUnsureModel(t *testing.T) {
	for _, arch := range modeltest.Architectures {
		tokenizer := modeltest.Tokenizer(t, arch)
		tokens, size := tokenizer.Encode(nil, shipping+tariff), len(tokenizer.Vocabulary().Pieces)
		at := len(tokenizer.Encode(nil, shipping+"tariff("))
		steered := func(files map[string]string) []float32 {
			cursor, probs := cursorIn(tokenizer, files), unsure(size, tokenizer.Encode(nil, "7")[0], tokens[at])
			cursor.Prefix = tokens[:at]
			embeddedMixer(t).Start(cursor).Steer(nil, probs)
			return probs
		}
		alone := steered(nil)
		if helped := steered(map[string]string{"post.py": shipping + tariff})[tokens[at]]; helped < max(0.7, alone[tokens[at]]+0.1) {
			t.Errorf("%s: the project's token has %g, and without the project %g", arch, helped, alone[tokens[at]])
		}
		if !slices.Equal(steered(map[string]string{"current.py": shipping + tariff}), alone) {
			t.Errorf("%s: the stored copy of the current file changes the result", arch)
		}
	}
}

func TestLineEndsCountAsOne(t *testing.T) {
	pieces := []string{"x", "\n", "\n  ", "\n    ", ","}
	neutral := &Mixer{Weights: make(network.Weights, network.Size())}
	probs := []float32{0, 0.1, 0.3, 0.2, 0.4}
	neutral.Start(strategy.Cursor{Index: ngram.New(pieces), Prefix: []int32{0}}).Steer(nil, probs)
	if math.Abs(float64(probs[2])-0.6) > 1e-3 {
		t.Errorf("got %v, want 0.6 for the likeliest line end", probs)
	}
}

func TestIndentationIsLeftToTheModel(t *testing.T) {
	index := ngram.New([]string{"x", "\n", " ", " y"}).Update([]ngram.File{{Path: "a", Tokens: []int32{0, 1, 2, 2, 3}}}, nil)
	before := []float32{0.1, 0.1, 0.5, 0.3}
	probs := slices.Clone(before)
	embeddedMixer(t).Start(strategy.Cursor{Index: index, Prefix: []int32{0, 1}}).Steer([]int32{2}, probs)
	if !slices.Equal(probs, before) {
		t.Errorf("got %v", probs)
	}
}

func TestEveryFeatureHasItsColumn(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "llama")
	cursor := cursorIn(tokenizer, map[string]string{"a.py": shipping + tariff})
	cursor.Prefix = tokenizer.Encode(nil, shipping+"tariff(")
	belief := Belief{Choices: []Choice{{Token: 100, Prob: 0.5}}, Allows: func(int32) bool { return true }}
	reader := NewReader(lexiconOf(cursor.Index.Vocabulary()), cursor)
	step := reader.Read(nil, &belief)
	if len(step.Votes) == 0 || len(step.Places) != len(step.Votes)*network.PlaceFeatures {
		t.Errorf("%d features for %d places", len(step.Places), len(step.Votes))
	}
	if len(step.Candidates) != len(step.Tokens)*network.CandidateFeatures {
		t.Errorf("%d features for %d candidates", len(step.Candidates), len(step.Tokens))
	}
}

func TestLoadRefusesWhatItCannotUse(t *testing.T) {
	for want, change := range map[string]func(*Mixer){
		"format 0":     func(m *Mixer) { m.Format = 0 },
		"3 weights":    func(m *Mixer) { m.Weights = m.Weights[:3] },
		"not positive": func(m *Mixer) { m.Calibration.Power = 0 },
		"1e+30":        func(m *Mixer) { m.Weights = append(slices.Clone(m.Weights[1:]), 1e30) },
	} {
		mixer, path := *embeddedMixer(t), filepath.Join(t.TempDir(), "mixer.json")
		change(&mixer)
		data, _ := json.Marshal(mixer)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want an error with %q and the path", err, want)
		}
	}
}

func TestChanceRisesFromZeroToOne(t *testing.T) {
	c := embeddedMixer(t).Calibration
	if chances := []float64{c.Chance(0), c.Chance(0.1), c.Chance(0.9), c.Chance(1.000001)}; chances[0] != 0 || chances[3] != 1 || !slices.IsSorted(chances) {
		t.Errorf("got %v", chances)
	}
}
