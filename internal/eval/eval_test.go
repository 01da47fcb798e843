package eval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"completer/internal/eval/cache"
	"completer/internal/eval/task"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/strategy/preset"
)

// spy records the text of every sequence that the engine runs.
type spy struct {
	model.Engine
	vocabulary *model.Vocabulary
	mu         sync.Mutex
	sequences  map[int][]int32
	texts      []string
	tokens     int
	// onForward, if set, runs before each pass.
	onForward func()
}

func (s *spy) Forward(ctx context.Context, spans []model.Span) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.onForward != nil {
		s.onForward()
	}
	for _, span := range spans {
		s.sequences[span.Sequence] = slices.Concat(s.sequences[span.Sequence][:span.Pos], span.Tokens)
		s.texts = append(s.texts, s.vocabulary.Decode(s.sequences[span.Sequence]))
		s.tokens += len(span.Tokens)
	}
	return s.Engine.Forward(ctx, spans)
}

func (s *spy) Copy(dst, src, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sequences[dst] = slices.Clone(s.sequences[src][:n])
	s.Engine.Copy(dst, src, n)
}

// copyPreset follows the longest match in the index and ignores the model, so it repeats whatever the index holds.
const copyPreset = `[{"name": "copy", "strategy": {"order": 8, "smoothing": "simple-backoff", "blend": "fixed", "weight": 1}}]`

