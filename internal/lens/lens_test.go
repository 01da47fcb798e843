package lens

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/lens/structure"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/source"
)

// sources returns n different files of Python and as many of Go. Each calls a function of the file before it.
func sources(n int) map[string]string {
	random := rand.New(rand.NewPCG(10, 10))
	files := map[string]string{}
	for i := range n {
		python, golang := "# </pre><script>é😀\n", "package a\n"
		for j := range 4 {
			x := random.IntN(1000)
			python += fmt.Sprintf("def f%d_%d(self, x):\n    if x > %d:\n        print('big', x)\n    return f%d_0(x)\n", i, j, x, (i+n-1)%n)
			golang += fmt.Sprintf("func f%d_%d(x int) int {\n\tfmt.Println(x + %d)\n\treturn f%d_0(x)\n}\n", i, j, x, (i+n-1)%n)
		}
		files[fmt.Sprintf("<b>%d.py", i)], files[fmt.Sprintf("a%d.go", i)] = python, golang
	}
	return files
}

func writeFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

var testOptions = Options{Lens: Tuned, Window: 128, Tokens: 1000, FitTokens: 1024, Threads: 1, Progress: io.Discard}

func run(ctx context.Context, m *model.Model, dir string, options Options) (*Results, error) {
	projects, err := task.Load(dir)
	if err != nil {
		return nil, err
	}
	folder, err := NewFolder(projects[0])
	if err != nil {
		return nil, err
	}
	return Run(ctx, m, folder, options)
}

