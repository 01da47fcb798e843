package lens

import (
	"encoding/json"
	"math"
)

// Results is a whole study, as results.json holds it. Lists by layer start with the first layer.
type Results struct {
	Model  string `json:"model"`
	Lens   string `json:"lens"`
	Layers int    `json:"layers"`
	Heads  int    `json:"heads"`
	Window int    `json:"window_tokens"`
	// Fit is nil for the logit lens.
	Fit        *Fit       `json:"fit"`
	Divergence Divergence `json:"held_out_kl"`
	// All pools the languages.
	All       Summary    `json:"all"`
	Languages []Language `json:"languages"`
}

// Fit says what the tuned lens was fitted on.
type Fit struct {
	Files  []string `json:"files"`
	Tokens int      `json:"tokens"`
}

// Divergence is the mean KL divergence in nats from the final distribution to each lens's, by layer, over the whole
// vocabulary, on tokens spread evenly over the measured sample. At the last layer a lens is the model, and it is zero.
type Divergence struct {
	Tokens int       `json:"tokens"`
	Logit  []float64 `json:"logit"`
	Tuned  []float64 `json:"tuned,omitempty"`
}

// Language is the results for one language.
type Language struct {
	Summary
	// Paths lists the files that were sampled.
	Paths []string `json:"paths"`
	// ByToken has the tokens of common structures, the most frequent first.
	ByToken []TokenDepths `json:"by_token"`
	// Print follows print statements position by position.
	Print []NamedDepths `json:"print_statements"`

	shown *file
}

// Summary is the results for a random sample of some files.
type Summary struct {
	Name     string        `json:"name"`
	Files    int           `json:"files"`
	Tokens   int           `json:"tokens"`
	Common   Side          `json:"common"`
	Uncommon Side          `json:"uncommon"`
	Groups   []NamedDepths `json:"groups"`
	// Structures sets common structures against uncommon ones, and ForeignNames sets names declared in other files
	// against other names.
	Structures   Contrast `json:"common_minus_uncommon"`
	ForeignNames Contrast `json:"foreign_minus_other_names"`
	// NullGap is the share of null heads for common structures, less that for uncommon ones.
	NullGap     Estimate    `json:"null_share_common_minus_uncommon"`
	Correlation Correlation `json:"correlation"`
}

// Side is the results for common structures, or for uncommon ones.
type Side struct {
	Depths
	// Accuracy is the share of tokens that the last layer has on top.
	Accuracy Number `json:"accuracy"`
	// NullShare is the share of all heads that are null. NullHeads and NullDeviation are, by layer, the mean and the
	// standard deviation of their number at a position.
	NullShare     Number   `json:"null_share"`
	NullHeads     []Number `json:"null_heads_by_layer"`
	NullDeviation []Number `json:"null_heads_sd_by_layer"`
}

// Depths describes the depth of the first correct completion for some tokens.
type Depths struct {
	Tokens int `json:"tokens"`
	// Never counts the tokens that no layer has on top. They are left out of Mean and Deviation.
	Never     int    `json:"never"`
	Mean      Number `json:"mean_depth"`
	Deviation Number `json:"sd_depth"`
	ByLayer   []int  `json:"first_correct_by_layer"`
}

// NamedDepths is the depths of a group, or of a position in print statements.
type NamedDepths struct {
	Name string `json:"name"`
	Depths
}

// TokenDepths is the depths of one of the model's tokens within one structure.
type TokenDepths struct {
	Token     string `json:"token"`
	Structure string `json:"structure"`
	Group     string `json:"group"`
	Depths
}

// Contrast is the differences between two sets of tokens.
type Contrast struct {
	Depth Estimate `json:"mean_depth"`
	Never Estimate `json:"never_share"`
}

// Correlation holds Pearson's correlations between depth and null attention.
type Correlation struct {
	// Common and Uncommon are over the tokens that have a depth: that depth against the null heads in all layers.
	Common   Estimate `json:"common_tokens"`
	Uncommon Estimate `json:"uncommon_tokens"`
	// Layers is over the layers: the common tokens that are first correct there, against their null heads there.
	Layers Estimate `json:"layers"`
}

// Estimate is a value with its 95% interval, from resampling the files.
type Estimate struct {
	Value Number `json:"value"`
	Low   Number `json:"low"`
	High  Number `json:"high"`
}

// Number is a statistic, which is NaN where there is too little to compute it from.
type Number float64

// Defined reports whether there is a value.
func (n Number) Defined() bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }

// MarshalJSON writes null where there is no value.
func (n Number) MarshalJSON() ([]byte, error) {
	if !n.Defined() {
		return []byte("null"), nil
	}
	return json.Marshal(float64(n))
}
