package completion

import (
	"context"
	"slices"
	"sync"
	"time"

	"completer/internal/fault"
)

const (
	// retryAfter is the wait that a refused caller is told. A full queue has moved on by then.
	retryAfter = 250 * time.Millisecond
	// idleDelay is the quiet that idle work waits for: longer than the gap between two keys of a word.
	idleDelay = 200 * time.Millisecond
	// maxChores bounds the idle work that waits. The oldest is dropped.
	maxChores = 16
)

// admission counts the requests in progress, ends the ones that are superseded, and runs chores when there are none.
type admission struct {
	limit int
	idle  sync.WaitGroup

	mu     sync.Mutex
	calls  []*call
	closed bool
	chores []*chore
	// interrupt stops the chores, if they are running or about to.
	interrupt context.CancelFunc
}

type call struct {
	*Request
	cancel context.CancelCauseFunc
}

// chore is work that can wait. If it is interrupted, it is tried again.
type chore struct {
	typist *typist
	do     func(ctx context.Context) error
}

// try drops a chore that panics. A request that needs the same work then meets the fault where it is reported.
func (c *chore) try(ctx context.Context) error {
	defer func() { _ = recover() }()
	return c.do(ctx)
}

func newAdmission(limit int) *admission {
	return &admission{limit: limit, interrupt: func() {}}
}

// enter admits a request. Its context ends if it is superseded, and the caller must call leave when it is done.
func (a *admission) enter(ctx context.Context, request *Request) (_ context.Context, leave func(), _ error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return nil, nil, fault.ErrUnavailable
	}
	a.calls = slices.DeleteFunc(a.calls, func(older *call) bool {
		superseded := supersedes(request, older.Request)
		if superseded {
			older.cancel(fault.ErrSuperseded)
		}
		return superseded
	})
	if len(a.calls) >= a.limit {
		return nil, nil, &fault.LimitError{
			What: "requests in progress", Flag: "--max-queue",
			Got: int64(len(a.calls) + 1), Limit: int64(a.limit), RetryAfter: retryAfter,
		}
	}
	a.interrupt()
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{Request: request, cancel: cancel}
	a.calls = append(a.calls, c)
	return ctx, func() { a.leave(c) }, nil
}

// supersedes reports whether the typist has moved on. A request at the same cursor does not: some plugins send several.
func supersedes(newer, older *Request) bool {
	return newer.ClientID != "" && newer.ClientID == older.ClientID && newer.Tenant == older.Tenant &&
		(newer.Prefix != older.Prefix || newer.Suffix != older.Suffix || newer.Path != older.Path || newer.Session != older.Session)
}

func (a *admission) leave(c *call) {
	c.cancel(nil)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls = slices.DeleteFunc(a.calls, func(other *call) bool { return other == c })
	if len(a.calls) > 0 || len(a.chores) == 0 || a.closed {
		return
	}
	a.interrupt()
	ctx, cancel := context.WithCancel(context.Background())
	a.interrupt = cancel
	a.idle.Go(func() { a.doChores(ctx) })
}

// later queues a chore, in place of the typist's last.
func (a *admission) later(c *chore) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.chores = append(slices.DeleteFunc(a.chores, func(other *chore) bool { return other.typist == c.typist }), c)
	a.chores = slices.Delete(a.chores, 0, max(0, len(a.chores)-maxChores))
}

func (a *admission) doChores(ctx context.Context) {
	select {
	case <-time.After(idleDelay):
	case <-ctx.Done():
		return
	}
	a.mu.Lock()
	chores := slices.Clone(a.chores)
	a.mu.Unlock()
	for _, c := range chores {
		if c.try(ctx) != nil && ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		a.chores = slices.DeleteFunc(a.chores, func(other *chore) bool { return other == c })
		a.mu.Unlock()
	}
}

func (a *admission) close() {
	a.mu.Lock()
	a.closed = true
	a.interrupt()
	a.mu.Unlock()
	a.idle.Wait()
}
