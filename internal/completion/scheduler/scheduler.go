// Package scheduler shares one engine between requests.
//
// A request leases slots, and asks for the logits that follow a list of tokens. A slot mirrors its KV cache as a plain
// token list and remembers its latest rows of logits, so only what is missing is computed, and often nothing is. One
// goroutine runs the engine: each pass holds every waiting decode step and one chunk of one prefill.
//
// Nothing computed for one tenant is used for another. A Scheduler is safe for concurrent use, and a Lease belongs to
// one goroutine.
package scheduler

import (
	"context"
	"slices"
	"sync"

	"completer/internal/fault"
	"completer/internal/model"
)

// maxLeases bounds the requests that run at once. Larger batches add latency, and hardly any throughput.
const maxLeases = 16

// Owner says whom work is for.
type Owner struct {
	// Tenant bounds reuse. Tenants, and then their clients, get fair shares of the engine.
	Tenant, Client string
	// Topic names a run of similar prompts, which keep to one slot.
	Topic string
}

// Scheduler owns an engine's sequences.
type Scheduler struct {
	engine model.Engine
	info   model.Info
	// wake tells the loop that a step arrived or a lease ended.
	wake    chan struct{}
	closing context.Context
	close   context.CancelFunc
	stopped chan struct{}

	mu      sync.Mutex
	slots   []*slot
	leases  []*Lease
	waiting []*Lease
	steps   []*step
	// clock orders the uses of slots and the turns of leases.
	clock uint64
}

// New starts the loop that runs engine. Nothing else may use the engine until Close returns.
func New(engine model.Engine) *Scheduler {
	s := &Scheduler{engine: engine, info: engine.Info(), wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	s.closing, s.close = context.WithCancel(context.Background())
	for sequence := range s.info.Sequences {
		s.slots = append(s.slots, &slot{sequence: sequence})
	}
	go s.loop()
	return s
}

// Close fails the work in progress with fault.ErrUnavailable, and waits until the engine is idle.
func (s *Scheduler) Close() {
	s.close()
	<-s.stopped
}

// Acquire waits for at least one slot, and takes up to width of them. All work on the lease ends with ctx.
func (s *Scheduler) Acquire(ctx context.Context, owner Owner, prompt []int32, width int) (*Lease, error) {
	lease := &Lease{scheduler: s, ctx: ctx, owner: owner, prompt: prompt, width: width, granted: make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, lease)
	s.grant()
	s.mu.Unlock()
	select {
	case <-lease.granted:
		return lease, nil
	case <-ctx.Done():
		lease.Release()
		return nil, context.Cause(ctx)
	case <-s.closing.Done():
		lease.Release()
		return nil, fault.ErrUnavailable
	}
}

// Load returns how many requests wait for a slot, and how many have one.
func (s *Scheduler) Load() (queued, running int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting), len(s.leases)
}

// grant hands free slots to waiting leases, first to those whose tenant and client hold the fewest.
func (s *Scheduler) grant() {
	for len(s.leases) < maxLeases && s.choose(Owner{}, nil) != nil {
		var next *Lease
		for _, lease := range s.waiting {
			if !s.follows(lease) && (next == nil || s.share(lease.owner) < s.share(next.owner)) {
				next = lease
			}
		}
		if next == nil {
			return
		}
		s.waiting = remove(s.waiting, next)
		s.leases = append(s.leases, next)
		for range next.width {
			if slot := s.choose(next.owner, next.prompt); slot != nil {
				slot.assign(next)
			}
		}
		close(next.granted)
	}
}

// follows reports whether lease should wait for a running one and inherit its work. That merges identical calls, and
// gives a superseded request's slot to its successor.
func (s *Scheduler) follows(lease *Lease) bool {
	return slices.ContainsFunc(s.leases, func(running *Lease) bool {
		return running.owner == lease.owner && running.ctx.Err() != nil ||
			running.owner.Tenant == lease.owner.Tenant && slices.Equal(running.prompt, lease.prompt)
	})
}

// share orders owners by the leases that their tenant holds, and then by those that their client holds.
func (s *Scheduler) share(owner Owner) int {
	share := 0
	for _, lease := range s.leases {
		if lease.owner.Tenant == owner.Tenant {
			share += maxLeases
			if lease.owner.Client == owner.Client {
				share++
			}
		}
	}
	return share
}

// choose returns the best free slot for a prompt, or nil if none is free. It takes another topic's slot only to
// continue its text, or when it is the least recently used.
func (s *Scheduler) choose(owner Owner, prompt []int32) *slot {
	var best, oldest *slot
	longest := -1
	for _, slot := range s.slots {
		if slot.lease != nil {
			continue
		}
		if oldest == nil || slot.used < oldest.used {
			oldest = slot
		}
		shared := slot.shared(owner.Tenant, prompt)
		continues := shared > 0 && shared >= slot.prompt
		if (slot.owner == owner || continues) && shared > longest {
			best, longest = slot, shared
		}
	}
	if best == nil {
		return oldest
	}
	return best
}

func (s *Scheduler) tick() uint64 {
	s.clock++
	return s.clock
}

func (s *Scheduler) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func remove[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