func mustRun(t *testing.T, m *model.Model, dir string, options Options) *Results {
	t.Helper()
	results, err := run(t.Context(), m, dir, options)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// fingerprint is all of the results that do not name the fitted files.
func fingerprint(t *testing.T, r *Results) string {
	t.Helper()
	content, err := json.Marshal([]any{r.Divergence, r.All, r.Languages})
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func checkTunedIsCloser(t *testing.T, r *Results) {
	t.Helper()
	for layer := range r.Layers - 1 {
		if tuned, logit := r.Divergence.Tuned[layer], r.Divergence.Logit[layer]; !(0 < tuned && tuned < logit) {
			t.Errorf("layer %d: the tuned lens has a divergence of %g, and the logit lens %g", layer+1, tuned, logit)
		}
	}
	for _, language := range r.Languages {
		if slices.ContainsFunc(language.Paths, func(path string) bool { return slices.Contains(r.Fit.Files, path) }) {
			t.Errorf("fitted on %v, and measured %v", r.Fit.Files, language.Paths)
		}
	}
}

func TestTunedLensIsCloserOnHeldOutFiles(t *testing.T) {
	dir := writeFolder(t, sources(9))
	for _, arch := range modeltest.Architectures {
		t.Run(arch, func(t *testing.T) { checkTunedIsCloser(t, mustRun(t, modeltest.Tiny(t, arch), dir, testOptions)) })
	}
}

func TestRealModel(t *testing.T) {
	r := mustRun(t, modeltest.Real(t), ".", Options{Lens: Tuned, Window: 256, Tokens: 512, FitTokens: 1024, Progress: io.Discard})
	checkTunedIsCloser(t, r)
	// A study that is off by one position finds next to nothing.
	if r.All.Uncommon.Accuracy < 0.2 || r.All.Uncommon.NullShare < 0.1 {
		t.Errorf("accuracy is %.2f, and the share of null heads %.2f", r.All.Uncommon.Accuracy, r.All.Uncommon.NullShare)
	}
}

func TestSmallFolderIsMeasuredWhole(t *testing.T) {
	m, files := modeltest.Tiny(t, "llama"), sources(2)
	r := mustRun(t, m, writeFolder(t, files), Options{Lens: Logit, Window: 40, Tokens: 1 << 20, FitTokens: minFitTokens, Progress: io.Discard})
	want := 0
	for _, text := range files {
		want += len(m.Encode(nil, text)) - lead
	}
	if r.All.Tokens != want || r.All.Files != 4 || r.Fit != nil || r.Divergence.Tuned != nil {
		t.Errorf("measured %d tokens of %d files with the fit %v, want %d of 4 and none", r.All.Tokens, r.All.Files, r.Fit, want)
	}
	for _, l := range r.Languages {
		if l.Print[0].Tokens != 8 || l.Groups[structure.ForeignNames].Tokens == 0 {
			t.Errorf("%s has %d print statements and the groups %+v", l.Name, l.Print[0].Tokens, l.Groups)
		}
	}
}

// In a text that the model wrote greedily itself, its last layer is right about every token.
func TestPositionsPredictTheNextToken(t *testing.T) {
	m := modeltest.Tiny(t, "gpt2")
	s := &study{probe: newProbe(m.Engine.(Tap), len(m.Vocabulary().Pieces)), corpus: corpus{tokenizer: m.Tokenizer}}
	f := &file{tokens: m.Encode(nil, sources(1)["a0.go"])[:lead]}
	for range 12 {
		if err := s.probe.trace(t.Context(), f.tokens, 1); err != nil {
			t.Fatal(err)
		}
		logits := allLogits(s.probe.head, s.probe.hidden[s.probe.head.layers-1])
		f.tokens = append(f.tokens, int32(slices.Index(logits, slices.Max(logits))))
	}
	f.depths = make([]depth, len(f.tokens))
	if err := s.observe(t.Context(), nil, &window{file: f, from: lead, to: len(f.tokens)}, nil); err != nil {
		t.Fatal(err)
	}
	if slices.Contains(f.depths[lead:], never) {
		t.Errorf("the depths are %v", f.depths[lead:])
	}
}

func TestResultsDependOnTheTextAlone(t *testing.T) {
	m, files := modeltest.Tiny(t, "llama"), sources(9)
	want := fingerprint(t, mustRun(t, m, writeFolder(t, files), testOptions))
	for name, text := range sources(9) {
		files[name], files["z"+name] = "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), text
	}
	options := testOptions
	options.Threads = 2
	if fingerprint(t, mustRun(t, m, writeFolder(t, files), options)) != want {
		t.Error("copies, byte order marks, CRLF or threads changed the results")
	}
}

func TestCache(t *testing.T) {
	m, dir, options := modeltest.Tiny(t, "llama"), writeFolder(t, sources(9)), testOptions
	var err error
	if options.Cache, err = cache.Open(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	first := mustRun(t, m, dir, options)
	if fingerprint(t, mustRun(t, m, dir, options)) != fingerprint(t, first) || options.Cache.Reused() != 1 {
		t.Errorf("a second run reused %d lenses, or its results differ", options.Cache.Reused())
	}
	if mustRun(t, m, writeFolder(t, sources(10)), options); options.Cache.Reused() != 1 {
		t.Error("a lens fitted on other files was used")
	}
}

func TestReportShowsSourceAsText(t *testing.T) {
	files := sources(9)
	r, out := mustRun(t, modeltest.Tiny(t, "gpt2"), writeFolder(t, files), testOptions), filepath.Join(t.TempDir(), "out")
	if err := errors.Join(Prepare(out), r.Write(out), Prepare(out)); err != nil {
		t.Fatal(err)
	}
	page, _ := os.ReadFile(filepath.Join(out, PageFile))
	if bad := regexp.MustCompile(`<script|<b>|ZgotmplZ|NaN|src="http`).Find(page); bad != nil {
		t.Errorf("the page has %q", bad)
	}
	coloured := regexp.MustCompile(`(?s)<pre class="source">(.*?)</pre>`).FindSubmatch(page)[1]
	text := html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(string(coloured), ""))
	if want := files[r.Languages[0].shown.path]; text != want || strings.Count(string(coloured), "context only") != lead {
		t.Errorf("the page shows\n%s\nwant all but the lead of this measured:\n%s", coloured, want)
	}
	if content, _ := os.ReadFile(filepath.Join(out, ResultsFile)); !json.Valid(content) {
		t.Errorf("the results are %q", content)
	}
	if synced, _, err := source.Walk(filepath.Dir(out)); err != nil || len(synced) > 0 {
		t.Errorf("a sync of the folder around the report would upload %d files of it: %v", len(synced), err)
	}
}

func TestBadInput(t *testing.T) {
	m := modeltest.Tiny(t, "llama")
	untapped := &model.Model{Engine: struct{ model.Engine }{m.Engine}, Tokenizer: m.Tokenizer}
	logit := testOptions
	logit.Lens = Logit
	for _, c := range []struct {
		model   *model.Model
		files   map[string]string
		options Options
		want    string
	}{
		{m, map[string]string{"a.rs": "fn main() {}", "empty.py": "\n"}, testOptions, "no source files that the lens knows"},
		{m, sources(1), testOptions, "too little text to fit"},
		{m, map[string]string{"a.py": "x = 1\n"}, logit, "too little text to measure"},
		{untapped, sources(9), testOptions, "--engine cpu"},
	} {
		if _, err := run(t.Context(), c.model, writeFolder(t, c.files), c.options); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	if err := Prepare(writeFolder(t, map[string]string{PageFile: "a web site"})); err == nil {
		t.Error("someone else's page would be overwritten")
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := run(ctx, modeltest.Tiny(t, "llama"), writeFolder(t, sources(9)), testOptions); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
