package session

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"completer/internal/model"
	"completer/internal/ngram"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// byteTokenizer has a token for each byte, so an index can be read back exactly. It counts the files that it encodes.
type byteTokenizer struct {
	files atomic.Int64
	// gate, if set, is received from before each file.
	gate chan struct{}
}

var byteVocabulary = func() *model.Vocabulary {
	v := new(model.Vocabulary)
	for b := range 256 {
		v.Pieces = append(v.Pieces, string([]byte{byte(b)}))
	}
	return v
}()

func (b *byteTokenizer) Vocabulary() *model.Vocabulary { return byteVocabulary }

func (b *byteTokenizer) Encode(dst []int32, text string) []int32 {
	b.files.Add(1)
	if b.gate != nil {
		<-b.gate
	}
	for i := range len(text) {
		dst = append(dst, int32(text[i]))
	}
	return dst
}

// replica is a Manager under test. Its helpers act for the tenant "t".
type replica struct {
	*Manager
	t         *testing.T
	tokenizer *byteTokenizer
}

func open(t *testing.T, store string, limits Limits) replica {
	t.Helper()
	tokenizer := new(byteTokenizer)
	m, err := Open(t.Context(), Config{Store: store, Tokenizer: tokenizer, Empty: ngram.New(byteVocabulary.Pieces), Limits: limits})
	must(t, err)
	t.Cleanup(func() { m.Close() })
	return replica{m, t, tokenizer}
}

// files maps paths to contents. In an upload, the content gone deletes.
type files map[string]string

const gone = "(gone)"

func (f files) changes() iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		for _, path := range slices.Sorted(maps.Keys(f)) {
			change := Change{Path: path, Delete: f[path] == gone}
			if !change.Delete && f[path] != "" {
				change.Content = []byte(f[path])
			}
			if !yield(change, nil) {
				return
			}
		}
	}
}

func (r replica) try(name string, f files) error {
	_, err := r.Upload(r.t.Context(), "t", name, f.changes())
	return err
}

func (r replica) upload(name string, f files) Result {
	r.t.Helper()
	result, err := r.Upload(r.t.Context(), "t", name, f.changes())
	must(r.t, err)
	return result
}

func (r replica) index(name string) *ngram.Index {
	r.t.Helper()
	index, err := r.Index(r.t.Context(), "t", name)
	must(r.t, err)
	return index
}

func contents(index *ngram.Index) files {
	f := files{}
	for file := range index.Files() {
		f[file.Path] = byteVocabulary.Decode(file.Tokens)
	}
	return f
}

// ended returns the files as an index holds them, with a break after the last line.
func (f files) ended() files {
	ended := maps.Clone(f)
	for path, text := range f {
		if text != "" {
			ended[path] = strings.TrimSuffix(text, "\n") + "\n"
		}
	}
	return ended
}

// holds checks a session's index, and that the store counts as many files.
func (r replica) holds(name string, want files) {
	r.t.Helper()
	equal(r.t, contents(r.index(name)), want.ended())
	hashes, err := r.Files(r.t.Context(), "t", name)
	must(r.t, err)
	info, err := r.Get(r.t.Context(), "t", name)
	must(r.t, err)
	equal(r.t, []int{len(hashes), int(info.Files)}, []int{len(want), len(want)})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for range 4000 {
		if done() {
			return
		}
		time.Sleep(5 * time.Millisecond)
	}
	t.Fatal("gave up waiting until " + what)
}
