package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"completer/internal/fault"
	"completer/internal/model"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// hashEngine answers with a hash of all that a sequence holds, so any mistake in the mirror shows. Each token takes
// tokenTime, on the fake clock of a synctest bubble.
type hashEngine struct {
	info      model.Info
	sequences [][]int32
	// passes lists the number of tokens in each span of each pass.
	passes [][]int
	fail   error
}

const tokenTime = time.Millisecond

func newEngine(sequences int) *hashEngine {
	return &hashEngine{
		info:      model.Info{Outputs: 1, Context: 2048, Sequences: sequences, Batch: 128},
		sequences: make([][]int32, sequences),
	}
}

func hash(tokens []int32) float32 {
	var h uint32
	for _, token := range tokens {
		h = (h*31 + uint32(token) + 1) % 16777213
	}
	return float32(h)
}

func (e *hashEngine) Info() model.Info     { return e.info }
func (e *hashEngine) Close() error         { return nil }
func (e *hashEngine) Copy(dst, src, n int) { e.sequences[dst] = slices.Clone(e.sequences[src][:n]) }

func (e *hashEngine) Forward(ctx context.Context, spans []model.Span) error {
	var sizes []int
	total := 0
	for _, span := range spans {
		e.sequences[span.Sequence] = slices.Clip(e.sequences[span.Sequence])[:span.Pos]
		sizes, total = append(sizes, len(span.Tokens)), total+len(span.Tokens)
	}
	if total > e.info.Batch {
		return fmt.Errorf("a batch of %d tokens", total)
	}
	if e.fail != nil {
		return e.fail
	}
	select {
	case <-time.After(time.Duration(total) * tokenTime):
	case <-ctx.Done():
		return ctx.Err()
	}
	e.passes = append(e.passes, sizes)
	for _, span := range spans {
		e.sequences[span.Sequence] = append(e.sequences[span.Sequence], span.Tokens...)
		held := e.sequences[span.Sequence]
		for i, row := range span.Logits {
			row[0] = hash(held[:len(held)-len(span.Logits)+i+1])
		}
	}
	return nil
}

// bubble runs a test on a fake clock.
func bubble(t *testing.T, sequences int, test func(t *testing.T, s *Scheduler, e *hashEngine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		engine := newEngine(sequences)
		s := New(engine)
		defer s.Close()
		test(t, s, engine)
	})
}

func count(from, n int) []int32 {
	tokens := make([]int32, n)
	for i := range tokens {
		tokens[i] = int32(from + i)
	}
	return tokens
}

// generate asks for the logits after prompt and after each of more, drafting depth tokens, and checks every row.
func generate(ctx context.Context, t *testing.T, s *Scheduler, owner Owner, prompt, more []int32, depth int) (Work, error) {
	t.Helper()
	lease, err := s.Acquire(ctx, owner, prompt, 1)
	if err != nil {
		return Work{}, err
	}
	defer lease.Release()
	for n := range len(more) + 1 {
		tokens := slices.Concat(prompt, more[:n])
		if lease.Known(tokens) == nil {
			if err := lease.Run(more[n:min(len(more), n+depth)], tokens); err != nil {
				return lease.Work, err
			}
		}
		if got := lease.Known(tokens); got[0] != hash(tokens) {
			t.Errorf("the logits after %d tokens belong to another sequence", len(tokens))
		}
	}
	return lease.Work, nil
}

func TestReuse(t *testing.T) {
	ann, bob, eve := Owner{Tenant: "a", Client: "ann"}, Owner{Tenant: "a", Client: "bob"}, Owner{Tenant: "e", Client: "ann"}
	steps := []struct {
		name         string
		owner        Owner
		prompt, more []int32
		want         Work
	}{
		{"cold", ann, count(0, 200), count(200, 7), Work{Passes: 3, Prefilled: 200}},
		{"typing along", ann, count(0, 203), count(203, 4), Work{}},
		{"typing something else", ann, append(count(0, 203), 900, 901), nil, Work{Passes: 1, Prefilled: 2}},
		{"a colleague with the same start", bob, append(count(0, 150), 7), nil, Work{Passes: 1, Prefilled: 1}},
		{"the colleague left the first slot alone", ann, append(count(0, 203), 900, 901), nil, Work{}},
		{"another tenant", eve, count(0, 200), nil, Work{Passes: 2, Prefilled: 200}},
	}
	bubble(t, 3, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		for _, step := range steps {
			if got, err := generate(t.Context(), t, s, step.owner, step.prompt, step.more, 3); err != nil || got != step.want {
				t.Errorf("%s: %+v, %v; want %+v", step.name, got, err, step.want)
			}
		}
	})
}

func TestAnotherTenantInheritsNothing(t *testing.T) {
	bubble(t, 1, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		for _, tenant := range []string{"a", "b", "a"} {
			if work, _ := generate(t.Context(), t, s, Owner{Tenant: tenant}, count(0, 100), nil, 0); work.Prefilled != 100 {
				t.Errorf("tenant %s prefilled %d of 100 tokens", tenant, work.Prefilled)
			}
		}
	})
}

