package strategy

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"completer/internal/kernel"
	"completer/internal/ngram"
)

func asDistribution(probs []float32) distribution {
	d := distribution{}
	for token, p := range probs {
		if p != 0 {
			d[int32(token)] = float64(p)
		}
	}
	return d
}

func asProbs(d distribution) []float32 {
	probs := make([]float32, len(testPieces))
	for token, p := range d {
		probs[token] = float32(p)
	}
	return probs
}

func mustRule(t *testing.T, spec Spec) *Rule {
	rule, err := New(spec)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func steer(rule *Rule, cursor Cursor, generated []int32, probs []float32) []float32 {
	probs = slices.Clone(probs)
	rule.Start(cursor).Steer(generated, probs)
	return probs
}

// In the project, the identifier a goes on with b twice and c once, and ends once.
func TestWorkedMasksAndBlends(t *testing.T) {
	const a, b, open, c, d = 0, 1, 2, 4, 5
	cursor := cursorIn(spell("("), spell("a|b|,|a|b|,|a|c|,|a"))
	model := distribution{b: .1, c: .2, d: .5, open: .2}
	for name, test := range map[string]struct {
		spec Spec
		want distribution
	}{
		// The mask leaves the model 0.2, 0.4 and 0.4, which get half the weight and End's eighth.
		"tic":     {Spec{Mask: NgramTopK, Blend: Fixed}, distribution{b: .375, c: .375, open: .25}},
		"fixed":   {Spec{Blend: Fixed}, distribution{b: .3125, c: .25, d: .3125, open: .125}},
		"dynamic": {Spec{Blend: Dynamic, Gamma: new(12.)}, distribution{b: .20625, c: .225, d: .40625, open: .1625}},

		"End ranks last among equals": {Spec{Mask: NgramTopK, K: 2}, distribution{b: 1. / 3, c: 2. / 3}},
		"top-p stops on reaching p":   {Spec{Mask: NgramTopP, P: new(.5)}, distribution{b: 1}},
		"the n-gram ranks":            {Spec{Mask: ModelTopP, P: new(.9)}, distribution{c: .5 + 1./9, d: 2.5 / 9, open: 1. / 9}},
		"nothing left to rank":        {Spec{Mask: ModelTies}, model},

		"unsure":      {Spec{Mask: NgramTopK, K: 1, Activation: TopProbability, Threshold: new(.6)}, distribution{b: 1}},
		"sure":        {Spec{Mask: NgramTopK, K: 1, Activation: TopProbability}, model},
		"close":       {Spec{Mask: NgramTopK, K: 1, Activation: TopMargin, Threshold: new(.4)}, distribution{b: 1}},
		"not close":   {Spec{Mask: NgramTopK, K: 1, Activation: TopMargin, Threshold: new(.2)}, model},
		"often seen":  {Spec{Mask: NgramTopK, K: 1, Activation: ContextCount, Threshold: new(3.)}, distribution{b: 1}},
		"seldom seen": {Spec{Mask: NgramTopK, K: 1, Activation: ContextCount, Threshold: new(4.)}, model},
	} {
		test.spec.Granularity = Identifiers
		rule := mustRule(t, test.spec)
		if got := asDistribution(steer(rule, cursor, []int32{a}, asProbs(model))); !near(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
		if got := asDistribution(steer(rule, cursor, nil, asProbs(model))); !near(got, model) {
			t.Errorf("%s outside an identifier: got %v", name, got)
		}
	}
}

func TestChoiceOfFiles(t *testing.T) {
	cursor := Cursor{Path: "p/here", Prefix: spell("a|b|a"), Index: emptyIndex.Update([]ngram.File{
		{Path: "p/here", Tokens: spell("a|.")}, {Path: "p/near", Tokens: spell("a|c|a|(")}, {Path: "far", Tokens: spell("a|d")},
	}, nil)}
	uniform := slices.Repeat([]float32{1 / float32(len(testPieces))}, len(testPieces))
	for _, c := range []struct {
		files Files
		limit int
		want  string
	}{
		{AllFiles, 0, "b|(|c|d"}, {OtherFiles, 0, "(|c|d"}, {SameFolder, 0, "b|(|c"}, {CurrentFile, 0, "b"},
		{AllFiles, 2, "b|c"}, {OtherFiles, 5, "(|c"},
	} {
		var got []int32
		for token, p := range steer(mustRule(t, Spec{Order: 2, Files: c.files, TokenLimit: c.limit, Mask: NgramTopK}), cursor, nil, uniform) {
			if p > 0 {
				got = append(got, int32(token))
			}
		}
		if !slices.Equal(got, spell(c.want)) {
			t.Errorf("files %s, limit %d: got %v, want %s", c.files, c.limit, got, c.want)
		}
	}
}

// One probe takes many rules over many steps, so anything wrongly shared between them shows.
func TestRandomRulesAgainstNaive(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	active := 0
	for range 25 {
		cursor := cursorIn(randomText(random, 200), randomText(random, 2000), randomText(random, 20))
		probe := NewProbe(cursor)
		for range 8 {
			generated, model := randomText(random, 3), randomModel(random)
			probe.At(generated, model)
			for range 30 {
				spec, rule := randomRule(random)
				outcome, steered := probe.Outcome(rule), steer(rule, cursor, generated, model)
				problem := checkOutcome(outcome, model, steered)
				if want := naiveOutcome(cursor, rule, generated, model); problem == "" && !near(asDistribution(steered), want) {
					problem = fmt.Sprint("want ", want)
				}
				if text, _ := json.Marshal(spec); problem != "" {
					t.Fatalf("%s: got %v: %s", text, asDistribution(steered), problem)
				}
				if outcome.Active {
					active++
				}
			}
		}
	}
	if active < 2000 {
		t.Errorf("only %d outcomes were active", active)
	}
}

func naiveOutcome(cursor Cursor, rule *Rule, generated []int32, model []float32) distribution {
	p := NewProbe(cursor)
	p.At(generated, model)
	count, enders := p.Signals(rule).Count, p.counter(rule.source.corpus).Enders()
	counted, _, _ := smoothed(cursor, rule.source, generated)
	return naiveMix(rule, asDistribution(model), counted, count, func(token int32) bool {
		return int(token) < len(enders) && enders[token] == 1
	})
}

func checkOutcome(outcome Outcome, model, steered []float32) (problem string) {
	if sum := asDistribution(steered).sum(); !(math.Abs(sum-1) < 1e-4) {
		return "it does not sum to 1"
	}
	if best := steered[kernel.Argmax(steered)]; steered[outcome.Best()] < best*(1-1e-6) {
		return "Best is not the most likely"
	}
	for token, p := range steered {
		switch {
		case p < 0 || model[token] == 0 && p != 0:
			return "a probability is negative, or a forbidden token is allowed"
		case math.Abs(float64(outcome.Prob(int32(token))-p)) > 1e-6:
			return "Prob differs from the hook"
		case outcome.Retrieved() > 0 && p > 0 && !outcome.Retrieves(int32(token)):
			return "a token got past the mask"
		}
	}
	return ""
}

func TestWhatAMaskRetrieves(t *testing.T) {
	p := NewProbe(cursorIn(spell("a"), spell("a|b|,|a|b|,|a|c|,|a")))
	p.At(nil, asProbs(distribution{1: .125, 4: .25, 5: .5, 2: .125}))
	rule := mustRule(t, Spec{Granularity: Identifiers, Mask: NgramTopK})
	o := p.Outcome(rule)
	if o.Retrieved() != 3 || !o.Retrieves(1) || !o.Retrieves(2) || o.Retrieves(5) || o.Best() != 4 {
		t.Errorf("retrieved %d, best %d", o.Retrieved(), o.Best())
	}
	if got, want := p.Signals(rule), (Signals{Top: .5, Margin: .25, Count: 4, Inside: true}); got != want {
		t.Errorf("signals %+v, want %+v", got, want)
	}
}
