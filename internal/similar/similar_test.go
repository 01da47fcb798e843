package similar

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"completer/internal/model/modeltest"
	"completer/internal/ngram"
)

func TestLexicon(t *testing.T) {
	pieces := []string{"", "foo", " Foo", ".foo", "bar", "foobar", "\n", "\n    ", "):\n", "(("}
	entries := NewLexicon(pieces).Entries
	for token, want := range []int32{0, 1, 1, 1, 4, 5, 6, 6, 8, 9} {
		if got := entries[token].Symbol; got != want {
			t.Errorf("%q has the symbol %q, want %q", pieces[token], pieces[got], pieces[want])
		}
	}
	if entries[3].NameHash*entries[4].Shift+entries[4].Hash != entries[5].Hash {
		t.Error("a name in two tokens has another hash than in one")
	}
	for token, want := range map[int]Kind{0: 0, 1: Joins | Name | Whole, 2: Name | Whole, 3: Name, 7: Break | Blank, 8: Break} {
		if got := entries[token].Kind; got != want {
			t.Errorf("%q is of kind %b, want %b", pieces[token], got, want)
		}
	}
	if entries[8].Opens != -1 || entries[9].Opens != 2 {
		t.Errorf("brackets opened: %d and %d, want -1 and 2", entries[8].Opens, entries[9].Opens)
	}
}

// Scan keeps running sums. The definition weighs each symbol's latest occurrence.
func TestScanMatchesItsDefinition(t *testing.T) {
	pieces := strings.Split("\n a b c d e f g h i j k l m n o p", " ")
	random := rand.New(rand.NewPCG(1, 1))
	tokens := make([]int32, 200)
	for i := range tokens {
		tokens[i] = random.Int32N(int32(len(pieces)))
	}
	index := ngram.New(pieces)
	search := NewSearch(NewLexicon(pieces), index, "", index.View("", nil))
	search.Focus(tokens[:9])
	lines := search.Scan(nil, tokens, 0, len(tokens))
	if len(lines) < 5 {
		t.Fatalf("only %d lines", len(lines))
	}
	for _, line := range lines {
		before := slices.DeleteFunc(slices.Clone(tokens[:line.Pos]), func(token int32) bool { return token == 0 })
		slices.Reverse(before)
		var want float32
		for _, term := range search.terms[1:] {
			if age := slices.Index(before, term.symbol); age >= 0 {
				want += term.far * farWeights[age]
			}
		}
		if math.Abs(float64(line.Far-want)) > 1e-4 {
			t.Errorf("at %d: similarity %g, want %g", line.Pos, line.Far, want)
		}
	}
}

func TestFindLeadsToTheLineAfterSimilarCode(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "llama")
	const context = "def ship(parcel):\n    weight = parcel.weigh()\n    zone = lookup_zone(parcel)\n"
	files := []ngram.File{
		{Path: "current.py", Tokens: tokenizer.Encode(nil, context+"    return stale\n")},
		{Path: "post.py", Tokens: tokenizer.Encode(nil, "import os\n"+strings.ReplaceAll(context, "ship", "send")+"    return tariff\n")},
	}
	for i := range 40 {
		files = append(files, ngram.File{Path: fmt.Sprint(i, ".py"), Tokens: tokenizer.Encode(nil, "def f(x):\n    y = x.get()\n    return y\n")})
	}
	vocabulary := tokenizer.Vocabulary()
	index := ngram.New(vocabulary.Pieces).Update(files, nil)
	view := index.View("current.py", tokenizer.Encode(nil, context))
	search := NewSearch(NewLexicon(vocabulary.Pieces), index, "current.py", view)
	search.Focus(view.Match(nil).Context)
	hit := search.Find(8)[0]
	if got := strings.TrimSpace(vocabulary.Decode(hit.Tokens[hit.Pos:])); hit.Path != "post.py" || got != "return tariff" {
		t.Errorf("the best hit is %q in %s", got, hit.Path)
	}
}

func TestANewFileFindsTheOpeningsOfItsRelatives(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "llama")
	var files []ngram.File
	for _, path := range []string{"a.go", "shop/cart.go", "shop/cart_test.go", "shop/new_test.go", "shop/notes_test.md"} {
		files = append(files, ngram.File{Path: path, Tokens: tokenizer.Encode(nil, "package shop\n")})
	}
	pieces := tokenizer.Vocabulary().Pieces
	index := ngram.New(pieces).Update(append(files, ngram.File{Path: "shop/empty.go"}), nil)
	search := NewSearch(NewLexicon(pieces), index, "shop/new_test.go", index.View("shop/new_test.go", nil))
	search.Focus(nil)
	var got []string
	for _, hit := range search.Find(8) {
		got = append(got, fmt.Sprint(hit.Path, ":", hit.Pos))
	}
	if want := []string{"shop/cart_test.go:0", "shop/cart.go:0", "a.go:0"}; !slices.Equal(got, want) {
		t.Errorf("found %v, want %v", got, want)
	}
}

func TestCloseness(t *testing.T) {
	for other, want := range map[string]float32{"a/b/y": 1, "a/y": 0.5, "a/b/c/y": 0.5, "a/bc/y": 1.0 / 3} {
		if got := Closeness("a/b/x", other); got != want {
			t.Errorf("%s: %g, want %g", other, got, want)
		}
	}
}
