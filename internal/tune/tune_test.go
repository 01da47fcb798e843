package tune

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"completer/internal/completion"
	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/strategy/learned"
)

// options has a random model, and a project whose files say the same in different orders.
func options(t *testing.T, files int) Options {
	lines := []string{"total = add(total, price)", "log.info(order)", "queue.put(item, block)", "self.count += step"}
	var project []task.File
	for i := range files {
		text := fmt.Sprintf("def handle%d():\n", i)
		for j := range 12 {
			text += "    " + lines[(i+j)%len(lines)] + "\n"
		}
		project = append(project, task.File{Path: fmt.Sprintf("f%d.py", i), Text: text})
	}
	return Options{
		Model: modeltest.Tiny(t, "llama"), PromptTokens: 64, Projects: []*task.Project{task.NewProject("shop", project)},
		Lines: 1000, Epochs: 12, Progress: io.Discard,
	}
}

func TestRunLearnsToCopyAndRefusesToGetWorse(t *testing.T) {
	o := options(t, 12)
	var err error
	if o.Cache, err = cache.Open(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	mixer, report, err := Run(t.Context(), o)
	if err != nil || report.Model.Right != 0 || report.After.Right < report.HeldOutLines/2 {
		t.Fatalf("%+v, %v", report, err)
	}
	if again, _, err := Run(t.Context(), o); err != nil || !reflect.DeepEqual(again, mixer) || o.Cache.Reused() != 12 {
		t.Errorf("a run that reused %d of 12 windows gives another mixer, or fails: %v", o.Cache.Reused(), err)
	}
	changed := options(t, 13)
	changed.Cache = o.Cache
	if _, _, err := gather(t.Context(), changed); err != nil || o.Cache.Reused() != 12 {
		t.Errorf("outputs were reused after the project changed, or: %v", err)
	}
	o.Start, o.Epochs = mixer, 0
	if same, report, err := Run(t.Context(), o); !errors.Is(err, ErrWorse) || same != nil || report.Before != report.After {
		t.Errorf("a mixer that is no better must be refused: %+v, %v", report, err)
	}
}

func TestWorseMeansFewerLinesOrMoreLoss(t *testing.T) {
	for after, want := range map[Score]bool{{Right: 5, Loss: 1}: true, {Right: 4, Loss: 1}: false, {Right: 9, Loss: 2.5}: false} {
		if got := (Report{Model: Score{Right: 5, Loss: 3}, Before: Score{Right: 3, Loss: 2}, After: after}).improves(); got != want {
			t.Errorf("%+v: got %v", after, got)
		}
	}
}

func TestTooLittleCodeIsRefusedBeforeTheModelRuns(t *testing.T) {
	for files, want := range map[int]string{1: "are from f0.py", 2: "too few"} {
		o := options(t, files)
		o.Model = &model.Model{Tokenizer: o.Model.Tokenizer}
		if _, _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%d files: got %v, want %q", files, err, want)
		}
	}
}

func TestAWindowBeyondTheServicesReachIsNotRun(t *testing.T) {
	deep := &window{tasks: []task.Task{{Prefix: strings.Repeat("\n", completion.CutPrefixBytes), Target: "total = 1"}}}
	withoutService := &recorder{Options: options(t, 0)}
	if r, err := withoutService.get(t.Context(), deep); err != nil || linesOf(nil, deep, r) != nil {
		t.Errorf("got %+v, %v, want no lines", r, err)
	}
}

func TestCalibrateRecoversTheTruthFromLinesThatStopAtTheirFirstError(t *testing.T) {
	truth, random := learned.Calibration{Scale: 1.4, Power: 0.8}, rand.New(rand.NewPCG(1, 2))
	var decisions []decision
	for range 4000 {
		product, luck := 1.0, random.Float64()
		for step := 0; step < 6 && truth.Chance(product) > luck; step++ {
			after := product * (1 - 0.6*math.Pow(random.Float64(), 3))
			decisions, product = append(decisions, decision{product, after, truth.Chance(after) > luck}), after
		}
	}
	if got := calibrate(decisions); math.Abs(got.Scale-truth.Scale) > 0.08 || math.Abs(got.Power-truth.Power) > 0.05 {
		t.Errorf("got %+v, want %+v", got, truth)
	}
}
