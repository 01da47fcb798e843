package strategy

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"completer/internal/fault"
	"completer/internal/ngram"
)

// Spec spells out a strategy of van Dam's thesis. An empty part is the first of its constants, and a missing number
// is the thesis's.
type Spec struct {
	Granularity Granularity `json:"granularity,omitempty"`
	// Order is the n of the n-gram: one more than the length of its context.
	Order int `json:"order,omitempty"`
	// Files chooses what is counted, and TokenLimit bounds how much of the other files is, the nearest first.
	Files      Files `json:"files,omitempty"`
	TokenLimit int   `json:"token_limit,omitempty"`

	Smoothing Smoothing `json:"smoothing,omitempty"`

	Mask Mask `json:"mask,omitempty"`
	// K belongs to the top-k masks, P to the top-p masks, and C to ModelTies.
	K int      `json:"k,omitempty"`
	P *float64 `json:"p,omitempty"`
	C *float64 `json:"c,omitempty"`

	Blend Blend `json:"blend,omitempty"`
	// Weight belongs to Fixed, and Gamma to Dynamic.
	Weight *float64 `json:"weight,omitempty"`
	Gamma  *float64 `json:"gamma,omitempty"`

	Activation Activation `json:"activation,omitempty"`
	// Threshold belongs to every activation rule but Always.
	Threshold *float64 `json:"threshold,omitempty"`
}

// Granularity is what the n-gram counts, and where it applies.
type Granularity string

// The granularities.
const (
	AllTokens   Granularity = "all"
	Identifiers Granularity = "identifiers"
	Invocations Granularity = "invocations"
)

// Files is a choice of the text that the n-gram counts.
type Files string

// The choices of files.
const (
	AllFiles    Files = "all"     // the other files, and the current one up to the cursor
	OtherFiles  Files = "others"  // the other files only
	SameFolder  Files = "folder"  // as AllFiles, within the current file's folder and MaxTokenLimit
	CurrentFile Files = "current" // the current file up to the cursor only
)

// Smoothing is how the n-gram draws on shorter contexts.
type Smoothing string

// The smoothings.
const (
	NoSmoothing   Smoothing = "none"
	Katz          Smoothing = "katz"
	KneserNey     Smoothing = "kneser-ney"
	StupidBackoff Smoothing = "stupid-backoff"
	WittenBell    Smoothing = "witten-bell"
	SimpleBackoff Smoothing = "simple-backoff"
)

// Mask says which side retrieves the tokens that the other ranks, and how.
type Mask string

// The masks.
const (
	NoMask    Mask = "none"
	NgramTopK Mask = "ngram-top-k" // the n-gram's K most likely tokens
	NgramTopP Mask = "ngram-top-p" // the fewest of the n-gram's tokens that hold P of its mass
	ModelTopK Mask = "model-top-k"
	ModelTopP Mask = "model-top-p"
	ModelTies Mask = "model-ties" // the model's best tokens, while each is above C times the one before
)

// Blend is how the two distributions are weighted.
type Blend string

// The blends.
const (
	NoBlend Blend = "none"    // the side that ranks gets all the weight
	Fixed   Blend = "fixed"   // the n-gram gets Weight
	Dynamic Blend = "dynamic" // the n-gram gets h/(Gamma+h), where h is the context's count
)

// Activation is a rule for when to steer at all.
type Activation string

// The activation rules.
const (
	Always         Activation = "always"
	TopProbability Activation = "top-probability" // the model's top probability is under Threshold
	TopMargin      Activation = "top-margin"      // the model's top two differ by under Threshold
	ContextCount   Activation = "context-count"   // the context's count is over Threshold
)

// The limits of a Spec.
const (
	MaxOrder = ngram.MaxContext + 1
	// MaxTokenLimit bounds the index that a request may have built for its choice of files.
	MaxTokenLimit = 1_000_000
)

// Rule is a valid Spec, with every part filled in. It is immutable.
type Rule struct {
	source     source
	mask       mask
	blend      blend
	activation activation
}

// New checks a spec. Its error is a fault.InvalidError that names the part and the reason.
func New(spec Spec) (*Rule, error) {
	source, sourceErr := spec.source()
	mask, maskErr := spec.mask()
	blend, blendErr := spec.blend()
	activation, activationErr := spec.activation()
	if err := cmp.Or(sourceErr, maskErr, blendErr, activationErr); err != nil {
		return nil, err
	}
	if mask.kind == NoMask && blend.kind == NoBlend {
		return nil, invalid("blend", "with neither a mask nor a blend, the n-gram has no effect; choose one, or the preset none")
	}
	return &Rule{source, mask, blend, activation}, nil
}

