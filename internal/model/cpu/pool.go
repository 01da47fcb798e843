package cpu

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"completer/internal/kernel"
)

// spinLimit is how long a thread waits awake. It covers the gaps within a pass and between the passes of one
// completion, and it is all that an idle engine burns.
const spinLimit = 200 * time.Microsecond

// pool runs numbered tasks on the caller and some helper goroutines.
//
// Each thread gets a contiguous share, so that it streams through memory and can prefetch its next task. One that
// runs out steals from the far end of another's share. The caller so waits only for tasks that have begun, never for
// a helper that is asleep or has no core.
type pool struct {
	threads []thread
	task    func(w *worker, i int)
	// cancelled, once closed, makes every task a no-op.
	cancelled <-chan struct{}
	helpers   sync.WaitGroup

	_       [cacheLine]byte
	round   atomic.Uint32
	closed  atomic.Bool
	_       [cacheLine]byte
	pending atomic.Int64
	_       [cacheLine]byte
}

type thread struct {
	worker *worker
	bell   chan struct{}
	asleep atomic.Bool
	_      [cacheLine]byte
	// share has the first unclaimed task in its low half, and the end in its high half.
	share atomic.Uint64
	_     [cacheLine]byte
}

// newPool uses the first worker for the caller, and starts a helper for each of the others.
func newPool(workers []*worker) *pool {
	p := &pool{threads: make([]thread, len(workers))}
	for i, w := range workers {
		p.threads[i].worker, p.threads[i].bell = w, make(chan struct{}, 1)
	}
	for i := 1; i < len(workers); i++ {
		p.helpers.Go(func() { p.help(i) })
	}
	return p
}

// run calls task for 0 to n-1, and returns when all are done.
func (p *pool) run(n int, task func(w *worker, i int)) {
	if n == 1 {
		p.perform(task, 0, 0)
		return
	}
	p.task = task
	p.pending.Store(int64(n))
	// Rounding up gives an odd task to the caller, which starts first.
	bound := func(i int) uint64 { return uint64((i*n + len(p.threads) - 1) / len(p.threads)) }
	for i := range p.threads {
		p.threads[i].share.Store(bound(i) | bound(i+1)<<32)
	}
	p.startRound()
	p.work(0)
	p.threads[0].await(func() bool { return p.pending.Load() == 0 })
}

func (p *pool) startRound() {
	p.round.Add(1)
	for i := 1; i < len(p.threads); i++ {
		p.threads[i].wake()
	}
}

func (p *pool) help(self int) {
	for seen := uint32(0); !p.closed.Load(); {
		p.threads[self].await(func() bool { return p.round.Load() != seen })
		seen = p.round.Load()
		p.work(self)
	}
}

// work may read p.task only after a claim: until that task is reported, the caller cannot start another round.
func (p *pool) work(self int) {
	done := 0
	for offset := range p.threads {
		owner := &p.threads[(self+offset)%len(p.threads)]
		for from, to := owner.claim(offset == 0); from < to; from, to = owner.claim(offset == 0) {
			for i := from; i < to; i++ {
				p.perform(p.task, self, i)
			}
			done += to - from
		}
	}
	if done > 0 && p.pending.Add(int64(-done)) == 0 {
		p.threads[0].wake()
	}
}

func (p *pool) perform(task func(*worker, int), self, i int) {
	select {
	case <-p.cancelled:
	default:
		task(p.threads[self].worker, i)
	}
}

func (p *pool) close() {
	p.closed.Store(true)
	p.startRound()
	p.helpers.Wait()
}

// claim takes a quarter of what is left of the share, from its start or its end. Taking tasks singly would be slower:
// an atomic operation waits for the last task's stores, and nothing is prefetched meanwhile.
func (t *thread) claim(fromStart bool) (from, to int) {
	for {
		share := t.share.Load()
		start, end := share&math.MaxUint32, share>>32
		n := (end - start + 3) / 4
		switch {
		case n == 0:
			return 0, 0
		case fromStart && t.share.CompareAndSwap(share, share+n):
			return int(start), int(start + n)
		case !fromStart && t.share.CompareAndSwap(share, share-n<<32):
			return int(end - n), int(end)
		}
	}
}

// await returns once ready does. Whoever makes it so must then call wake.
func (t *thread) await(ready func() bool) {
	if ready() {
		return
	}
	for start := time.Now(); time.Since(start) < spinLimit; {
		for range 64 {
			if kernel.Pause(); ready() {
				return
			}
		}
	}
	for t.asleep.Store(true); !ready(); t.asleep.Store(true) {
		<-t.bell
	}
	t.asleep.Store(false)
}

func (t *thread) wake() {
	if t.asleep.Load() && t.asleep.Swap(false) {
		select {
		case t.bell <- struct{}{}:
		default:
		}
	}
}
