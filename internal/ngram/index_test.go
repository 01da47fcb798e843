package ngram

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// texts returns every text of up to most tokens over an alphabet.
func texts(alphabet []int32, most int) [][]int32 {
	all := [][]int32{nil}
	for i := 0; len(all[i]) < most; i++ {
		for _, token := range alphabet {
			all = append(all, append(slices.Clone(all[i]), token))
		}
	}
	return all
}

func TestEverySmallProjectAgainstNaive(t *testing.T) {
	setFrequent(t, 1)
	empty := New(testPieces)
	alphabet := spell(t, "a", "(", ")")
	for _, text := range texts(alphabet, 6) {
		cut := len(text) / 3
		n := naive{empty.vocabulary, map[string][]int32{"x": text[:cut], "y": text[cut:]}}
		x := empty.Update([]File{{"x", text[:cut]}, {"y", text[cut:]}}, nil)
		n.check(t, x, "new", nil, texts(alphabet, 2)...)
		n.check(t, x, "x", text[:len(text)/2], nil, text)
	}
}

func TestRandomUpdatesAgainstNaive(t *testing.T) {
	ghosts, segments := 0, 0
	for seed := range uint64(12) {
		setFrequent(t, []int32{1, 4, 32, 512}[seed%4])
		random := rand.New(rand.NewPCG(seed, 1))
		x := New(testPieces)
		n, like := naive{x.vocabulary, map[string][]int32{}}, randomText(random, 200, nil)
		name := func() string { return fmt.Sprint("f", random.IntN(60)) }
		for update := range 25 {
			var put []File
			for range []int{random.IntN(3), 50}[max(1-update, 0)] {
				put = append(put, File{name(), randomText(random, 60, like)})
			}
			remove := []string{name(), name()}[:random.IntN(3)]
			before, filesBefore := x, naive{x.vocabulary, maps.Clone(n.files)}
			if seed%3 == 0 {
				x = x.update(put, remove, updater{})
			} else {
				x = x.Update(put, remove)
			}
			for _, path := range remove {
				delete(n.files, path)
			}
			for _, file := range put {
				n.files[file.Path] = file.Tokens
			}
			n.checkFiles(t, x)
			filesBefore.checkFiles(t, before)
			n.check(t, x, name(), randomText(random, 80, like), nil, like[:random.IntN(len(like)+1)])
			segments = max(segments, len(x.parts))
			for _, p := range x.parts {
				ghosts = max(ghosts, len(p.ghosts))
			}
		}
	}
	if ghosts < 2 || segments < 3 {
		t.Errorf("the updates reached only %d segments and %d ghosts of one", segments, ghosts)
	}
}

func (n naive) checkFiles(t *testing.T, x *Index) {
	t.Helper()
	var paths []string
	for file := range x.Files() {
		paths = append(paths, file.Path)
		if found, _ := x.File(file.Path); !slices.Equal(file.Tokens, n.files[file.Path]) || !slices.Equal(found.Tokens, file.Tokens) {
			t.Fatalf("%s holds %v and %v, want %v", file.Path, file.Tokens, found.Tokens, n.files[file.Path])
		}
	}
	if want := slices.Sorted(maps.Keys(n.files)); !slices.Equal(paths, want) || x.Len() != len(want) {
		t.Fatalf("%d files %v, want %v", x.Len(), paths, want)
	}
}

func TestDegenerateProjectsAgainstNaive(t *testing.T) {
	setFrequent(t, 16)
	empty := New(testPieces)
	repeated, copied := make([]int32, 2000), randomText(rand.New(rand.NewPCG(2, 2)), 90, nil)
	n := naive{empty.vocabulary, map[string][]int32{"repeated": repeated, "empty": nil}}
	for i := range 100 {
		n.files[fmt.Sprint("copy", i)] = copied
	}
	var files []File
	for path, tokens := range n.files {
		files = append(files, File{path, tokens})
	}
	x := empty.Update(files, nil)
	n.check(t, x, "copy7", nil, repeated[:5], repeated[:50], copied[:len(copied)/2], copied)
	n.check(t, x, "repeated", repeated[:40], nil)
}

func randomProject(folder string, files int) (project []File) {
	random := rand.New(rand.NewPCG(1, 3))
	for i := range files {
		tokens := make([]int32, 200)
		for at := range tokens {
			tokens[at] = int32(random.IntN(6))
		}
		project = append(project, File{fmt.Sprintf("%s/%d", folder, i), tokens})
	}
	return project
}

func TestAnUpdateSharesTheRest(t *testing.T) {
	project := randomProject("a", 200)
	x := New(testPieces).Update(project, nil)
	y := x
	for range 20 {
		y = y.Update(project[3:4], nil)
	}
	if len(y.parts) != 2 || y.parts[1].segment != x.parts[0].segment {
		t.Errorf("saving one file left %d segments, or rebuilt the large one", len(y.parts))
	}
}

