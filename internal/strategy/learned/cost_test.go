package learned

import (
	"fmt"
	"go/build"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/model"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
	"completer/internal/ngram"
	"completer/internal/prompt"
	"completer/internal/strategy"
)

// goSources returns the first bytes of Go's own source.
func goSources(b *testing.B, tokenizer model.Tokenizer, bytes int) (files []ngram.File) {
	root := os.DirFS(filepath.Join(build.Default.GOROOT, "src"))
	err := fs.WalkDir(root, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || bytes <= 0 || !strings.HasSuffix(path, ".go") {
			return err
		}
		if text, err := fs.ReadFile(root, path); err == nil && len(text) > 0 {
			files, bytes = append(files, ngram.File{Path: path, Tokens: tokenizer.Encode(nil, string(text))}), bytes-len(text)
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	return files
}

// BenchmarkCost times a prompt, and the hook from its start through the end of a line, at random lines of a project.
func BenchmarkCost(b *testing.B) {
	tokenizer, err := load.Tokenizer(b.Context(), modeltest.RealName(b), nil)
	if err != nil {
		b.Fatal(err)
	}
	pieces, builder := tokenizer.Vocabulary().Pieces, prompt.NewBuilder(tokenizer)
	for _, megabytes := range []int{10, 100} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			files, random := goSources(b, tokenizer, megabytes<<20), rand.New(rand.NewPCG(1, 2))
			index := ngram.New(pieces).Update(files, nil)
			lexicon, unsteered := lexiconOf(index.Vocabulary()), randomProbs(random, len(pieces), 0)
			draw := func() (cursor strategy.Cursor, line []int32) {
				file := files[random.IntN(len(files))]
				at := random.IntN(len(file.Tokens))
				start := lexicon.LineStart(file.Tokens, at)
				end := slices.IndexFunc(file.Tokens[at:], func(token int32) bool { return strings.Contains(pieces[token], "\n") })
				return strategy.Cursor{Index: index, Path: file.Path, Prefix: file.Tokens[:start]}, file.Tokens[start:min(at+end+1, start+64)]
			}
			b.Run("prompt", func(b *testing.B) {
				for b.Loop() {
					cursor, _ := draw()
					builder.Build(prompt.Project, cursor, 1024)
				}
			})
			b.Run("line", func(b *testing.B) {
				tokens, probs := 0, slices.Clone(unsteered)
				for b.Loop() {
					cursor, line := draw()
					hook := embeddedMixer(b).Start(cursor)
					for i := range line {
						copy(probs, unsteered)
						hook.Steer(line[:i], probs)
					}
					tokens += len(line)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(tokens), "µs/token")
			})
		})
	}
}
