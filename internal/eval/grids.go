package eval

import (
	"fmt"

	"completer/internal/eval/task"
	"completer/internal/strategy"
)

// grid is a family of strategies over which one upper bound is taken.
type grid struct {
	// name labels the grid in tables. Grids with the same topic share a chart.
	name, topic string
	parameter   parameter
	// setting spells the thesis's choice.
	setting string
	points  []point
}

// point is one strategy of a grid.
type point struct {
	// series tells apart the lines of a grid that has a second parameter.
	series string
	value  float64
	// chosen marks the thesis's setting.
	chosen bool
	spec   strategy.Spec
	rule   *strategy.Rule
}

// parameter is a number of a strategy, the values to try, and the thesis's choice among them.
type parameter struct {
	name   string
	values []float64
	chosen float64
	set    func(*strategy.Spec, float64)
}

func (p parameter) spell(value float64) string { return fmt.Sprintf("%s = %g", p.name, value) }

// steps returns first/scale, (first+step)/scale and so on, to last/scale. Dividing keeps tenths exact.
func steps(first, last, step, scale int) []float64 {
	var values []float64
	for i := first; i <= last; i += step {
		values = append(values, float64(i)/float64(scale))
	}
	return values
}

var (
	tenths = steps(0, 10, 1, 10)

	topK        = parameter{"k", steps(1, 30, 1, 1), 19, func(s *strategy.Spec, v float64) { s.K = int(v) }}
	topP        = parameter{"p", tenths, 0.9, func(s *strategy.Spec, v float64) { s.P = &v }}
	tieRatio    = parameter{"c", tenths, 0.7, func(s *strategy.Spec, v float64) { s.C = &v }}
	probability = parameter{"t", tenths, 0.5, setThreshold}
	count       = parameter{"t", []float64{0, 1, 2, 4, 8, 16}, 0, setThreshold}
)

func setThreshold(s *strategy.Spec, v float64) { s.Threshold = &v }

func weight(chosen float64) parameter {
	return parameter{"w", tenths, chosen, func(s *strategy.Spec, v float64) { s.Blend, s.Weight = strategy.Fixed, &v }}
}

func gamma(chosen float64) parameter {
	return parameter{"γ", steps(1, 101, 10, 1), chosen, func(s *strategy.Spec, v float64) { s.Blend, s.Gamma = strategy.Dynamic, &v }}
}

// over varies one parameter of a strategy.
func over(p parameter, name string, base strategy.Spec) grid {
	g := grid{name: name, topic: name, parameter: p, setting: p.spell(p.chosen)}
	for _, value := range p.values {
		spec := base
		p.set(&spec, value)
		g.points = append(g.points, point{series: name, value: value, chosen: value == p.chosen, spec: spec})
	}
	return g
}

// times varies a second parameter.
func (g grid) times(p parameter) grid {
	first := g.points
	g.points, g.setting = nil, g.setting+", "+p.spell(p.chosen)
	for _, value := range p.values {
		for _, at := range first {
			p.set(&at.spec, value)
			at.series, at.chosen = p.spell(value), at.chosen && value == p.chosen
			g.points = append(g.points, at)
		}
	}
	return g
}

// grids returns the thesis's experiments on a kind of task, or nil if it has none.
func grids(kind task.Kind) []grid {
	switch kind {
	case task.Line:
		return append(smoothingGrids("Fixed weight", weight(0.4)), smoothingGrids("Dynamic weight", gamma(71))...)
	case task.Identifier:
		return append(blendGrids(strategy.Spec{Granularity: strategy.Identifiers}), maskGrids()...)
	case task.Invocation:
		return blendGrids(strategy.Spec{Granularity: strategy.Invocations})
	}
	return nil
}

// smoothingGrids are those of tables 5.1 to 5.3.
func smoothingGrids(topic string, p parameter) []grid {
	var all []grid
	for _, smoothing := range []strategy.Smoothing{
		strategy.NoSmoothing, strategy.Katz, strategy.KneserNey, strategy.StupidBackoff, strategy.WittenBell, strategy.SimpleBackoff,
	} {
		g := over(p, string(smoothing), strategy.Spec{Smoothing: smoothing})
		g.name, g.topic = fmt.Sprintf("%s, smoothing %s", topic, smoothing), topic
		all = append(all, g)
	}
	return all
}

// blendGrids are those of tables 6.1 and 6.2.
func blendGrids(base strategy.Spec) []grid {
	return []grid{over(weight(0.5), "Fixed weight", base), over(gamma(51), "Dynamic weight", base)}
}

// maskGrids are those of tables 6.3 to 6.6.
func maskGrids() []grid {
	masked := func(mask strategy.Mask, activation strategy.Activation) strategy.Spec {
		return strategy.Spec{Granularity: strategy.Identifiers, Mask: mask, Activation: activation}
	}
	return []grid{
		over(topK, "N-gram top-k", masked(strategy.NgramTopK, strategy.Always)),
		over(topP, "N-gram top-p", masked(strategy.NgramTopP, strategy.Always)),
		over(topK, "Model top-k", masked(strategy.ModelTopK, strategy.Always)),
		over(topP, "Model top-p", masked(strategy.ModelTopP, strategy.Always)),
		over(tieRatio, "Model ties", masked(strategy.ModelTies, strategy.Always)),
		over(topK, "N-gram top-k, fixed weight", masked(strategy.NgramTopK, strategy.Always)).times(weight(0.5)),
		over(topP, "N-gram top-p, fixed weight", masked(strategy.NgramTopP, strategy.Always)).times(weight(0.5)),
		over(topK, "N-gram top-k if top probability < t", masked(strategy.NgramTopK, strategy.TopProbability)).times(probability),
		over(topK, "N-gram top-k if top margin < t", masked(strategy.NgramTopK, strategy.TopMargin)).times(probability),
		over(topK, "N-gram top-k if context count > t", masked(strategy.NgramTopK, strategy.ContextCount)).times(count),
	}
}

// compile makes each point's rule.
func compile(grids []grid) (_ []grid, err error) {
	for _, g := range grids {
		for i := range g.points {
			if g.points[i].rule, err = strategy.New(g.points[i].spec); err != nil {
				return nil, fmt.Errorf("grid %q: %w", g.name, err)
			}
		}
	}
	return grids, nil
}
