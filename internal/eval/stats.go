package eval

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/integrate"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Estimate is a percentage, or a difference in points.
type Estimate struct {
	Value float64 `json:"value"`
	// Margin is half the width of the 95% confidence interval. It is nil if all tasks come from one file.
	Margin *float64 `json:"margin"`
}

func (e Estimate) format(verb string) string {
	if e.Margin == nil {
		return fmt.Sprintf(verb, e.Value)
	}
	return fmt.Sprintf(verb+" ± %.2f", e.Value, *e.Margin)
}

// Score is a measure, and its gain over the baseline on the same tasks.
type Score struct {
	Estimate
	// Gain is nil for the baseline itself.
	Gain *Estimate `json:"gain,omitempty"`
}

// measure gives a task's part of a ratio, such as its right tokens and all its tokens.
type measure func(*trial) (part, whole float64)

// score estimates a measure, and its paired difference from a baseline, which may be nil.
func score(trials []trial, m, baseline measure) Score {
	s := Score{Estimate: estimate(trials, m)}
	if baseline != nil {
		s.Gain = new(estimate(trials, func(t *trial) (float64, float64) {
			part, whole := m(t)
			base, _ := baseline(t)
			return part - base, whole
		}))
	}
	return s
}

// estimate returns the ratio of a measure's sums. Tasks of one file, and above all of one window, succeed and fail
// together, so the unit of sampling is the file: the variance is the cluster-robust one, with Student's t.
func estimate(trials []trial, m measure) Estimate {
	var parts, wholes []float64
	var part, whole float64
	files := map[[2]string]int{}
	for i := range trials {
		file, ok := files[trials[i].file()]
		if !ok {
			file, parts, wholes = len(parts), append(parts, 0), append(wholes, 0)
			files[trials[i].file()] = file
		}
		p, w := m(&trials[i])
		parts[file], wholes[file], part, whole = parts[file]+p, wholes[file]+w, part+p, whole+w
	}
	e, n := Estimate{Value: percent(part, whole)}, float64(len(files))
	if n < 2 || whole == 0 {
		return e
	}
	var squares float64
	for i := range parts {
		residual := parts[i] - wholes[i]*part/whole
		squares += residual * residual
	}
	margin := distuv.StudentsT{Sigma: 1, Nu: n - 1}.Quantile(0.975) * math.Sqrt(squares*n/(n-1)) / whole
	// A sample with no variation proves no certainty: what never happened in n tries may still happen 3 times in n.
	e.Margin = new(100 * min(max(margin, 3/whole), 1))
	return e
}

func (t *trial) file() [2]string { return [2]string{t.Project, t.Path} }

func percent(part, whole float64) float64 { return 100 * ratio(part, whole) }

func ratio(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// editSimilarity is 1 less the Levenshtein distance in characters, as a share of the longer text.
func editSimilarity(x, y string) float64 {
	a, b := []rune(x), []rune(y)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		diagonal := row[0]
		row[0] = i + 1
		for j := range b {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return 1 - ratio(float64(row[len(b)]), float64(max(len(a), len(b))))
}

// ROC says how well a signal picks out the tokens that the model alone misses.
type ROC struct {
	Signal string  `json:"signal"`
	AUC    float64 `json:"auc"`
	// FalsePositives and TruePositives are rates, at up to about a hundred thresholds.
	FalsePositives []float64 `json:"false_positive_rates"`
	TruePositives  []float64 `json:"true_positive_rates"`
}

const rocPoints = 100

// roc needs both missed and predicted tokens. A higher alarm predicts a miss.
func roc(name string, tokens []signals, alarm func(signals) float64) ROC {
	tokens = slices.SortedFunc(slices.Values(tokens), func(a, b signals) int { return cmp.Compare(alarm(a), alarm(b)) })
	alarms, missed := make([]float64, len(tokens)), make([]bool, len(tokens))
	for i, token := range tokens {
		alarms[i], missed[i] = alarm(token), token.Missed
	}
	truePositives, falsePositives, _ := stat.ROC(nil, alarms, missed, nil)
	r := ROC{Signal: name, AUC: integrate.Trapezoidal(falsePositives, truePositives)}
	for i := range truePositives {
		if i%(len(truePositives)/rocPoints+1) == 0 || i == len(truePositives)-1 {
			r.FalsePositives, r.TruePositives = append(r.FalsePositives, falsePositives[i]), append(r.TruePositives, truePositives[i])
		}
	}
	return r
}
