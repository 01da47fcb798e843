package eval

import (
	"slices"

	"completer/internal/strategy"
)

// Sweep is the teacher-forced results for one kind of task.
type Sweep struct {
	// Tokens counts the targets' tokens.
	Tokens int    `json:"tokens"`
	Model  Scores `json:"model_alone"`
	Grids  []Grid `json:"grids"`
	// ROCs is empty if the model missed every token or none.
	ROCs []ROC `json:"rocs"`
}

// Scores are the thesis's two measures, with their gains over the model alone.
type Scores struct {
	Accuracy  Score `json:"accuracy"`
	NextToken Score `json:"next_token"`
}

// Grid is a family of strategies.
type Grid struct {
	Name      string `json:"name"`
	Topic     string `json:"topic"`
	Parameter string `json:"parameter"`
	// Chosen is the result at the setting that the thesis chose, which ChosenSetting spells.
	Chosen        Scores `json:"chosen"`
	ChosenSetting string `json:"chosen_setting"`
	// Active is the percentage of tokens where that setting acted.
	Active float64 `json:"active"`
	// UpperBound counts a step as right if any point of the grid gets it right.
	UpperBound Scores  `json:"upper_bound"`
	Points     []Point `json:"points"`
}

// Point is one strategy of a grid. Accuracy and NextToken are percentages.
type Point struct {
	Series    string  `json:"series"`
	Value     float64 `json:"value"`
	Accuracy  float64 `json:"accuracy"`
	NextToken float64 `json:"next_token"`
	// Mask is set in the grids of a mask alone.
	Mask *MaskQuality `json:"mask,omitempty"`
}

// MaskQuality treats a mask as retrieval of the true token.
type MaskQuality struct {
	Precision float64 `json:"precision"`
	Recall    float64 `json:"recall"`
	// Size is the mean number of tokens retrieved, where the mask acted.
	Size float64 `json:"size"`
}

// pick selects a tally of a task.
type pick func(*replay) tally

func modelAlone(r *replay) tally { return r.Model }

func (p pick) accuracy(t *trial) (part, whole float64) { return indicator(!p(t.replay).Failed), 1 }

func (p pick) nextToken(t *trial) (part, whole float64) {
	return float64(p(t.replay).Right), float64(len(t.replay.Tokens))
}

func (p pick) scores(trials []trial) Scores {
	return Scores{score(trials, p.accuracy, pick(modelAlone).accuracy), score(trials, p.nextToken, pick(modelAlone).nextToken)}
}

func summarizeSweep(trials []trial, grids []grid) *Sweep {
	var tokens []signals
	for _, t := range trials {
		tokens = append(tokens, t.replay.Tokens...)
	}
	s := &Sweep{Tokens: len(tokens), Model: pick(modelAlone).scores(trials)}
	s.Model.Accuracy.Gain, s.Model.NextToken.Gain = nil, nil
	for i, g := range grids {
		s.Grids = append(s.Grids, summarizeGrid(trials, float64(len(tokens)), i, g))
	}
	if slices.ContainsFunc(tokens, func(token signals) bool { return token.Missed != tokens[0].Missed }) {
		s.ROCs = []ROC{
			roc("top probability", tokens, func(s signals) float64 { return -s.Top }),
			roc("top margin", tokens, func(s signals) float64 { return -s.Margin }),
			roc("context count", tokens, func(s signals) float64 { return float64(s.Count) }),
		}
	}
	return s
}

func summarizeGrid(trials []trial, tokens float64, index int, g grid) Grid {
	bound := pick(func(r *replay) tally { return r.Grids[index].Bound })
	summary := Grid{Name: g.name, Topic: g.topic, Parameter: g.parameter.name, UpperBound: bound.scores(trials)}
	for i, at := range g.points {
		p := pick(func(r *replay) tally { return r.Grids[index].Points[i] })
		sum, whole := p.sum(trials)
		point := Point{Series: at.series, Value: at.value, Accuracy: percent(whole, float64(len(trials))), NextToken: percent(float64(sum.Right), tokens)}
		if at.spec.Blend == "" && at.spec.Activation == strategy.Always {
			hits, retrieved := float64(sum.Hits), float64(sum.Retrieved)
			point.Mask = &MaskQuality{ratio(hits, retrieved), ratio(hits, tokens), ratio(retrieved, float64(sum.Active))}
		}
		if at.chosen {
			summary.Chosen, summary.ChosenSetting, summary.Active = p.scores(trials), g.setting, percent(float64(sum.Active), tokens)
		}
		summary.Points = append(summary.Points, point)
	}
	return summary
}

// sum adds up the tallies, and counts the targets that were right throughout.
func (p pick) sum(trials []trial) (sum tally, whole float64) {
	for i := range trials {
		t := p(trials[i].replay)
		sum.Right, sum.Active, sum.Retrieved, sum.Hits = sum.Right+t.Right, sum.Active+t.Active, sum.Retrieved+t.Retrieved, sum.Hits+t.Hits
		whole += indicator(!t.Failed)
	}
	return sum, whole
}
