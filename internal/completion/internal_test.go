package completion

import (
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"completer/internal/model/modeltest"
)

func TestEditedEncodingEqualsAFreshOne(t *testing.T) {
	source, err := os.ReadFile("ending.go")
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range []string{"llama", "codegen", "qwen2"} {
		tokenizer, random := modeltest.Tokenizer(t, family), rand.New(rand.NewPCG(1, 2))
		var e encoding
		for range 40 {
			from := random.IntN(len(source))
			keep := max(0, len(e.text)-random.IntN(1<<random.IntN(14)))
			e = e.edit(tokenizer, e.text[:keep]+string(source[from:min(len(source), from+random.IntN(3000))]))
			if !slices.Equal(e.tokens, tokenizer.Encode(nil, e.text)) {
				t.Fatalf("%s: the tokens differ after an edit at byte %d of %d", family, keep, len(e.text))
			}
		}
	}
}

func TestTypistsAreBoundedInNumberAndSize(t *testing.T) {
	for bytes, want := range map[int64]int{1: maxTypists, maxTypistBytes / 8: 8 + 1} {
		var all typists
		for i := range 2 * maxTypists {
			all.get(typistKey{path: strconv.Itoa(i)}).bytes.Store(bytes)
		}
		if len(all.recent) != want {
			t.Errorf("%d typists of %d bytes are remembered, want %d", len(all.recent), bytes, want)
		}
	}
}

// FuzzEnding checks the promise behind streaming: text that was called certain is never taken back.
func FuzzEnding(f *testing.F) {
	f.Add("total = sum(", ")\nprint(total)", "map(int, é)) + 1\n", ", é", false)
	f.Add("func f() {", "\n}\n", "\n\ta()\n\ta()\n\ta()\n}\n", "", true)
	f.Add("x = ", " bar(1) + 2", "foo or bar(1) - bar(1) ", "", false)
	f.Fuzz(func(t *testing.T, prefix, suffix, text, stop string, block bool) {
		e, certain := newEnding(newBuffer(prefix, suffix), plainStops([]string{stop}), block), 0
		for n := range min(len(text), 300) + 1 {
			keep, finish := e.judge(text[:n], 0)
			interrupted, _ := e.judge(text[:n], FinishLength)
			if min(keep, interrupted) < certain || !utf8.ValidString(text[:keep]) || !block && strings.ContainsAny(text[:keep], "\r\n") {
				t.Fatalf("after %q: kept %d, or %d if interrupted, of which %d were certain", text[:n], keep, interrupted, certain)
			}
			if certain = keep; finish != 0 {
				return
			}
		}
	})
}
