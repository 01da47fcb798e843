package prompt

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/ngram"
	"completer/internal/strategy"
)

const shipping = "def ship(parcel):\n    weight = parcel.weigh()\n    zone = lookup_zone(parcel)\n"

// filler returns lines that all differ.
func filler(name string, lines int) string {
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "%s%d = %d\n", name, i, i)
	}
	return text.String()
}

func cursorIn(tokenizer model.Tokenizer, files map[string]string, prefix, suffix string) strategy.Cursor {
	var put []ngram.File
	for path, text := range files {
		put = append(put, ngram.File{Path: path, Tokens: tokenizer.Encode(nil, text)})
	}
	return strategy.Cursor{
		Index: ngram.New(tokenizer.Vocabulary().Pieces).Update(put, nil), Path: "app/current.py",
		Prefix: tokenizer.Encode(nil, prefix), Suffix: tokenizer.Encode(nil, suffix),
	}
}

// spell returns a whole prompt, with its special tokens written out.
func spell(vocabulary *model.Vocabulary, frame Frame, cursor strategy.Cursor) string {
	pieces := slices.Clone(vocabulary.Pieces)
	for spelling, token := range vocabulary.Special {
		pieces[token] = spelling
	}
	return (&model.Vocabulary{Pieces: pieces}).Decode(slices.Concat(frame.Head, cursor.Prefix[frame.Start:]))
}

func TestPromptsFillTheBudgetAndNoMore(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, arch := range modeltest.Architectures {
		tokenizer := modeltest.Tokenizer(t, arch)
		builder, text := NewBuilder(tokenizer), strings.Repeat(filler("x", 30)+shipping, 8)
		whole := cursorIn(tokenizer, map[string]string{"a.py": text, "b.py": shipping, "empty.py": ""}, text, text)
		for range 150 {
			cursor, style, budget := whole, Style(random.IntN(3)), 2+random.IntN(1<<(2+random.IntN(9)))
			cursor.Prefix = cursor.Prefix[:random.IntN(len(cursor.Prefix))>>random.IntN(12)]
			cursor.Suffix = cursor.Suffix[:random.IntN(2)*random.IntN(len(cursor.Suffix))]
			frame := builder.Build(style, cursor, budget)
			size := len(frame.Head) + len(cursor.Prefix) - frame.Start
			if size > budget || size < min(budget, len(cursor.Prefix)) {
				t.Fatalf("%s, style %d: %d tokens from a prefix of %d and a budget of %d", arch, style, size, len(cursor.Prefix), budget)
			}
		}
	}
}

func TestSnippetsComeFromOtherFilesAndNeverFromTheStoredCopy(t *testing.T) {
	for _, arch := range modeltest.Architectures {
		tokenizer, prefix := modeltest.Tokenizer(t, arch), filler("x", 200)+shipping
		cursor := cursorIn(tokenizer, map[string]string{
			"app/current.py": prefix + "    return stale\n",
			"app/post.py":    shipping + "    return tariff\n",
			"app/other.py":   "print(other)\n",
		}, prefix, "")
		for style, want := range map[Style]string{RepoCoder: "\n#     return tariff\n", Project: "\n    return tariff\n"} {
			frame := NewBuilder(tokenizer).Build(style, cursor, 1024)
			text := spell(tokenizer.Vocabulary(), frame, cursor)
			if !strings.Contains(text, want) || strings.Contains(text, "stale") || !strings.HasSuffix(text, "x199 = 199\n"+shipping) {
				t.Errorf("%s, style %d:\n%s", arch, style, text)
			}
			has := func(path string) bool {
				return slices.ContainsFunc(frame.Sources, func(f ngram.File) bool { return f.Path == path })
			}
			if !has("app/post.py") || has(cursor.Path) {
				t.Errorf("%s, style %d: wrong sources %v", arch, style, frame.Sources)
			}
		}
	}
}

