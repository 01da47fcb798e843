package cpu

import (
	"slices"
	"testing"
	"time"
)

func TestPoolRunsEachTaskOnce(t *testing.T) {
	p := newPool(make([]*worker, 4))
	defer p.close()
	for round := range 600 {
		runs := make([]int, round%23)
		p.run(len(runs), func(_ *worker, i int) {
			if runs[i]++; round%100 == 0 {
				// Long tasks make the others fall asleep.
				time.Sleep(2 * spinLimit)
			}
		})
		if slices.ContainsFunc(runs, func(n int) bool { return n != 1 }) {
			t.Fatalf("round %d ran its tasks %v times", round, runs)
		}
	}
}

func TestPoolDoesNotWaitForHelpersThatNeverStart(t *testing.T) {
	p, done := &pool{threads: make([]thread, 3)}, 0
	if p.run(10, func(*worker, int) { done++ }); done != 10 {
		t.Errorf("ran %d tasks of 10", done)
	}
}

func TestIdleHelpersSleep(t *testing.T) {
	p := newPool(make([]*worker, 2))
	defer p.close()
	p.run(8, func(*worker, int) {})
	for deadline := time.Now().Add(time.Minute); !p.threads[1].asleep.Load(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the helper still spins")
		}
	}
}
