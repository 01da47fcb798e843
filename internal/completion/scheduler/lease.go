package scheduler

import (
	"context"
	"slices"

	"completer/internal/fault"
)

// maxDraft is the most drafted tokens that one pass checks.
const maxDraft = 31

// Lease is one request's hold on its slots.
type Lease struct {
	Work

	scheduler *Scheduler
	ctx       context.Context
	owner     Owner
	prompt    []int32
	width     int
	granted   chan struct{}
	slots     []*slot
	// expected is set from the end of a pass until the lease's next step, which the loop briefly waits for.
	expected bool
	// turn is when its client last had a chunk of prefill.
	turn uint64
}

// Work is what the engine did for a lease.
type Work struct {
	// Passes counts the forward passes, and Prefilled the tokens of the prompt that they ran.
	Passes, Prefilled int
}

// Width returns how many slots the lease has.
func (l *Lease) Width() int { return len(l.slots) }

// Known returns the logits after tokens if they need no pass, and otherwise nil. They are read-only, and valid until
// the next Run or Release.
func (l *Lease) Known(tokens []int32) []float32 {
	for _, slot := range l.slots {
		if row := slot.row(tokens); row != nil {
			return row
		}
		if row := slot.aside.row(tokens); row != nil {
			return row
		}
	}
	return nil
}

// SetAside keeps what is Known now, also for later requests, while the slot goes on to other tokens.
func (l *Lease) SetAside() {
	if slot := l.slots[0]; len(slot.rows) > 0 {
		slot.setAside()
	}
}

// Run makes Known the logits after each list of tokens, of which there are at most Width. The first list's draft is
// checked in the same pass, so the logits after each of its tokens become known too, as far as there is room.
func (l *Lease) Run(draft []int32, lists ...[]int32) error {
	s := l.scheduler
	done := make(chan error, len(lists))
	s.mu.Lock()
	if s.closing.Err() != nil {
		s.mu.Unlock()
		return fault.ErrUnavailable
	}
	free := slices.Clone(l.slots)
	for _, tokens := range lists {
		slot := slices.MaxFunc(free, func(a, b *slot) int {
			return a.shared(l.owner.Tenant, tokens) - b.shared(l.owner.Tenant, tokens)
		})
		draft = draft[:min(len(draft), maxDraft, s.info.Batch-1, s.info.Context-len(tokens))]
		s.steps = append(s.steps, &step{slot: slot, tokens: slices.Concat(tokens, draft), rows: 1 + len(draft), done: done})
		free, draft = remove(free, slot), nil
	}
	l.expected = false
	s.mu.Unlock()
	s.signal()

	var failure error
	for range lists {
		if err := <-done; err != nil {
			failure = err
		}
	}
	return failure
}

// Release gives the slots back. They keep their contents for the next request.
func (l *Lease) Release() {
	s := l.scheduler
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range l.slots {
		slot.lease, slot.used = nil, s.tick()
	}
	l.slots = nil
	s.leases, s.waiting = remove(s.leases, l), remove(s.waiting, l)
	s.grant()
	s.signal()
}

func (l *Lease) hasAny(steps []*step) bool {
	return slices.ContainsFunc(steps, func(s *step) bool { return s.slot.lease == l })
}
