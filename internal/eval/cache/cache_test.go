package cache

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// computes opens dir, and reports whether the result under key had to be computed.
func computes(t *testing.T, dir, key string, identity ...string) (computed bool) {
	t.Helper()
	c, err := Open(dir, identity...)
	check(t, err)
	got, err := Get(c, key, func() (string, error) { computed = true; return "value of " + key, nil })
	if err != nil || got != "value of "+key || computed == (c.Reused() == 1) {
		t.Fatalf("got %q, %v, with %d reused", got, err, c.Reused())
	}
	return computed
}

func results(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"+extension))
	return paths
}

func TestAResultBelongsToItsKeyAndIdentity(t *testing.T) {
	dir, weights := t.TempDir(), filepath.Join(t.TempDir(), "weights")
	check(t, os.WriteFile(weights, []byte("old"), 0o600))
	if !computes(t, dir, "a", weights) || computes(t, dir, "a", weights) || !computes(t, dir, "b", weights) || !computes(t, dir, "a", "other") {
		t.Error("a result was lost, or served another key or identity")
	}
	check(t, os.WriteFile(weights, []byte("newer"), 0o600))
	if !computes(t, dir, "a", weights) {
		t.Error("a result outlived its weights")
	}
}

func TestADamagedResultIsComputedAgain(t *testing.T) {
	dir := t.TempDir()
	computes(t, dir, "a")
	path := results(dir)[0]
	whole, err := os.ReadFile(path)
	check(t, err)
	for i := range whole {
		flipped := append([]byte{}, whole...)
		flipped[i]++
		for _, damaged := range [][]byte{whole[:i], flipped} {
			check(t, os.WriteFile(path, damaged, 0o600))
			if !computes(t, dir, "a") {
				t.Fatalf("reused %q", damaged)
			}
		}
	}
}

func TestAFailureIsNotKept(t *testing.T) {
	dir := t.TempDir()
	c, err := Open(dir)
	check(t, err)
	if _, err := Get(c, "a", func() (string, error) { return "half", os.ErrClosed }); !errors.Is(err, os.ErrClosed) || len(results(dir)) > 0 {
		t.Errorf("got %v, and kept %v", err, results(dir))
	}
}

func TestResultsArePrivateAndLastAWeekFromTheirLastUse(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	computes(t, dir, "used")
	computes(t, dir, "idle")
	notes := filepath.Join(dir, "notes.txt")
	check(t, os.WriteFile(notes, nil, 0o600))
	for range 2 {
		for _, path := range append(results(dir), notes, dir) {
			info, err := os.Stat(path)
			check(t, err)
			if info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
				t.Errorf("%s has the mode %v", path, info.Mode())
			}
			check(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(-4*24*time.Hour)))
		}
		if computes(t, dir, "used") {
			t.Error("a result in use was deleted")
		}
	}
	if _, err := os.Stat(notes); err != nil || len(results(dir)) != 1 {
		t.Errorf("%d results are left, want 1; and the user's own file: %v", len(results(dir)), err)
	}
}
