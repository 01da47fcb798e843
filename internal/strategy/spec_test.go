package strategy

import (
	"errors"
	"math"
	"strings"
	"testing"

	"completer/internal/fault"
)

func TestImpossibleSpecsSayWhy(t *testing.T) {
	for want, spec := range map[string]Spec{
		"strategy.blend: with neither a mask nor a blend":                          {},
		`strategy.granularity: "word" is not one of all, identifiers, invocations`: {Granularity: "word", Blend: Fixed},
		`strategy.smoothing: "x" is not one of none, katz`:                         {Smoothing: "x", Blend: Fixed},
		`strategy.mask: "top-k" is not one of`:                                     {Mask: "top-k", K: 3},
		"strategy.order: 9 is not between 1 and 8":                                 {Order: 9, Blend: Fixed},
		"strategy.smoothing: katz backs off to a lower order":                      {Order: 1, Smoothing: Katz, Blend: Fixed},
		"strategy.token_limit: it bounds the other files":                          {Files: CurrentFile, TokenLimit: 5, Blend: Fixed},
		"strategy.token_limit: 2000000 is not between 0 and 1000000":               {TokenLimit: 2e6, Blend: Fixed},
		"strategy.k: -1 is not between":                                            {Mask: NgramTopK, K: -1},
		"strategy.k: mask ngram-top-p does not use it; it belongs to ngram-top-k":  {Mask: NgramTopP, K: 3},
		"strategy.c: 1.5 is not between 0 and 1":                                   {Mask: ModelTies, C: new(1.5)},
		"strategy.weight: NaN is not between":                                      {Blend: Fixed, Weight: new(math.NaN())},
		"strategy.weight: blend dynamic does not use it":                           {Blend: Dynamic, Weight: new(.5)},
		"strategy.gamma: +Inf is not between":                                      {Blend: Dynamic, Gamma: new(math.Inf(1))},
		"strategy.threshold: activation always does not use it":                    {Blend: Fixed, Threshold: new(.5)},
		"strategy.threshold: 2 is not between 0 and 1":                             {Blend: Fixed, Activation: TopMargin, Threshold: new(2.)},
	} {
		var invalid *fault.InvalidError
		if _, err := New(spec); !errors.As(err, &invalid) || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestMissingNumbersAreTheThesiss(t *testing.T) {
	for _, c := range [][2]Spec{
		{{Mask: NgramTopK, Blend: Fixed}, {Order: 3, Mask: NgramTopK, K: 19, Blend: Fixed, Weight: new(.4)}},
		{{Mask: ModelTopP, Blend: Dynamic}, {Mask: ModelTopP, P: new(.9), Blend: Dynamic, Gamma: new(71.)}},
		{{Granularity: Identifiers, Blend: Fixed}, {Granularity: Identifiers, Blend: Fixed, Weight: new(.5)}},
		{{Granularity: Identifiers, Blend: Dynamic}, {Granularity: Identifiers, Blend: Dynamic, Gamma: new(51.)}},
		{{Mask: ModelTies, Activation: TopMargin}, {Mask: ModelTies, C: new(.7), Activation: TopMargin, Threshold: new(.5)}},
	} {
		if got, want := mustRule(t, c[0]), mustRule(t, c[1]); *got != *want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
