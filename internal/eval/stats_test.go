package eval

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"

	"completer/internal/completion"
	"completer/internal/eval/task"
)

func answered(path, target string, suggestions ...completion.Suggestion) trial {
	t := trial{Task: task.Task{Kind: task.WholeLine, Path: path, Target: target}}
	for _, suggestion := range suggestions {
		t.outcomes = append(t.outcomes, outcome{Suggestion: suggestion})
	}
	return t
}

// The second setting helps in a quarter of the files, and there on every task: a true gain of 25 points with fully
// correlated tasks. Intervals that took the tasks for independent would hold it less than half of the time.
func TestIntervalsCoverTheTruthWhenTasksAreCorrelated(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(1, 2)), 0
	const samples = 400
	for range samples {
		var trials []trial
		for file := range 60 {
			second := completion.Suggestion{Text: []string{"right", "a", "b", "c"}[random.IntN(4)]}
			for range 10 {
				trials = append(trials, answered(fmt.Sprint(file), "right", completion.Suggestion{}, second))
			}
		}
		if gain := scoreSetting(trials, 1, exactMatch).Gain; gain.Value-*gain.Margin < 25 && 25 < gain.Value+*gain.Margin {
			covered++
		}
	}
	if covered < samples*91/100 || covered > samples*98/100 {
		t.Errorf("%d of %d intervals hold the true gain, want about 95%%", covered, samples)
	}
}

func TestGainsArePaired(t *testing.T) {
	var trials []trial
	for file := range 100 {
		same := completion.Suggestion{Text: fmt.Sprint(file % 2)}
		trials = append(trials, answered(fmt.Sprint(file), "0", same, same))
	}
	got := scoreSetting(trials, 1, exactMatch)
	if text := fmt.Sprint(got.cells()); text != "[50.00 ± 9.97 +0.00 ± 3.00]" {
		t.Errorf("got %s", text)
	}
}

func TestEditSimilarity(t *testing.T) {
	for pair, want := range map[[2]string]float64{
		{"kitten", "sitting"}: 1 - 3.0/7, {"größe", "grüße"}: 0.8, {"", "ab"}: 0, {"same", "same"}: 1, {"ab", "ba"}: 0,
	} {
		if got := editSimilarity(pair[0], pair[1]); !near(got, want) || !near(editSimilarity(pair[1], pair[0]), want) {
			t.Errorf("%q: got %v, want %v", pair, got, want)
		}
	}
}

func TestAUCIsTheChanceThatAMissRanksHigher(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	tokens := make([]signals, 300)
	for i := range tokens {
		tokens[i].Count = random.IntN(8)
		tokens[i].Missed = random.IntN(10) < tokens[i].Count
	}
	var wins, pairs float64
	for _, miss := range tokens {
		for _, hit := range tokens {
			if miss.Missed && !hit.Missed {
				wins, pairs = wins+indicator(miss.Count > hit.Count)+indicator(miss.Count == hit.Count)/2, pairs+1
			}
		}
	}
	if got := roc("", tokens, func(s signals) float64 { return float64(s.Count) }).AUC; !near(got, wins/pairs) {
		t.Errorf("got %v, want %v", got, wins/pairs)
	}
}

func TestConfidence(t *testing.T) {
	suggest := func(text string, start int, startConfidence, confidence float64) completion.Suggestion {
		starts := []completion.Start{{Bytes: start, Confidence: startConfidence}, {Bytes: len(text), Confidence: confidence}}
		return completion.Suggestion{Text: text, Confidence: confidence, Starts: starts}
	}
	got := summarizeConfidence([]trial{
		answered("a", "x = f(1)", suggest("x = f(1)", 1, 1, 1)),
		answered("a", "y = g(1)", suggest("y = g(2)", 5, 0.8, 0.25)),
		answered("a", "zz = 100", suggest("z = 1", 1, 0.6, 0.25)),
		answered("a", "w = h(1)", suggest("w = h(1)", 1, 0.3, 0.25)),
	}, 0)
	if want := 0.25 / 4; !near(got.CalibrationError, want) {
		t.Errorf("the calibration error is %v, want %v", got.CalibrationError, want)
	}
	want := []Threshold{{0, 100, 50, 50}, {0.5, 75, 100 * (2.0 / 3), 100 * 13.0 / 32}, {0.9, 25, 100, 25}}
	if diff := cmp.Diff(want, []Threshold{got.Curve[0], got.Curve[10], got.Curve[18]}, cmp.Comparer(near)); diff != "" {
		t.Error(diff)
	}
}