func newConfig(t *testing.T, files []task.File, presets ...string) (Config, *spy) {
	t.Helper()
	presetsFile := filepath.Join(t.TempDir(), "presets.json")
	if err := os.WriteFile(presetsFile, []byte(copyPreset), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := preset.Load(preset.Options{PresetsFile: presetsFile})
	if err != nil {
		t.Fatal(err)
	}
	m := *modeltest.Tiny(t, "llama")
	engine := &spy{Engine: m.Engine, vocabulary: m.Vocabulary(), sequences: map[int][]int32{}}
	m.Engine = engine
	config := Config{
		Model: &m, Presets: set, Projects: []*task.Project{task.NewProject("shop", files)},
		Conditions: Conditions{PromptTokens: 256}, Parallel: 1, Progress: io.Discard,
	}
	for _, name := range presets {
		config.Settings = append(config.Settings, Setting{Preset: name})
	}
	return config, engine
}

func run(t *testing.T, config Config) *Results {
	t.Helper()
	results, err := Run(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return results
}

// The answer is planted at the cursor and three times after it, with the same context. The control shows that the
// test would see a leak: the same text in another file is suggested at once.
func TestTheAnswerReachesNeitherIndexNorPrompt(t *testing.T) {
	const context, answer = "launch_code = vault.", "zqxjk(7391)"
	prefix := "import vault\n" + context
	suffix := strings.Repeat("\n"+context+answer, 3) + "\n"
	for _, control := range []bool{false, true} {
		files := []task.File{{Path: "main.py", Text: prefix + answer + suffix}, {Path: "vault.py", Text: "import os\nlaunch = 1\n"}}
		if control {
			files[1].Text = files[0].Text
		}
		config, engine := newConfig(t, files, "copy")
		for _, p := range config.Presets.All() {
			config.Settings = append(config.Settings, Setting{Preset: p.Name})
		}
		config.Tasks = []task.Task{{Kind: task.Line, Project: "shop", Path: "main.py", Prefix: prefix, Target: answer, Suffix: suffix}}
		results := run(t, config)
		suggested := slices.ContainsFunc(results.Suggestions, func(s Suggestion) bool { return strings.Contains(s.Answer, answer[:3]) })
		prompted := slices.ContainsFunc(engine.texts, func(text string) bool { return strings.Contains(text, answer[:3]) })
		if suggested != control || prompted != control {
			t.Errorf("answer in another file: %v, but suggested: %v, and seen by the model: %v", control, suggested, prompted)
		}

		config.Settings, config.Sweep = config.Settings[:1], true
		if bound := run(t, config).Kinds[0].Sweep.Grids[0].UpperBound.Accuracy.Value; bound != 100*indicator(control) {
			t.Errorf("answer in another file: %v, but the sweep's upper bound is %v", control, bound)
		}
	}
}

// shop has files that repeat each other, so that the index alone gets many tasks right.
func shop() []task.File {
	files := []task.File{{Path: "prices.py", Text: "def load_price(item):\n    return item\n"}}
	for i, name := range []string{"cart", "order", "bill"} {
		text := fmt.Sprintf("import prices\ndef %s_total(items):\n", name)
		for j := range 6 {
			text += fmt.Sprintf("    unit_price = prices.load_price(items[%d])\n    %s_%d = unit_price\n", i*j%2, name, j)
		}
		files = append(files, task.File{Path: name + ".py", Text: text})
	}
	return files
}

func withTasks(t *testing.T, config Config, options task.Options) Config {
	t.Helper()
	var err error
	if config.Tasks, err = task.Build(t.Context(), config.Projects, config.Model, options); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestTeacherForcingAgreesWithGeneration(t *testing.T) {
	config, _ := newConfig(t, shop(), "none", "tic")
	config.Sweep, config.Parallel = true, 3
	results := run(t, withTasks(t, config, task.Options{Kinds: []task.Kind{task.Identifier}, Count: 30, Window: 4}))
	rows, sweep := results.Kinds[0].Rows, results.Kinds[0].Sweep
	tic := sweep.Grids[slices.IndexFunc(sweep.Grids, func(g Grid) bool { return g.ChosenSetting == "k = 19, w = 0.5" })]
	if rows[1].ExactMatch.Gain.Value <= 0 {
		t.Errorf("tic gains %v over a random model", rows[1].ExactMatch.Gain.Value)
	}
	if diff := cmp.Diff([]Score{rows[0].ExactMatch, rows[1].ExactMatch}, []Score{sweep.Model.Accuracy, tic.Chosen.Accuracy}); diff != "" {
		t.Errorf("generated (-) and teacher-forced (+) differ:\n%s", diff)
	}
	for _, g := range sweep.Grids {
		for _, point := range g.Points {
			if point.Accuracy > g.UpperBound.Accuracy.Value || point.NextToken > g.UpperBound.NextToken.Value {
				t.Errorf("%s: %+v is above the upper bound", g.Name, point)
			}
		}
	}
}

func TestAWindowSharesOnePrefill(t *testing.T) {
	config, _ := newConfig(t, []task.File{{Path: "long.py", Text: strings.Repeat("value = other + 1\n", 200)}}, "none", "tic")
	config = withTasks(t, config, task.Options{Kinds: []task.Kind{task.WholeLine}, Count: 8, Window: 8})
	if config.Tasks[0].Line() < 60 {
		t.Fatal("the window must be deep enough in the file for its prompt to be cut")
	}
	for i, timings := range run(t, config).Timings {
		fresh := 8 * (timings.PromptTokens - timings.CachedTokens)
		if limit := []float64{256 + 8*4, 8 * 4}[i]; fresh > limit || timings.PromptTokens < 128 {
			t.Errorf("%s prefilled %.0f tokens, want at most %.0f, for prompts of %.0f", timings, fresh, limit, timings.PromptTokens)
		}
	}
}

func TestResumesAfterAnInterruption(t *testing.T) {
	config, engine := newConfig(t, shop(), "none", "copy")
	config.Sweep = true
	config = withTasks(t, config, task.Options{Kinds: task.Kinds[:5], Count: 2, Window: 2})
	want := run(t, config)
	whole, dir := engine.tokens, t.TempDir()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	engine.onForward = func() {
		if engine.tokens > whole*3/2 {
			interrupt()
		}
	}
	config.Cache = openCache(t, dir)
	if _, err := Run(ctx, config); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the interruption", err)
	}

	config.Cache, config.Parallel = openCache(t, dir), 4
	if diff := cmp.Diff(want.Kinds, run(t, config).Kinds); diff != "" || config.Cache.Reused() == 0 {
		t.Errorf("reused %d outcomes, and the results differ by:\n%s", config.Cache.Reused(), diff)
	}
	config.Cache, engine.tokens = openCache(t, dir), 0
	if run(t, config); engine.tokens > 1 {
		t.Errorf("a finished run took %d tokens to repeat, more than warming the model", engine.tokens)
	}
	config.Cache, config.Projects = openCache(t, dir), []*task.Project{task.NewProject("shop", shop()[1:])}
	if run(t, config); config.Cache.Reused() > 0 {
		t.Error("outcomes were reused after the project changed")
	}
}

func openCache(t *testing.T, dir string) *cache.Cache {
	t.Helper()
	c, err := cache.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestOnlyProjectsWithTasksAreIndexed(t *testing.T) {
	config, _ := newConfig(t, shop(), "none")
	config.Projects = append(config.Projects, task.NewProject("idle", shop()[1:]))
	if indexed := run(t, withTasks(t, config, task.Options{Kinds: task.Kinds[:1], Count: 1})).Projects; len(indexed) != 1 {
		t.Errorf("indexed %+v", indexed)
	}
}

func TestEveryOutputOfASingleTaskIsWellFormed(t *testing.T) {
	config, _ := newConfig(t, shop(), "none", "tic")
	config.Sweep = true
	results := run(t, withTasks(t, config, task.Options{Kinds: task.Kinds[:5], Count: 1}))
	var text, page strings.Builder
	encoded, err := json.Marshal(results)
	if err := errors.Join(err, results.WriteText(&text), results.Page().Write(&page)); err != nil {
		t.Fatal(err)
	}
	for _, output := range []string{string(encoded), text.String(), page.String()} {
		if !strings.Contains(output, "N-gram top-k") || strings.Contains(output, " NaN") || strings.Contains(output, "unit_price") {
			t.Errorf("an output lacks the sweep, or holds NaN or code:\n%.2000s", output)
		}
	}
}

func near(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
