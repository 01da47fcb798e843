package structure

import (
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
)

var samples = []struct {
	path, text string
	structures []string
	prints     []string
}{
	{
		"a.py",
		"# if print(x)\nclass É:\n    def f(self): ...\n    def g(self, match):\n        \"\"\"for while\"\"\"\n" +
			"        door.open(); open('try')\n        match match:\n            case 1: print(len(x), \")\")\n",
		[]string{"class", "def", "self", "def", "self", "open", "match", "case", "print", "len"},
		[]string{`print(len(x), ")")`},
	},
	{
		"A.java",
		"/* new */ class A { void f() throws E { System.out\n.println(\"if\" + A.class); xs.add(new B()); } }",
		[]string{"class", "void", "throws", "System.out.println", "add", "new"},
		[]string{`println("if" + A.class)`},
	},
	{
		"a.CPP",
		"#include <vector>\n// for\nint f() {\n  std::vector<int> v;\n  std::cout << g(\"if;\") << std::endl;\n  cerr<<1;\n  return list;\n}",
		[]string{"vector", "cout", "endl", "cerr", "return"},
		[]string{`cout << g("if;") << std::e`, "cerr<<1;"},
	},
	{
		"a.kt",
		"data class A(val data: List<Int>)\n// fun\nfun f() { if (x) println(\"when\") }\n",
		[]string{"data class", "List", "fun", "if", "println"},
		[]string{`println("when")`},
	},
	{
		"a.jl",
		"#= for =#\nfunction f(xs)\n    push!(xs, \"while\")\n    println(g(print(1)))\nend\nprint(",
		[]string{"function", "push!", "println", "print", "end", "print"},
		[]string{"print(1)", "println(g(print(1)))"},
	},
	{
		"a.go",
		"package a\n// func\nconst t = `{{ if .A }}{{ range .B }}`\nfunc f(m map[int][]int) {\n\tif err != nil {\n\t\tfmt.Println(\"for\")\n\t}\n}\n",
		[]string{"func", "map", "[]", "if", "err != nil", "fmt.Println"},
		[]string{`Println("for")`},
	},
}

func TestScanFindsStructuresOutsideCommentsAndStrings(t *testing.T) {
	for _, sample := range samples {
		t.Run(sample.path, func(t *testing.T) {
			language := LanguageOf(sample.path)
			layout := language.Scan(sample.text)
			var structures, prints []string
			for i := 0; i < len(layout.Lexemes); i++ {
				if name := layout.Lexemes[i].Structure; name != "" {
					structures = append(structures, name)
					i += len(lexemePattern.FindAllString(name, -1)) - 1
				}
			}
			for _, p := range layout.Prints {
				prints = append(prints, sample.text[p.Name:p.Close+1])
			}
			if diff := cmp.Diff(sample.structures, structures); diff != "" {
				t.Errorf("structures (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(sample.prints, prints); diff != "" {
				t.Errorf("prints (-want +got):\n%s", diff)
			}
			if !language.MayPrint(sample.text) || language.MayPrint("x = 1") {
				t.Error("MayPrint is wrong")
			}
		})
	}
}

// A pattern that its own lexer takes for a comment or a string would silently never match.
func TestEveryPatternMatchesItself(t *testing.T) {
	for _, language := range Languages() {
		for group := range InputOutput + 1 {
			if len(language.Structures[group]) == 0 {
				t.Errorf("%s has no %s", language.Name, group)
			}
			for _, text := range language.Structures[group] {
				if slices.Contains(language.Soft, text) {
					continue
				}
				layout := language.Scan(text + " x\n")
				if got := layout.At(0, len(text)).Group; got != group {
					t.Errorf("%s: %q is in %s, want %s", language.Name, text, got, group)
				}
			}
		}
	}
}

func TestAtPrefersTheMostSpecificLexeme(t *testing.T) {
	text := "xs.append(1)  # why"
	layout := LanguageOf("a.py").Scan(text)
	for part, want := range map[string]Group{"xs": OtherNames, ".app": DataStructures, "(1": OtherCode, "  ": Whitespace, " why": Prose} {
		start := strings.Index(text, part)
		if got := layout.At(start, start+len(part)).Group; got != want {
			t.Errorf("%q is in %s, want %s", part, got, want)
		}
	}
}

func FuzzScan(f *testing.F) {
	for i, sample := range samples {
		f.Add(uint8(i), sample.text)
	}
	f.Fuzz(func(t *testing.T, which uint8, text string) {
		if !utf8.ValidString(text) || strings.Contains(text, "\r") {
			t.Skip()
		}
		layout := Languages()[int(which)%len(Languages())].Scan(text)
		end := 0
		for _, lexeme := range layout.Lexemes {
			if lexeme.Start < end || lexeme.End > len(text) || strings.TrimFunc(text[end:lexeme.Start], unicode.IsSpace) != "" {
				t.Fatalf("lexeme %+v after byte %d", lexeme, end)
			}
			end = lexeme.End
		}
		for _, p := range layout.Prints {
			if p.Name >= p.Open || p.Open >= p.Close || p.Close >= len(text) {
				t.Fatalf("print %+v", p)
			}
		}
	})
}
