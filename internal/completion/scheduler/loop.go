package scheduler

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"completer/internal/fault"
	"completer/internal/model"
)

const (
	// shortStep is the most tokens that count as a decode step. It is also the chunk of prefill that joins a pass
	// with decode steps, so that a cold request slows them down by little.
	shortStep = 64
	// gatherTime is how long a pass waits for the requests of the pass before, which are busy choosing tokens.
	gatherTime = 2 * time.Millisecond
)

// step asks for the logits after each of the last rows of tokens.
type step struct {
	slot   *slot
	tokens []int32
	rows   int
	done   chan<- error
}

// missing returns how many tokens the engine has yet to run.
func (s *step) missing() int {
	return max(s.rows, len(s.tokens)-s.slot.shared(s.slot.owner.Tenant, s.tokens))
}

// pass is one call of the engine.
type pass struct {
	steps []*step
	spans []model.Span
	// prefill is the lease whose chunk is in the pass, if any. The pass is abandoned when that lease ends.
	prefill *Lease
}

func (s *Scheduler) loop() {
	defer close(s.stopped)
	for s.gather() {
		s.mu.Lock()
		pass := s.plan()
		s.mu.Unlock()
		if len(pass.steps) == 0 {
			continue
		}
		err := s.forward(pass)
		s.mu.Lock()
		s.settle(pass, err)
		s.mu.Unlock()
		// A pass holds every core, so timers and new requests have been waiting.
		runtime.Gosched()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.steps) > 0 {
		s.answer(s.steps[0], fault.ErrUnavailable)
	}
}

// gather waits until a pass is worth running, and returns false if the scheduler closes first.
func (s *Scheduler) gather() bool {
	var patience <-chan time.Time
	for s.closing.Err() == nil {
		s.mu.Lock()
		pending := len(s.steps) > 0
		expecting := slices.ContainsFunc(s.leases, func(l *Lease) bool { return l.expected })
		s.mu.Unlock()
		if pending && !expecting {
			return true
		}
		if pending && patience == nil {
			patience = time.After(gatherTime)
		}
		select {
		case <-s.wake:
		case <-s.closing.Done():
		case <-patience:
			return true
		}
	}
	return false
}

// plan fills a pass with every short step that fits, and a chunk of the long step whose client has waited longest.
func (s *Scheduler) plan() pass {
	var p pass
	var long *step
	room := s.info.Batch
	for _, step := range slices.Clone(s.steps) {
		lease := step.slot.lease
		if lease.ctx.Err() != nil {
			s.answer(step, context.Cause(lease.ctx))
			continue
		}
		s.borrow(step)
		if missing := step.missing(); missing <= min(shortStep, room) {
			room -= s.add(&p, step, missing)
		} else if long == nil || lease.turn < long.slot.lease.turn {
			long = step
		}
	}
	if long == nil {
		return p
	}
	if len(p.steps) > 0 {
		room = min(room, shortStep)
	}
	if s.add(&p, long, room) > 0 {
		p.prefill = long.slot.lease
		s.takeTurn(p.prefill.owner)
	}
	return p
}

// takeTurn sends all of a client's leases to the back of the line for prefill.
func (s *Scheduler) takeTurn(owner Owner) {
	now := s.tick()
	for _, lease := range s.leases {
		if lease.owner.Tenant == owner.Tenant && lease.owner.Client == owner.Client {
			lease.turn = now
		}
	}
}

// borrow copies the start of a step's tokens from another slot of the tenant, where that saves real work.
func (s *Scheduler) borrow(step *step) {
	missing := step.missing()
	if missing <= shortStep {
		return
	}
	tokens := step.tokens[:len(step.tokens)-step.rows]
	var lender *slot
	longest := len(step.tokens) - missing + shortStep/2
	for _, other := range s.slots {
		if shared := other.shared(step.slot.owner.Tenant, tokens); shared > longest && !other.running {
			lender, longest = other, shared
		}
	}
	if lender != nil {
		s.engine.Copy(step.slot.sequence, lender.sequence, longest)
		step.slot.truncate(0)
		step.slot.extend(tokens[:longest], 0, 0)
	}
}

// add puts up to room of a step's missing tokens into the pass, and returns how many. The tokens whose logits are
// wanted always run together.
func (s *Scheduler) add(p *pass, step *step, room int) int {
	pos := len(step.tokens) - step.missing()
	end, rows := len(step.tokens), step.rows
	if end-pos > room {
		end, rows = min(pos+room, end-rows), 0
	}
	if end == pos {
		return 0
	}
	step.slot.truncate(pos)
	step.slot.running = true
	logits := step.slot.extend(step.tokens[pos:end], rows, s.info.Outputs)
	p.steps = append(p.steps, step)
	p.spans = append(p.spans, model.Span{Sequence: step.slot.sequence, Pos: pos, Tokens: step.tokens[pos:end], Logits: logits})
	return end - pos
}

// forward runs a pass. A panic fails the pass's requests, and spares the others.
func (s *Scheduler) forward(p pass) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	if p.prefill == nil {
		return s.engine.Forward(s.closing, p.spans)
	}
	ctx, cancel := context.WithCancel(p.prefill.ctx)
	defer cancel()
	defer context.AfterFunc(s.closing, cancel)()
	return s.engine.Forward(ctx, p.spans)
}

// settle answers the steps that a pass finished. Those of an abandoned pass stay for the next.
func (s *Scheduler) settle(p pass, err error) {
	abandoned := s.closing.Err() != nil || p.prefill != nil && p.prefill.ctx.Err() != nil
	for _, lease := range s.leases {
		lease.expected = false
	}
	for i, step := range p.steps {
		span, lease := p.spans[i], step.slot.lease
		step.slot.running = false
		if err != nil {
			step.slot.truncate(span.Pos)
			if !abandoned {
				s.answer(step, fmt.Errorf("running the model: %w", err))
			}
			continue
		}
		if !lease.hasAny(p.steps[:i]) {
			lease.Passes++
		}
		lease.Prefilled += max(0, min(span.Pos+len(span.Tokens), len(lease.prompt))-span.Pos)
		if len(span.Logits) > 0 {
			s.answer(step, nil)
			lease.expected = !lease.hasAny(s.steps)
		}
	}
}

func (s *Scheduler) answer(step *step, err error) {
	s.steps = remove(s.steps, step)
	step.done <- err
}