func (s Spec) source() (source, error) {
	granularity, granularityErr := choose("granularity", s.Granularity, AllTokens, Identifiers, Invocations)
	files, filesErr := choose("files", s.Files, AllFiles, OtherFiles, SameFolder, CurrentFile)
	smoothing, smoothingErr := choose("smoothing", s.Smoothing,
		NoSmoothing, Katz, KneserNey, StupidBackoff, WittenBell, SimpleBackoff)
	order := cmp.Or(s.Order, 3)
	err := cmp.Or(granularityErr, filesErr, smoothingErr,
		within("order", float64(order), 1, MaxOrder), within("token_limit", float64(s.TokenLimit), 0, MaxTokenLimit))
	switch {
	case err != nil:
	case order == 1 && smoothing != NoSmoothing:
		err = invalid("smoothing", "%s backs off to a lower order, and order 1 has none", smoothing)
	case files == CurrentFile && s.TokenLimit > 0:
		err = invalid("token_limit", "it bounds the other files, and files is %s", files)
	}
	return source{query{corpus{units[granularity], files, s.TokenLimit}, order}, smoothing}, err
}

var units = map[Granularity]ngram.Unit{AllTokens: ngram.AllTokens, Identifiers: ngram.Identifiers, Invocations: ngram.Invocations}

func (s Spec) mask() (mask, error) {
	kind, err := choose("mask", s.Mask, NoMask, NgramTopK, NgramTopP, ModelTopK, ModelTopP, ModelTies)
	var k *float64
	if s.K != 0 {
		k = new(float64(s.K))
	}
	topK, kErr := parameter{"k", k, 19, 1, math.MaxInt32}.of("mask", kind, NgramTopK, ModelTopK)
	topP, pErr := parameter{"p", s.P, 0.9, 0, 1}.of("mask", kind, NgramTopP, ModelTopP)
	ties, cErr := parameter{"c", s.C, 0.7, 0, 1}.of("mask", kind, ModelTies)
	return mask{kind, max(topK, topP, ties)}, cmp.Or(err, kErr, pErr, cErr)
}

func (s Spec) blend() (blend, error) {
	kind, err := choose("blend", s.Blend, NoBlend, Fixed, Dynamic)
	weight, gamma := 0.5, 51.0
	if cmp.Or(s.Granularity, AllTokens) == AllTokens {
		weight, gamma = 0.4, 71
	}
	weight, weightErr := parameter{"weight", s.Weight, weight, 0, 1}.of("blend", kind, Fixed)
	gamma, gammaErr := parameter{"gamma", s.Gamma, gamma, 0, math.MaxInt32}.of("blend", kind, Dynamic)
	return blend{kind, max(weight, gamma)}, cmp.Or(err, weightErr, gammaErr)
}

func (s Spec) activation() (activation, error) {
	kind, err := choose("activation", s.Activation, Always, TopProbability, TopMargin, ContextCount)
	p := parameter{"threshold", s.Threshold, 0.5, 0, 1}
	if kind == ContextCount {
		p.standard, p.most = 0, math.MaxInt32
	}
	threshold, thresholdErr := p.of("activation", kind, TopProbability, TopMargin, ContextCount)
	return activation{kind, threshold}, cmp.Or(err, thresholdErr)
}

// choose returns value if it is one of the choices, and the first of them if it is empty.
func choose[T ~string](field string, value T, choices ...T) (T, error) {
	if value = cmp.Or(value, choices[0]); !slices.Contains(choices, value) {
		return value, invalid(field, "%.40q is not one of %s", string(value), list(choices))
	}
	return value, nil
}

// parameter is a number that some choices of a part take.
type parameter struct {
	field                 string
	given                 *float64
	standard, least, most float64
}

// of returns the parameter's value if the part's choice is among its users, and otherwise zero.
func (p parameter) of(part string, choice any, users ...any) (float64, error) {
	switch used := slices.Contains(users, choice); {
	case used && p.given == nil:
		return p.standard, nil
	case used:
		return *p.given, within(p.field, *p.given, p.least, p.most)
	case p.given != nil:
		return 0, invalid(p.field, "%s %s does not use it; it belongs to %s", part, choice, list(users))
	}
	return 0, nil
}

func within(field string, value, least, most float64) error {
	if least <= value && value <= most {
		return nil
	}
	return invalid(field, "%.10g is not between %.10g and %.10g", value, least, most)
}

func list[T any](items []T) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(items), "[]"), " ", ", ")
}

func invalid(field, format string, args ...any) error {
	return fault.Invalid("strategy."+field, format, args...)
}
