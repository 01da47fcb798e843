package session

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"completer/internal/fault"
	"completer/internal/metrics"
	"completer/internal/session/storetest"
	"completer/internal/source"
)

func TestUploadsMakeImmutableGenerations(t *testing.T) {
	test := func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		r.upload("s", files{`.\pkg\a.py`: "a\r\n", "b.py": "b", "empty.py": "", "007": "1e3"})
		first := r.index("s")
		result := r.upload("s", files{"pkg/a.py": "aaa", "b.py": gone, "never.py": gone, "007": "1e3"})
		equal(t, []int64{result.Generation, result.Files, result.Bytes}, []int64{2, 3, 6})
		r.holds("s", files{"pkg/a.py": "aaa", "empty.py": "", "007": "1e3"})
		equal(t, contents(first), files{"pkg/a.py": "a\n", "b.py": "b", "empty.py": "", "007": "1e3"}.ended())
		equal(t, r.tokenizer.files.Load(), int64(5))

		second := r.index("s")
		equal(t, r.upload("s", files{"pkg/a.py": "aaa"}).Info, result.Info)
		equal(t, r.index("s") == second, true)
	}
	storetest.Each(t, test)
	t.Run("memory", func(t *testing.T) { test(t, InMemory) })
}

func TestSessionsOutliveARestart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		const name, raw = "it's; é%", "\uFEFF# caf\xe9\r\n"
		r := open(t, store, Limits{})
		r.upload(name, files{"a'); --.py": raw})
		r.upload("Empty", nil)
		must(t, r.Close())

		r = open(t, store, Limits{})
		r.holds(name, files{"a'); --.py": "# caf\uFFFD\n"})
		r.holds("Empty", files{})
		hashes, err := r.Files(t.Context(), "t", name)
		must(t, err)
		hash := sha256.Sum256([]byte(raw))
		equal(t, hashes, []FileHash{{"a'); --.py", hash[:]}})
		infos, err := r.List(t.Context(), "t")
		must(t, err)
		equal(t, []string{infos[0].Name, infos[1].Name}, []string{"Empty", name})
	})
}

func TestTenantsAreApart(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		r, ctx := open(t, store, Limits{Sessions: 1}), t.Context()
		r.upload("s", files{"a": "mine"})
		_, indexErr := r.Index(ctx, "other", "s")
		_, getErr := r.Get(ctx, "other", "s")
		_, filesErr := r.Files(ctx, "other", "s")
		for i, err := range []error{indexErr, getErr, filesErr, r.Delete(ctx, "other", "s")} {
			if !errors.Is(err, fault.ErrNoSession) {
				t.Errorf("call %d: got %v", i, err)
			}
		}
		infos, err := r.List(ctx, "other")
		must(t, err)
		equal(t, len(infos), 0)
		_, err = r.Upload(ctx, "other", "s", files{"a": "theirs"}.changes())
		must(t, err)
		must(t, r.Delete(ctx, "other", "s"))
		r.holds("s", files{"a": "mine"})
	})
}

func TestBrokenUploadChangesNothingAndHoldsNoLock(t *testing.T) {
	test := func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		broken := errors.New("the stream broke")
		_, err := r.Upload(t.Context(), "t", "s", func(yield func(Change, error) bool) {
			yield(Change{Path: "half", Content: []byte("x")}, nil)
			r.upload("s", files{"a": "overtook it"})
			yield(Change{}, broken)
		})
		equal(t, errors.Is(err, broken), true)
		equal(t, len(r.pending.held), 0)
		r.holds("s", files{"a": "overtook it"})
	}
	storetest.Each(t, test)
	t.Run("memory", func(t *testing.T) { test(t, InMemory) })
}

func TestCancelledUploadsAreWholeOrAbsent(t *testing.T) {
	test := func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		version := func(n int) files {
			f := files{}
			for i := range 100 {
				f[fmt.Sprint(i)] = fmt.Sprint(n)
			}
			return f
		}
		r.upload("s", version(0))
		for n := 1; n < 30; n++ {
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(n)*200*time.Microsecond)
			if _, err := r.Upload(ctx, "t", "s", version(n).changes()); err != nil && !errors.Is(err, context.DeadlineExceeded) {
				t.Fatal(err)
			}
			cancel()
			r.upload("s", nil)
			got := contents(r.index("s"))
			equal(t, len(got), 100)
			for _, content := range got {
				equal(t, content, got["0"])
			}
		}
	}
	storetest.Each(t, test)
	t.Run("memory", func(t *testing.T) { test(t, InMemory) })
}

