package ngram

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func withPaths(paths ...string) *Index {
	var files []File
	for _, path := range paths {
		files = append(files, File{path, make([]int32, 10)})
	}
	return New(testPieces).Update(files, nil)
}

func TestResolve(t *testing.T) {
	x := withPaths("util.py", "pkg/util.py", "pkg/a/main.py", "pkg/b/main.py")
	for name, want := range map[string]string{
		"util.py": "util.py", "/home/me/p/pkg/util.py": "pkg/util.py", "C:/p/util.py": "util.py",
		"a/main.py": "pkg/a/main.py", "main.py": "", "til.py": "", "/p/mypkg/a/main.py": "", "": "",
	} {
		if got, ok := x.Resolve(name); got != want || ok != (want != "") {
			t.Errorf("%q resolves to %q, %t; want %q", name, got, ok, want)
		}
	}
}

func TestIdentify(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	text := func(n int) (tokens []int32) {
		for range n {
			tokens = append(tokens, 'a'+int32(random.IntN(26)))
		}
		return tokens
	}
	licence, twin := text(300), text(400)
	files := []File{{"twin1", twin}, {"twin2", twin}}
	for i := range 20 {
		files = append(files, File{fmt.Sprint(i), slices.Concat(licence, text(2000))})
	}
	x, five := (&Index{vocabulary: characters}).Update(files, nil), files[7].Tokens
	for _, c := range []struct {
		name, want string
		text       []int32
	}{
		{"the start, mostly boilerplate", "5", slices.Concat(five[:400], text(20))},
		{"a window with its end edited", "5", slices.Concat(five[900:1050], text(50))},
		{"only boilerplate", "", licence},
		{"a new file that quotes a little", "", slices.Concat(text(400), five[900:1000])},
		{"one of two copies", "", twin},
		{"nothing", "", nil},
	} {
		if got, ok := x.Identify(c.text); got != c.want || ok != (c.want != "") {
			t.Errorf("%s: got %q, %t; want %q", c.name, got, ok, c.want)
		}
	}
}

func TestNear(t *testing.T) {
	x := withPaths("a/b/me", "a/b/z", "a/up", "a/b/c/down", "a/bb/cousin", "top", "x/y/far")
	for n, want := range map[Nearby]string{
		{"a/b/me", true, 1000}:     "[a/b/z:10]",
		{"a/b/me", false, 25}:      "[a/b/c/down:10 a/b/z:10 a/up:5]",
		{"a/b/me", false, 50}:      "[a/b/c/down:10 a/b/z:10 a/bb/cousin:10 a/up:10 top:10]",
		{"/else/where", false, 10}: "[top:10]",
	} {
		var got []string
		for file := range x.Near(n).Files() {
			got = append(got, fmt.Sprint(file.Path, ":", len(file.Tokens)))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%v: got %v, want %s", n, got, want)
		}
	}
}
