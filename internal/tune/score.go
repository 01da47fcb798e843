package tune

import (
	"math"

	"completer/internal/kernel"
	"completer/internal/strategy/learned"
	"completer/internal/strategy/learned/network"
)

// Score is how a mixer does on lines of code, given the true tokens before each step.
type Score struct {
	// Right is how many lines have every token right, so that greedy generation would write them.
	Right int `json:"right"`
	// Loss is the mean negative log-probability of a line.
	Loss float64 `json:"loss"`
}

// decision is a step of greedy generation in which all the steps before were right.
type decision struct {
	// before and after are the products of the chosen tokens' probabilities, without this one's and with it.
	before, after float64
	right         bool
}

// score runs the weights over the lines. Only those that are code count in the score.
func score(weights network.Weights, lines []line) (s Score, decisions []decision) {
	var pass network.Pass
	var in network.Input
	for _, l := range lines {
		right, product, loss := !l.lost, 1.0, 0.0
		for _, step := range l.steps {
			step.load(&in)
			probs := pass.Forward(weights, &in)
			if chosen := 1 + kernel.Argmax(probs[1:]); right {
				d := decision{product, product * float64(probs[chosen]), chosen == step.want}
				decisions, right, product = append(decisions, d), d.right, d.after
			}
			loss -= math.Log(max(float64(probs[step.want]), 1e-12))
		}
		if l.code {
			s.Loss += loss
			if right {
				s.Right++
			}
		}
	}
	s.Loss /= float64(max(1, countCode(lines)))
	return s, decisions
}

func countCode(lines []line) (n int) {
	for _, l := range lines {
		if l.code {
			n++
		}
	}
	return n
}

// calibrate returns the calibration under which the decisions are most likely. What generation would write after a
// wrong token is unknown here, and is not needed: as in survival analysis, the chance that a step is right, given
// that those before it were, is the ratio of the calibrated chances after and before it.
func calibrate(decisions []decision) learned.Calibration {
	best := learned.Calibration{Scale: 1, Power: 1}
	most := likelihood(best, decisions)
	for step := 0.16; step > 0.005; {
		from := best
		for _, move := range [][2]float64{{step, 0}, {-step, 0}, {0, step}, {0, -step}} {
			c := learned.Calibration{Scale: from.Scale + move[0], Power: from.Power + move[1]}
			if l := likelihood(c, decisions); l > most && min(c.Scale, c.Power) > 0.25 && max(c.Scale, c.Power) < 4 {
				best, most = c, l
			}
		}
		if best == from {
			step /= 2
		}
	}
	return best
}

func likelihood(c learned.Calibration, decisions []decision) (sum float64) {
	for _, d := range decisions {
		chance := c.Chance(d.after) / max(c.Chance(d.before), 1e-300)
		if !d.right {
			chance = 1 - chance
		}
		sum += math.Log(max(chance, 1e-6))
	}
	return sum
}