func TestAnyClientsFilesAreScreened(t *testing.T) {
	r := open(t, InMemory, Limits{FileBytes: 10})
	r.upload("s", files{"grows": "small"})
	result := r.upload("s", files{"fits": "0123456789", "grows": "0123456789x", "blob": "\x00", "app/.env": "A=1"})
	equal(t, result.Skipped, []source.Skipped{
		{Path: "app/.env", Reason: "named like a file of secrets"},
		{Path: "blob", Reason: "binary, or neither UTF-8 nor UTF-16 with a byte-order mark"},
		{Path: "grows", Reason: "too large: 11 bytes is over the limit of 10 (a server's --max-file-bytes)"},
	})
	r.holds("s", files{"fits": "0123456789"})
}

func TestBadFieldsAreNamed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		longest := strings.Repeat("p", source.MaxPathBytes)
		r.upload(strings.Repeat("s", maxNameBytes), files{longest: "x"})
		for _, c := range []struct{ session, path, field string }{
			{"", "a", "session"}, {"a\x00", "a", "session"}, {"\xff", "a", "session"}, {strings.Repeat("s", maxNameBytes+1), "a", "session"},
			{"s", "", "path"}, {"s", "./", "path"}, {"s", "a\x00", "path"}, {"s", "\xff", "path"}, {"s", longest + "p", "path"},
		} {
			invalid, ok := errors.AsType[*fault.InvalidError](r.try(c.session, files{c.path: "x"}))
			if !ok || invalid.Field != c.field {
				t.Errorf("%q: got %v", c, invalid)
			}
		}
	})
}

func refused(t *testing.T, err error, flag string, got, limit int64) {
	t.Helper()
	if e, ok := errors.AsType[*fault.LimitError](err); !ok || e.Flag != flag || e.Got != got || e.Limit != limit {
		t.Fatalf("got %v, want %d over %d (%s)", err, got, limit, flag)
	}
}

func TestLimitsJustBelowAndAbove(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		r := open(t, store, Limits{Files: 2, SessionBytes: 10, Sessions: 2})
		full := files{"a": "12345", "b": "12345"}
		r.upload("s", full)
		refused(t, r.try("s", files{"c": ""}), "--max-session-files", 3, 2)
		refused(t, r.try("s", files{"a": "123456"}), "--max-session-bytes", 11, 10)
		r.holds("s", full)
		r.upload("s", files{"a": gone, "b": gone, "A": "12345", "B": "12345"})

		r.upload("second", nil)
		refused(t, r.try("third", nil), "--max-sessions", 3, 2)
		must(t, r.Delete(t.Context(), "t", "second"))
		r.upload("third", nil)

		lowered := open(t, store, Limits{SessionBytes: 2})
		lowered.upload("s", files{"A": gone})
	})
}

func TestEndlessUploadsAreRefused(t *testing.T) {
	r := open(t, InMemory, Limits{Files: 50, SessionBytes: 1000})
	endless := func(change Change) error {
		_, err := r.Upload(t.Context(), "t", "s", func(yield func(Change, error) bool) {
			for i := 0; ; i++ {
				if change.Path = fmt.Sprint(i); !yield(change, nil) {
					return
				}
			}
		})
		return err
	}
	refused(t, endless(Change{}), "--max-session-files", 51, 50)
	refused(t, endless(Change{Content: []byte(strings.Repeat("x", 100))}), "--max-session-bytes", 1100, 1000)
	refused(t, endless(Change{Delete: true}), "--max-session-files", minDeletions+51, minDeletions+50)
}