// Some tokenizers spell indentation a space at a time, so it may be longer than a snippet.
func TestSnippetsKeepDeepIndentation(t *testing.T) {
	deep := strings.Repeat(" ", 60) + "return tariff\n"
	for _, arch := range modeltest.Architectures {
		tokenizer := modeltest.Tokenizer(t, arch)
		cursor := cursorIn(tokenizer, map[string]string{"post.py": shipping + deep}, shipping, "")
		if text := spell(tokenizer.Vocabulary(), NewBuilder(tokenizer).Build(Project, cursor, 1024), cursor); !strings.Contains(text, "\n"+deep) {
			t.Errorf("%s:\n%s", arch, text)
		}
	}
}

func TestProjectQuotesTheFarPrefix(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "llama")
	cursor := cursorIn(tokenizer, nil, shipping+"    return tariff\n"+filler("x", 400)+shipping, "")
	if text := spell(tokenizer.Vocabulary(), NewBuilder(tokenizer).Build(Project, cursor, 512), cursor); !strings.Contains(text, "tariff") {
		t.Error(text)
	}
}

func TestRepoCoderMovesItsHitOnAndPutsTheBestLast(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "llama")
	lines := func(text string, n int) string { return strings.Repeat(text+"\n", n) }
	cursor := cursorIn(tokenizer, map[string]string{
		"best.py": lines("a", 10) + lines("q+z", 20) + lines("b", 10) + lines("c", 10),
	}, lines("q+z", 20), "")
	text := spell(tokenizer.Vocabulary(), NewBuilder(tokenizer).Build(RepoCoder, cursor, 1024), cursor)
	want := "# the below code fragment can be found in:\n# best.py\n" + lines("# q+z", 10) + lines("# b", 10) + "\n" + lines("q+z", 20)
	if !strings.HasSuffix(text, want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", text, want)
	}
}

func TestFillInTheMiddle(t *testing.T) {
	tokenizer := modeltest.Tokenizer(t, "qwen2")
	files := map[string]string{"post.py": shipping + "    return tariff\n"}
	cursor := cursorIn(tokenizer, files, shipping+"    return", "\n# <|fim_middle|>\n")
	frame := NewBuilder(tokenizer).Build(Project, cursor, 1024)
	want := "<|file_sep|>post.py\n" + files["post.py"] + "\n<|file_sep|>app/current.py\n<|fim_prefix|>" + shipping +
		"<|fim_suffix|>\n# <|fim_middle|>\n<|fim_middle|>    return"
	if got := spell(tokenizer.Vocabulary(), frame, cursor); got != want || !frame.FillsMiddle {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if middle := tokenizer.Vocabulary().Special["<|fim_middle|>"]; slices.Index(frame.Head, middle) != len(frame.Head)-1 {
		t.Error("the marker must end the head, and the suffix's mention of it must stay text")
	}
	if cursor.Suffix = nil; NewBuilder(tokenizer).Build(Project, cursor, 1024).FillsMiddle {
		t.Error("there is no middle without a suffix")
	}
}

func TestStarCoderMarkers(t *testing.T) {
	special := map[string]int32{"<fim_prefix>": 1, "<fim_middle>": 2, "<fim_suffix>": 3, "<file_sep>": 4}
	if m := markersOf(&model.Vocabulary{Special: special}); !m.present || m.prefix != 1 || m.middle != 2 || m.suffix != 3 || m.file[0] != 4 {
		t.Errorf("got %+v", m)
	}
	if delete(special, "<fim_middle>"); markersOf(&model.Vocabulary{Special: special}).present {
		t.Error("two markers are not enough")
	}
}

func TestCommentMark(t *testing.T) {
	for path, want := range map[string]string{"a.go": "//", "a.TSX": "//", "a.sql": "--", "a.py": "#", "a.s": "#", "Makefile": "#"} {
		if got := commentMark(path); got != want {
			t.Errorf("%s: %q, want %q", path, got, want)
		}
	}
}
