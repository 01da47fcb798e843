package lens

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"completer/internal/lens/structure"
)

func TestSummaryOfKnownTokens(t *testing.T) {
	file := newTally(3)
	file.observe(structure.Control, 1, true, []int{0, 0, 4})
	file.observe(structure.Control, 3, true, []int{0, 2, 4})
	file.observe(structure.Classes, never, false, []int{0, 1, 1})
	file.observe(structure.ForeignNames, never, false, []int{0, 0, 0})
	file.observe(structure.OtherNames, 3, false, []int{0, 0, 0})
	s := summarize("", []*tally{file}, 4)

	want := Side{
		Depths:   Depths{Tokens: 3, Never: 1, Mean: 2, Deviation: 1, ByLayer: []int{1, 0, 1}},
		Accuracy: 2.0 / 3, NullShare: 1.0 / 3,
		NullHeads: []Number{0, 1, 3}, NullDeviation: []Number{0, Number(math.Sqrt(2.0 / 3)), math.Sqrt2},
	}
	near := cmp.Options{cmp.Transformer("", func(n Number) float64 { return float64(n) }), cmpopts.EquateApprox(0, 1e-9), cmpopts.EquateNaNs()}
	if diff := cmp.Diff(want, s.Common, near); diff != "" {
		t.Errorf("common (-want +got):\n%s", diff)
	}
	nan := Number(math.NaN())
	got := []Number{
		s.Structures.Depth.Value, s.Structures.Depth.Low, s.Structures.Never.Value, s.ForeignNames.Depth.Value, s.ForeignNames.Never.Value,
		s.NullGap.Value, s.Correlation.Common.Value, s.Correlation.Uncommon.Value, s.Correlation.Layers.Value,
	}
	if diff := cmp.Diff([]Number{-1, nan, -1.0 / 6, nan, 1, 1.0 / 3, 1, nan, Number(1 / math.Sqrt(28))}, got, near); diff != "" {
		t.Errorf("estimates (-want +got):\n%s", diff)
	}
	if content, err := json.Marshal(s); err != nil || !strings.Contains(string(content), `"low":null`) {
		t.Errorf("got %s, %v; want null for what is undefined", content, err)
	}
}

// Within a file every token here has the same depth, so an interval from resampling tokens would be far too narrow.
func TestIntervalsCoverTheTruthWhenFilesDiffer(t *testing.T) {
	const studies, layers = 60, 5
	random := rand.New(rand.NewPCG(8, 8))
	covered := 0
	for range studies {
		files := make([]*tally, 25)
		for i := range files {
			files[i] = newTally(layers)
			files[i].common.depths[1+random.IntN(layers)] = 500
		}
		e := newBootstrap(files).estimate(func(t *tally) float64 { return t.common.depths.mean() })
		if e.Low <= 3 && 3 <= e.High {
			covered++
		}
		if width := e.High - e.Low; !(width < 1.6) {
			t.Errorf("the interval is %.2f wide, want about 1.1", width)
		}
	}
	if covered < 0.85*studies {
		t.Errorf("%d of %d intervals hold the true mean", covered, studies)
	}
}

func TestPrintPositions(t *testing.T) {
	pieces := []string{"print", `("`, "a", "b", `")`, "\n", "pr", "int", "()", "\n"}
	f := &file{text: strings.Join(pieces, ""), offsets: []int{0}, depths: []depth{unmeasured, 1, 2, never, 3, 1, 4, 1, 3, 1}}
	for i, piece := range pieces {
		f.offsets = append(f.offsets, f.offsets[i]+len(piece))
	}
	f.layout = structure.LanguageOf("a.py").Scan(f.text)
	got := map[string][]int{}
	for _, position := range printDepths([]*file{f}, 4) {
		if position.Tokens > 0 {
			got[position.Name] = append([]int{position.Never}, position.ByLayer...)
		}
	}
	want := map[string][]int{
		"name": {0, 0, 0, 0, 1}, "open": {0, 1, 0, 1, 0}, "t1": {0, 0, 1, 0, 0}, "t2": {1, 0, 0, 0, 0}, "close": {0, 0, 0, 1, 0},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("never, then by layer (-want +got):\n%s", diff)
	}
}