func TestOverlappingUploadsShareABudget(t *testing.T) {
	const each = editBytes + 1 + 100
	r := open(t, InMemory, Limits{PendingBytes: 2 * each})
	r.upload("alone", files{"a": strings.Repeat("x", 3*each)})
	_, err := r.Upload(t.Context(), "t", "slow", func(yield func(Change, error) bool) {
		yield(Change{Path: "a", Content: []byte(strings.Repeat("x", 100))}, nil)
		r.upload("fits", files{"a": strings.Repeat("x", 100)})
		over := files{"a": strings.Repeat("x", 101)}
		refused(t, r.try("over", over), "--max-pending-bytes", 2*each+1, 2*each)
		_, err := r.Upload(t.Context(), "other", "over", over.changes())
		must(t, err)
	})
	must(t, err)
}

func TestDefaultLimits(t *testing.T) {
	limits := Limits{Files: 7}
	must(t, limits.complete())
	equal(t, []int64{limits.Files, limits.FileBytes, int64(limits.Expiry)}, []int64{7, source.MaxFileBytes, 0})
	equal(t, (&Limits{Expiry: -time.Hour}).complete() != nil, true)
}

func TestReplicasCannotBothTakeTheLastPlace(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		replicas := []replica{open(t, store, Limits{Sessions: 3}), open(t, store, Limits{Sessions: 3})}
		var uploads sync.WaitGroup
		for i := range 12 {
			uploads.Go(func() { _ = replicas[i%2].try(fmt.Sprint(i), nil) })
		}
		uploads.Wait()
		infos, err := replicas[0].List(t.Context(), "t")
		must(t, err)
		equal(t, len(infos), 3)
	})
}

func TestReplicasFollowEachOtherIncrementally(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		a, b := open(t, store, Limits{}), open(t, store, Limits{})
		sees := func(want files) {
			t.Helper()
			eventually(t, "the other replica follows", func() bool { return maps.Equal(contents(b.index("s")), want.ended()) })
		}
		a.upload("s", files{"1": "one", "2": "two", "3": "three"})
		b.index("s")
		a.upload("s", files{"1": gone, "4": "four"})
		sees(files{"2": "two", "3": "three", "4": "four"})
		equal(t, b.tokenizer.files.Load(), int64(4))

		must(t, a.Delete(t.Context(), "t", "s"))
		a.upload("s", files{"new": "1"})
		a.upload("s", files{"new": "2"}) // The generation that b holds of its namesake.
		eventually(t, "the namesake is replaced", func() bool {
			index, err := b.Index(t.Context(), "t", "s")
			return err == nil && maps.Equal(contents(index), files{"new": "2\n"})
		})

		must(t, a.Delete(t.Context(), "t", "s"))
		_, err := a.Index(t.Context(), "t", "s")
		equal(t, errors.Is(err, fault.ErrNoSession), true)
		eventually(t, "the index is freed", func() bool { n, bytes := b.Usage(); return n == 0 && bytes == 0 })
	})
}

// Writers on two replicas share a session, each with paths of its own. Each must read its writes at once.
func TestConcurrentUploadsAgreeWithAMap(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		replicas := []replica{open(t, store, Limits{}), open(t, store, Limits{})}
		wants := []files{{}, {}, {}, {}}
		var writers sync.WaitGroup
		for w, want := range wants {
			writers.Go(func() { writeAtRandom(replicas[w%2], w, want) })
		}
		writers.Wait()
		all := files{}
		for _, want := range wants {
			maps.Copy(all, want)
		}
		open(t, store, Limits{}).holds("s", all)
	})
}

func writeAtRandom(r replica, writer int, want files) {
	random, folder := rand.New(rand.NewPCG(1, uint64(writer))), fmt.Sprint(writer, "/")
	for range 20 {
		upload := files{}
		for range random.IntN(60) {
			upload[folder+fmt.Sprint(random.IntN(50))] = []string{gone, gone, "", "x", "yy"}[random.IntN(5)]
		}
		maps.Copy(want, upload)
		maps.DeleteFunc(want, func(_, content string) bool { return content == gone })
		err := r.try("s", upload)
		got := contents(r.index("s"))
		maps.DeleteFunc(got, func(path, _ string) bool { return !strings.HasPrefix(path, folder) })
		if err != nil || !maps.Equal(got, want.ended()) {
			r.t.Errorf("writer %d: %v; got %v, want %v", writer, err, got, want)
			return
		}
	}
}

