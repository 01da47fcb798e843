package eval

import (
	"context"
	"strings"
	"unicode/utf8"

	"completer/internal/completion"
	"completer/internal/eval/task"
	"completer/internal/kernel"
	"completer/internal/strategy"
)

// replay is what teacher forcing found for one task.
type replay struct {
	// Tokens has an entry for each of the target's tokens.
	Tokens []signals
	Model  tally
	Grids  []gridTally
}

// signals is whether the model alone missed a token, and what the activation rules saw there.
type signals struct {
	Missed      bool
	Top, Margin float64
	Count       int
}

type gridTally struct {
	Points []tally
	// Bound is the tally of an oracle that picks a point anew at each step.
	Bound tally
}

// tally counts over a target's tokens.
type tally struct {
	// Right counts the tokens predicted.
	Right int
	// Failed says that some step went wrong, perhaps one that only heals the prefix or ends the target.
	Failed bool
	// Active counts the steps where the strategy acted, Retrieved the tokens that its mask let through there, and
	// Hits the times when the true token was among them.
	Active    int
	Retrieved int
	Hits      int
}

func (t *tally) add(right, inTarget bool) {
	if !right {
		t.Failed = true
	} else if inTarget {
		t.Right++
	}
}

// sweeper judges every point of a task's grids, step by step.
type sweeper struct {
	replay
	task   task.Task
	grids  []grid
	pieces []string
	probe  *strategy.Probe
	// written is the part of the target before the current step.
	written string
}

func (r *runner) sweep(ctx context.Context, t task.Task, request completion.Request) (*replay, error) {
	s := &sweeper{task: t, grids: r.grids[t.Kind], pieces: r.Model.Vocabulary().Pieces}
	for _, g := range s.grids {
		s.Grids = append(s.Grids, gridTally{Points: make([]tally, len(g.points))})
	}
	request.Preset = "none"
	err := r.service.Replay(ctx, request, t.Target+terminator(t), s.visit)
	return &s.replay, err
}

// terminator returns the text that shows a target to be complete. As in real generation, a setting must also stop in
// the right place.
func terminator(t task.Task) string {
	switch _, size := utf8.DecodeRuneInString(t.Suffix); {
	case t.Kind == task.Invocation:
		return ""
	case t.Kind == task.Identifier && size > 0:
		return t.Suffix[:size]
	}
	return "\n"
}

func (s *sweeper) visit(step completion.Step) error {
	if s.probe == nil {
		s.probe = strategy.NewProbe(step.Cursor)
	}
	s.probe.At(step.Generated, step.Probs)
	inTarget := step.Text != "" && len(s.written) < len(s.task.Target)
	modelRight := s.isRight(step, int32(kernel.Argmax(step.Probs)))
	s.Model.add(modelRight, inTarget)
	if inTarget {
		seen := s.probe.Signals(s.grids[0].points[0].rule)
		s.Tokens = append(s.Tokens, signals{Missed: !modelRight, Top: seen.Top, Margin: seen.Margin, Count: seen.Count})
	}
	for i, g := range s.grids {
		s.judge(g, &s.Grids[i], step, inTarget)
	}
	s.written += step.Text
	return nil
}

func (s *sweeper) judge(g grid, tallies *gridTally, step completion.Step, inTarget bool) {
	anyRight := false
	for i, at := range g.points {
		outcome, t := s.probe.Outcome(at.rule), &tallies.Points[i]
		right := s.isRight(step, outcome.Best())
		t.add(right, inTarget)
		anyRight = anyRight || right
		if inTarget && outcome.Active {
			t.Active++
			t.Retrieved += outcome.Retrieved()
			if outcome.Retrieves(step.Want) {
				t.Hits++
			}
		}
	}
	tallies.Bound.add(anyRight, inTarget)
}

// isRight accepts the true token, and any other that finishes the target: a line break with another indentation, or
// a closing parenthesis with something else after it.
func (s *sweeper) isRight(step completion.Step, token int32) bool {
	if token == step.Want {
		return true
	}
	text, agrees := strings.CutPrefix(s.pieces[token], strings.TrimSuffix(s.pieces[step.Want], step.Text))
	answer, ended := s.task.Answer(s.written + text)
	return agrees && ended && answer == s.task.Target
}