func TestPatchPostponesWhatIsLargerThanTheChange(t *testing.T) {
	defer func(usual int) { patchTokens = usual }(patchTokens)
	patchTokens = 1000
	project := randomProject("a", 100)
	first := New(testPieces).Patch(project, nil)
	x := first
	for i := range 30 {
		x = x.Patch(project[i:i+1], nil)
	}
	if largest := x.parts[len(x.parts)-1]; first.Postponed() || !x.Postponed() || largest.segment != first.parts[0].segment {
		t.Fatalf("postponed: %t at first, and %t with %d segments after 30 edits", first.Postponed(), x.Postponed(), len(x.parts))
	}
	if y := x.Compact(); y.Postponed() || len(y.parts) != 1 || y.Size() > first.Size()*11/10 {
		t.Errorf("catching up left %d segments and %d bytes, from %d", len(y.parts), y.Size(), first.Size())
	}
	if y := x.Patch(project, nil); y.Postponed() {
		t.Error("replacing every file did not pay for a rebuild")
	}
}

func TestContinuationsOutliveAnUpdate(t *testing.T) {
	gathered := func(x *Index) int64 {
		before, counter := x.Size(), x.View("", nil).Counter(AllTokens, true)
		counter.Seek(nil, 0)
		counter.Continuations(nil, 0)
		return x.Size() - before
	}
	x := New(testPieces).Update(randomProject("a", 100), nil)
	if first, next := gathered(x), gathered(x.Update([]File{{"new", []int32{1}}}, nil)); next > first/4 {
		t.Errorf("gathered %d bytes at first, and %d after adding one token", first, next)
	}
}

func TestMemoryDoesNotGrowOverRenames(t *testing.T) {
	old := randomProject("a", 100)
	x := New(testPieces).Update(old, nil)
	fresh := x.Size()
	for _, folder := range []string{"b", "c", "d"} {
		renamed := randomProject(folder, 100)
		for i := range renamed {
			if x = x.Update(renamed[i:i+1], []string{old[i].Path}); x.Size() > fresh*13/10 {
				t.Fatalf("%d bytes after renames, from %d", x.Size(), fresh)
			}
		}
		old = renamed
	}
}

func TestUpdateCopiesTokens(t *testing.T) {
	tokens := []int32{1, 2}
	x := New(testPieces).Update([]File{{"x", tokens}}, nil)
	tokens[0] = 3
	if file, _ := x.File("x"); file.Tokens[0] != 1 {
		t.Error("the index shares its caller's tokens")
	}
}

func TestViewsRunBesideUpdates(t *testing.T) {
	project := randomProject("a", 30)
	x := New(testPieces).Update(project, nil)
	n := naive{x.vocabulary, map[string][]int32{}}
	for _, file := range project {
		n.files[file.Path] = file.Tokens
	}
	var group sync.WaitGroup
	for _, file := range project[:4] {
		group.Go(func() { x.Update(nil, []string{file.Path}) })
		group.Go(func() { n.check(t, x, file.Path, file.Tokens[:50], nil) })
	}
	group.Wait()
}

func TestLineBreaksAreOneToken(t *testing.T) {
	v := New(testPieces).Vocabulary()
	want := spell(t, "a", "  ", "\n", "b", "):\n", "a")
	for _, text := range [][]int32{
		spell(t, "a", "  ", "\n  ", "b", "):\n\n", "a"),
		spell(t, "a", "  ", "\n", "\n", "  ", "  ", "b", "):\n", "  ", "a"),
	} {
		if got := v.AppendCanonical(nil, text); !slices.Equal(got, want) {
			t.Errorf("the canonical form of %v is %v, want %v", text, got, want)
		}
	}
}

func TestIdentifiersAreCountedWithTheirEnd(t *testing.T) {
	x := New(testPieces).Update([]File{{"x", spell(t, "a", "b", " c", "b", "1", "(", "1", "b")}}, nil)
	counter := x.View("", nil).Counter(Identifiers, true)
	if length, inside := counter.Seek(spell(t, "(", "b"), 2); length != 1 || !inside {
		t.Fatalf("the context has %d tokens, inside %t", length, inside)
	}
	got := counter.Counts(nil, 1)
	if got.Total() != 3 || got.Of(x.vocabulary.End()) != 2 || got.Of(spell(t, "1")[0]) != 1 || got.Of(0) != 0 {
		t.Errorf("counts after b: %v", got)
	}
	if _, inside := counter.Seek(spell(t, "(", "1"), 2); inside {
		t.Error("a number is an identifier")
	}
}