func TestIndexesAreEvictedAndRebuiltOnce(t *testing.T) {
	one := files{"a": strings.Repeat("x = 1\n", 100)}
	probe := open(t, InMemory, Limits{})
	probe.upload("s", one)
	_, size := probe.Usage()

	r := open(t, InMemory, Limits{IndexBytes: 2 * size})
	r.upload("first", one)
	r.upload("second", one)
	r.index("first")
	r.upload("third", one)
	indexes, bytes := r.Usage()
	equal(t, []int64{int64(indexes), bytes}, []int64{2, 2 * size})
	r.index("first")
	equal(t, r.tokenizer.files.Load(), int64(3))

	r.tokenizer.gate = make(chan struct{})
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan error)
	go func() { _, err := r.Index(ctx, "t", "second"); left <- err }()
	eventually(t, "the rebuild starts", func() bool { return r.tokenizer.files.Load() == 4 })
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { r.holds("second", one) })
	}
	leave()
	equal(t, errors.Is(<-left, context.Canceled), true)
	close(r.tokenizer.gate)
	callers.Wait()
	equal(t, r.tokenizer.files.Load(), int64(4))
}

func TestRoomIsMadeAtTheExpenseOfOthers(t *testing.T) {
	r := open(t, InMemory, Limits{IndexBytes: 1 << 20})
	for _, name := range []string{"growing", "old", "recent"} {
		r.upload(name, files{"a": "x"})
	}
	_, held := r.Usage()
	growing := key{"t", "growing"}
	equal(t, r.cache.makeRoom(growing, 1<<20-held), false)
	equal(t, r.cache.makeRoom(growing, 1<<20-held+1), true)
	equal(t, []bool{r.cache.peek(growing) != nil, r.cache.peek(key{"t", "old"}) != nil, r.cache.peek(key{"t", "recent"}) != nil},
		[]bool{true, false, true})
}

func TestAnIndexOverTheBudgetStaysWhileItIsTheLatest(t *testing.T) {
	r := open(t, InMemory, Limits{IndexBytes: 1})
	r.upload("s", files{"a": "x"})
	r.index("s")
	equal(t, r.tokenizer.files.Load(), int64(1))
}

func TestOnlyUnusedSessionsExpire(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store string) {
		r := open(t, store, Limits{})
		for _, name := range []string{"idle", "completed", "uploaded"} {
			r.upload(name, files{"a": "x"})
		}
		_, err := r.store.writes.ExecContext(t.Context(), "UPDATE sessions SET used = 0")
		must(t, err)
		must(t, r.sweep(t.Context()))
		r.index("completed")
		r.upload("uploaded", nil)
		infos, err := r.List(t.Context(), "t")
		must(t, err)
		equal(t, len(infos), 3)
		must(t, r.Close())

		r = open(t, store, Limits{Expiry: time.Hour})
		must(t, r.sweep(t.Context()))
		infos, err = r.List(t.Context(), "t")
		must(t, err)
		equal(t, []any{len(infos), infos[0].Name, infos[1].Name}, []any{2, "completed", "uploaded"})
	})
}

func TestExpiryRunsByItself(t *testing.T) {
	r := open(t, InMemory, Limits{Expiry: 20 * time.Millisecond})
	r.upload("s", nil)
	eventually(t, "it expires", func() bool {
		_, err := r.Get(t.Context(), "t", "s")
		return errors.Is(err, fault.ErrNoSession)
	})
}

func TestStagesAreObservedOncePerChange(t *testing.T) {
	registry := prometheus.NewRegistry()
	r := open(t, InMemory, Limits{})
	r.config.Stages = metrics.NewStages(registry)
	r.upload("s", files{"a": "x"})
	r.upload("s", files{"a": "x"})
	families, err := registry.Gather()
	must(t, err)
	counts := map[string]uint64{}
	for _, series := range families[0].GetMetric() {
		if n := series.GetHistogram().GetSampleCount(); n > 0 {
			counts[series.GetLabel()[0].GetValue()] = n
		}
	}
	equal(t, counts, map[string]uint64{"ngram_inputs": 1, "ngram_build": 1})
}