func TestLogitsSetAsideOutlastOtherTokensButNotTheTenant(t *testing.T) {
	bubble(t, 1, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		lease, _ := s.Acquire(t.Context(), Owner{Tenant: "a"}, count(0, 9), 1)
		first := lease.Run(count(9, 3), count(0, 9))
		lease.SetAside()
		if err := errors.Join(first, lease.Run(count(50, 5), append(count(0, 9), 7))); err != nil {
			t.Fatal(err)
		}
		lease.Release()
		for i, tenant := range []string{"a", "b"} {
			if work, _ := generate(t.Context(), t, s, Owner{Tenant: tenant}, count(0, 10), count(10, 2), 2); work.Passes != i {
				t.Errorf("tenant %s needed %d passes", tenant, work.Passes)
			}
		}
	})
}

func TestIdenticalCallsAreMerged(t *testing.T) {
	bubble(t, 4, func(t *testing.T, s *Scheduler, e *hashEngine) {
		var calls sync.WaitGroup
		for client := range 3 {
			calls.Go(func() {
				_, _ = generate(t.Context(), t, s, Owner{Client: fmt.Sprint(client)}, count(0, 100), count(100, 5), 0)
			})
		}
		calls.Wait()
		if len(e.passes) != 6 {
			t.Errorf("passes: %v; want those of one call", e.passes)
		}
	})
}

func TestDecodingIsBatchedAndOvertakesPrefill(t *testing.T) {
	bubble(t, 4, func(t *testing.T, s *Scheduler, e *hashEngine) {
		var calls sync.WaitGroup
		var done [3]time.Time
		for i, length := range []int{2000, 5, 5} {
			calls.Go(func() {
				_, _ = generate(t.Context(), t, s, Owner{Client: fmt.Sprint(i)}, count(i*3000, length), count(0, 6), 0)
				done[i] = time.Now()
			})
			synctest.Wait()
		}
		calls.Wait()
		if lead := done[0].Sub(done[2]); lead < time.Second {
			t.Errorf("a short request ended only %v before a long prefill", lead)
		}
		if want := []int{1, 1, shortStep}; !slices.Equal(e.passes[2], want) {
			t.Errorf("the third pass ran %v, want %v", e.passes[2], want)
		}
	})
}

func TestAWaitingClientGoesBeforeAGreedyOne(t *testing.T) {
	bubble(t, 2, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		var calls sync.WaitGroup
		order := make(chan string, 7)
		for i, client := range []string{"greedy", "greedy", "greedy", "greedy", "greedy", "greedy", "modest"} {
			calls.Go(func() {
				_, _ = generate(t.Context(), t, s, Owner{Client: client}, count(i*1000, 200), nil, 0)
				order <- client
			})
			synctest.Wait()
		}
		calls.Wait()
		if first := []string{<-order, <-order, <-order}; !slices.Contains(first, "modest") {
			t.Errorf("served first: %v", first)
		}
	})
}

func TestLeavingStopsPrefillAndKeepsWhatWasDone(t *testing.T) {
	bubble(t, 1, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 300*tokenTime)
		defer cancel()
		if _, err := generate(ctx, t, s, Owner{}, count(0, 2000), nil, 0); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("error = %v", err)
		}
		if took := time.Since(start); took != 300*tokenTime {
			t.Errorf("stopped after %v", took)
		}
		if work, _ := generate(t.Context(), t, s, Owner{}, count(0, 2000), nil, 0); work.Prefilled != 2000-256 {
			t.Errorf("the retry prefilled %d tokens", work.Prefilled)
		}
	})
}

func TestFailures(t *testing.T) {
	bubble(t, 1, func(t *testing.T, s *Scheduler, e *hashEngine) {
		broken := errors.New("broken")
		e.fail = broken
		if _, err := generate(t.Context(), t, s, Owner{}, count(0, 9), nil, 0); !errors.Is(err, broken) {
			t.Errorf("with a failing engine: %v", err)
		}
		e.fail = nil
		var calls sync.WaitGroup
		for i := range 2 {
			calls.Go(func() {
				if _, err := generate(t.Context(), t, s, Owner{}, count(i, 999), nil, 0); !errors.Is(err, fault.ErrUnavailable) {
					t.Errorf("while closing: %v", err)
				}
			})
		}
		synctest.Wait()
		s.Close()
		calls.Wait()
	})
}

func TestRandomTraffic(t *testing.T) {
	bubble(t, 3, func(t *testing.T, s *Scheduler, _ *hashEngine) {
		var clients sync.WaitGroup
		for client := range 6 {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(1, uint64(client)))
				owner := Owner{Tenant: fmt.Sprint(client % 2), Client: fmt.Sprint(client)}
				for range 150 {
					prompt := append(count(0, 1+random.IntN(400)), count(random.IntN(3), random.IntN(9))...)
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(1500))*tokenTime)
					_, err := generate(ctx, t, s, owner, prompt, count(len(prompt), random.IntN(90)), random.IntN(40))
					if cancel(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
						t.Error(err)
					}
				}
			})
		}
		clients.Wait()
		if queued, running := s.Load(); queued+running != 0 {
			t.Errorf("%d leases run and %d wait after all have ended", running, queued)
		}
	})
}
