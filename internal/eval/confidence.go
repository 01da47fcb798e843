package eval

import (
	"math"
	"regexp"
	"strings"
	"unicode/utf8"

	"completer/internal/completion"
)

// Confidence says how far a setting's confidence can be trusted, and what withholding by it buys.
type Confidence struct {
	// CalibrationError is the mean gap between confidence and exact match, over ten bins of equal width.
	CalibrationError float64     `json:"calibration_error"`
	Bins             []Bin       `json:"bins"`
	Curve            []Threshold `json:"curve"`
}

// Bin is the suggestions within a tenth of the range of confidence.
type Bin struct {
	Suggestions int     `json:"suggestions"`
	Confidence  float64 `json:"confidence"`
	Right       float64 `json:"right"`
}

// Threshold is the effect of one min_confidence, in percent.
type Threshold struct {
	MinConfidence float64 `json:"min_confidence"`
	// Shown is the share of tasks that get a suggestion, and Precision the share of those that are right as far as
	// they go.
	Shown     float64 `json:"shown"`
	Precision float64 `json:"precision"`
	// Saved is the share of the targets' characters that the right suggestions hold.
	Saved float64 `json:"characters_saved"`
}

const confidenceBins = 10

func summarizeConfidence(trials []trial, setting int) *Confidence {
	var sums [confidenceBins]Bin
	for i := range trials {
		confidence := trials[i].outcomes[setting].Suggestion.Confidence
		sum := &sums[min(int(confidence*confidenceBins), confidenceBins-1)]
		sum.Suggestions++
		sum.Confidence += confidence
		sum.Right += exactMatch(trials[i].answer(setting), trials[i].Target)
	}
	c := new(Confidence)
	for _, sum := range sums {
		if n := float64(sum.Suggestions); n > 0 {
			c.Bins = append(c.Bins, Bin{sum.Suggestions, sum.Confidence / n, sum.Right / n})
			c.CalibrationError += math.Abs(sum.Confidence-sum.Right) / float64(len(trials))
		}
	}
	for _, minConfidence := range steps(0, 19, 1, 20) {
		c.Curve = append(c.Curve, applyThreshold(trials, setting, minConfidence))
	}
	return c
}

func applyThreshold(trials []trial, setting int, minConfidence float64) Threshold {
	var shown, right, saved, characters float64
	for i := range trials {
		t := &trials[i]
		characters += float64(utf8.RuneCountInString(t.Target))
		suggestion := t.outcomes[setting].Suggestion
		text := confidentStart(suggestion, minConfidence)
		if text == "" {
			continue
		}
		shown++
		if isRightStart(text, t.Target) {
			right++
			saved += float64(utf8.RuneCountInString(text))
		}
	}
	return Threshold{minConfidence, percent(shown, float64(len(trials))), percent(right, shown), percent(saved, characters)}
}

// confidentStart returns what the service would have answered under minConfidence.
func confidentStart(s completion.Suggestion, minConfidence float64) string {
	text := ""
	for _, start := range s.Starts {
		if start.Confidence >= minConfidence {
			text = s.Text[:start.Bytes]
		}
	}
	return text
}

// isRightStart reports whether the target begins with text, and text does not stop in the middle of one of its words.
func isRightStart(text, target string) bool {
	_, size := utf8.DecodeLastRuneInString(text)
	return strings.HasPrefix(target, text) && !twoWordCharacters.MatchString(target[len(text)-size:])
}

var twoWordCharacters = regexp.MustCompile(`^[\pL\pN_]{2}`)
