package session

import (
	"fmt"
	"strings"
	"testing"
)

func TestPostponedRebuildsHappenAndLoseNoUpload(t *testing.T) {
	r, want := open(t, InMemory, Limits{}), files{}
	text := func(n int) string { return strings.Repeat(fmt.Sprintln("line", n), 300) }
	for i := range 60 {
		want[fmt.Sprint(i)] = text(i)
	}
	r.upload("s", want)
	postponed := false
	for i := range 20 {
		want[fmt.Sprint(i)] = text(-i)
		r.upload("s", files{fmt.Sprint(i): text(-i)})
		postponed = postponed || r.index("s").Postponed()
	}
	equal(t, postponed, true)
	eventually(t, "the index is compact", func() bool { return !r.index("s").Postponed() })
	r.holds("s", want)
}

func TestUploadsDuringARebuildAreAddedToIt(t *testing.T) {
	r := open(t, InMemory, Limits{})
	r.upload("s", files{"a": "1", "b": "1", "c": "1"})
	old := *r.cache.peek(key{"t", "s"})
	r.upload("s", files{"a": "2", "b": gone, "d": "2"})
	equal(t, contents(r.rebuild(t.Context(), &old).index), files{"a": "2", "c": "1", "d": "2"}.ended())
	r.compacted.Store(&old)
	eventually(t, "a load has gone on from it", func() bool { return r.compacted.Load() == nil })
	r.holds("s", files{"a": "2", "c": "1", "d": "2"})
}
