package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"completer/internal/model"
	"completer/internal/report"
)

// wordTokenizer makes a token of each word with its leading space, and of each other byte, so that a test can tell
// where the cuts are. It knows only the words of the text that it was made from.
type wordTokenizer struct{ vocabulary model.Vocabulary }

var wordPattern = regexp.MustCompile(`(?s) ?[A-Za-z][a-z]*|.`)

func newWordTokenizer(project *Project) *wordTokenizer {
	w := new(wordTokenizer)
	for c := range 256 {
		w.vocabulary.Pieces = append(w.vocabulary.Pieces, string([]byte{byte(c)}))
	}
	for _, file := range project.Files {
		w.vocabulary.Pieces = append(w.vocabulary.Pieces, wordPattern.FindAllString(file.Text, -1)...)
	}
	return w
}

func (w *wordTokenizer) Encode(dst []int32, text string) []int32 {
	for _, word := range wordPattern.FindAllString(text, -1) {
		if id := slices.Index(w.vocabulary.Pieces, word); id >= 0 {
			dst = append(dst, int32(id))
			continue
		}
		for _, c := range []byte(word) {
			dst = append(dst, int32(c))
		}
	}
	return dst
}

func (w *wordTokenizer) Vocabulary() *model.Vocabulary { return &w.vocabulary }

func shop() *Project {
	return NewProject("shop", []File{
		{"README.md", "# Shop\n\nCall load_price(item) for a price.\n"},
		{"main.py", `import prices
def show(item):
    """Prints load_price(item).

    def fake_name(): more prose here
    """
    # total = load_price(item)
    total = prices.load_price(item[0], ")") + 1
    other_name = total + total
    third = load_price(total)  # why not
    pass
`},
		{"prices.py", "def load_price(item, mark):\n    pass\n"},
	})
}

func build(t *testing.T, project *Project, options Options) []Task {
	t.Helper()
	tasks, err := Build(t.Context(), []*Project{project}, newWordTokenizer(project), options)
	if err != nil {
		t.Fatal(err)
	}
	return tasks
}

func TestTargets(t *testing.T) {
	for _, test := range []struct {
		kind      Kind
		crossFile bool
		want      []string
	}{
		{WholeLine, false, []string{"def show(item):", `total = prices.load_price(item[0], ")") + 1`, "other_name = total + total"}},
		{WholeLine, true, []string{`total = prices.load_price(item[0], ")") + 1`}},
		{Line, true, []string{` = prices.load_price(item[0], ")") + 1`}},
		{Identifier, false, []string{"_price", "_name"}},
		{Identifier, true, []string{"_price"}},
		{Invocation, false, []string{`.load_price(item[0], ")")`}},
	} {
		var got []string
		for _, task := range build(t, shop(), Options{Kinds: []Kind{test.kind}, Count: 99, Window: 99, CrossFile: test.crossFile}) {
			got = append(got, task.Target)
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s, cross-file %v:\n%s", test.kind, test.crossFile, diff)
		}
	}
}

func TestMidTokenCutsFallInsideWords(t *testing.T) {
	for seed := range uint64(20) {
		for _, task := range build(t, shop(), Options{Kinds: []Kind{MidToken, Unmergeable}, Count: 99, Seed: seed}) {
			typed := regexp.MustCompile(` ?[a-z]+$`).FindString(task.Prefix)
			if typed == "" || nameEnd(task.Target, 0) == 0 || task.Kind == Unmergeable && len(typed) == 1 {
				t.Errorf("%s cuts between %q and %q", task.Kind, typed, task.Target)
			}
		}
	}
}

func TestTasksFollowFromTheSeed(t *testing.T) {
	var text strings.Builder
	for i := range 200 {
		fmt.Fprintf(&text, "firstName%d = makeThing(größe, %d)\n", i, i)
	}
	project := NewProject("long", []File{{"a.py", text.String()}})
	options := Options{Kinds: Kinds, Count: 30, Window: 4, Seed: 1}
	all := build(t, project, options)
	if len(all) != 30*len(Kinds) {
		t.Fatalf("got %d tasks, want 30 of each kind", len(all))
	}
	for _, task := range all {
		if task.Prefix+task.Target+task.Suffix != text.String() {
			t.Fatalf("the task at line %d does not add up to its file", task.Line())
		}
	}
	options.Kinds = []Kind{MidToken}
	alone := build(t, project, options)
	if !slices.Equal(alone, slices.DeleteFunc(all, func(task Task) bool { return task.Kind != MidToken })) {
		t.Error("a kind's tasks depend on the other kinds")
	}
	options.Seed++
	if slices.Equal(alone, build(t, project, options)) {
		t.Error("another seed gave the same tasks")
	}
}

// The published tables rest on these draws.
func TestASeedDrawsFixedLines(t *testing.T) {
	project := NewProject("long", []File{{"a.py", strings.Repeat("total = first + 1\n", 50)}, {"b.py", strings.Repeat("total = second + 1\n", 50)}})
	var got []string
	for _, task := range build(t, project, Options{Kinds: []Kind{MidToken}, Count: 4, Window: 2}) {
		got = append(got, fmt.Sprintf("%s:%d:%s", task.Path, task.Line(), task.Target))
	}
	want := []string{"a.py:12:rst + 1", "a.py:13:otal = first + 1", "a.py:22:irst + 1", "a.py:23:irst + 1"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "import prices\nlabel = name('déjà vu')\ntotal = prices.load(item)\n"
	tasksOf := func(content string) []Task {
		dir := filepath.Join(t.TempDir(), "shop")
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "a.py"), []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
		projects, err := Load(dir)
		if err != nil || len(projects[0].Garbled) != strings.Count(content, "d\xe9j") {
			t.Fatalf("got %+v, %v, want a warning for Latin-1 alone", projects, err)
		}
		return build(t, projects[0], Options{Kinds: []Kind{WholeLine}, Count: 9, Window: 9})
	}
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, saved := range []string{"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide, strings.TrimSpace(clean)} {
		if diff := cmp.Diff(tasksOf(clean), tasksOf(saved)); diff != "" {
			t.Errorf("%q:\n%s", saved, diff)
		}
	}
	if latin1 := tasksOf(strings.ReplaceAll(clean, "déjà", "d\xe9j\xe0")); len(latin1) != 1 || latin1[0].Line() != 3 {
		t.Errorf("got %+v, want only the line that was read in full", latin1)
	}
}

func TestBuildStopsWhenInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	if _, err := Build(ctx, []*Project{shop()}, newWordTokenizer(shop()), Options{Kinds: Kinds, Count: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestDeclarations(t *testing.T) {
	for path, text := range map[string]string{
		"a.py":   "class Yes1:\n    async def yes2(self):\n        no1 = no2()\nYES3: Literal[\"==\"] = 1\n# def no3(): pass\n",
		"a.go":   "package a\ntype Yes1 struct{}\nfunc (y *Yes1) yes2() {\n\tvar no1 = no2()\n}\nconst YES3 = \"func no3()\"\n",
		"a.ts":   "export default class Yes1 {}\nasync function yes2() {\n  const no1 = no2();\n}\nexport const YES3 = 1; // type no3 = 1\n",
		"A.java": "public class Yes1 {\n  void yes2() {\n    int no1 = no2();\n  }\n  enum YES3 {}\n}\n",
		"a.cpp":  "struct Yes1 {};\nint Yes1::yes2() {\n  int no1 = no2();\n}\n#define YES3 1\n",
		"a.rs":   "pub struct Yes1 {}\npub fn yes2() {\n    let no1 = no2();\n}\nconst YES3: i32 = 1;\n",
	} {
		project := NewProject("", []File{{path, text}})
		for _, name := range []string{"Yes1", "yes2", "YES3", "no1", "no2", "no3"} {
			if got := project.DeclaredElsewhere("other", name); got == strings.HasPrefix(name, "no") {
				t.Errorf("%s: %s is declared: %v", path, name, got)
			}
			if project.DeclaredElsewhere(path, name) {
				t.Errorf("%s: %s counts as declared elsewhere in its own file", path, name)
			}
		}
	}
}

func TestAnswer(t *testing.T) {
	for _, test := range []struct {
		kind             Kind
		suggestion, want string
		ended            bool
	}{
		{Line, "a + b  ", "a + b", false},
		{Line, "a\nb", "a", true},
		{Identifier, "_größe2(x)", "_größe2", true},
		{Identifier, "_price", "_price", false},
		{Invocation, `.f(")") + g()`, `.f(")")`, true},
		{Invocation, ".f(g(1)) + g()", ".f(g(1))", true},
		{Invocation, ".f(g(1)", ".f(g(1)", false},
	} {
		if got, ended := (Task{Kind: test.kind, Target: `.f(")")`}).Answer(test.suggestion); got != test.want || ended != test.ended {
			t.Errorf("%s %q: got %q, %v, want %q, %v", test.kind, test.suggestion, got, ended, test.want, test.ended)
		}
	}
}

func TestUnusableFolders(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), dir+" holds no text files") {
		t.Errorf("an empty folder: %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "wide.py"), []byte("x\x00=\x001\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), `"wide.py": binary`) {
		t.Errorf("a folder whose only file is left out: %v", err)
	}
	if err := os.WriteFile(filepath.Join(dir, "a.py"), []byte("# one\r\n# nothing but comments\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(dir, dir); err == nil {
		t.Error("one folder was loaded twice")
	}
	projects, err := Load(dir)
	if err != nil || len(projects[0].Skipped) != 1 {
		t.Fatalf("got %v, %v, want wide.py skipped", projects, err)
	}
	_, err = Build(t.Context(), projects, newWordTokenizer(projects[0]), Options{Kinds: []Kind{WholeLine}, Count: 1})
	if err == nil || !strings.Contains(err.Error(), "no line of "+filepath.Base(dir)) {
		t.Errorf("a folder of comments: %v", err)
	}
}

func TestJSONLinesRoundTrip(t *testing.T) {
	tasks := build(t, shop(), Options{Kinds: Kinds, Count: 9})
	path := filepath.Join(t.TempDir(), "tasks.jsonl")
	if err := Save(path, tasks); err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(path)
	asWindowsSavesIt := "\uFEFF" + strings.ReplaceAll(string(saved), "\n", "\r\n") + "\r\n"
	if err := os.WriteFile(path, []byte(asWindowsSavesIt), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Read(path, []*Project{shop()})
	if diff := cmp.Diff(tasks, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestTasksAndReportsStayOutOfProjects(t *testing.T) {
	dir := t.TempDir()
	own := filepath.Join(dir, "own.txt")
	if err := errors.Join(os.WriteFile(own, []byte(goodTask), 0o600), Save(filepath.Join(dir, "saved.txt"), []Task{{Kind: Line}})); err != nil {
		t.Fatal(err)
	}
	if err := report.NewPage("Evaluation").WriteFile(filepath.Join(dir, "report.html")); err != nil {
		t.Fatal(err)
	}
	projects, err := Load(dir)
	if err != nil || len(projects[0].Files) != 1 {
		t.Fatalf("got %v, %v, want own.txt alone", projects, err)
	}
	if _, err := Read(own, projects); err == nil || !strings.Contains(err.Error(), "move it out") {
		t.Errorf("a task file inside its project: %v", err)
	}
}

const goodTask = `{"path": "new.py", "prefix": "a = ", "target": "1\r\n"}`

func TestMalformedTasksGiveFileAndLine(t *testing.T) {
	for line, want := range map[string]string{
		`{"path": "a.py"`:                                                   "unexpected EOF",
		`{"path": "a.py", "groundtruth": "x"}`:                              `unknown field "groundtruth"`,
		`{"path": "a.py", "target": " "}`:                                   "target is missing",
		`{"target": "x"}`:                                                   "path is missing",
		`{"path": "a.py", "target": "x\ny"}`:                                "several lines",
		`{"path": "a.py", "target": "x", "kind": "word"}`:                   `unknown kind of task "word"`,
		`{"path": "a.py", "target": "x", "project": "b"}`:                   `project "b"`,
		goodTask + goodTask:                                                 "its own line",
		`{"path": "shop/main.py", "prefix": "import ", "target": "prices"}`: "main.py holds the answer",
	} {
		_, err := parse("t.jsonl", goodTask+"\n\n"+line, []*Project{shop()})
		if err == nil || !strings.HasPrefix(err.Error(), "t.jsonl:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want t.jsonl:3 and %q", line, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(goodTask)
	f.Fuzz(func(t *testing.T, text string) {
		tasks, _ := parse("", text, nil)
		for _, task := range tasks {
			if task.Target == "" || strings.ContainsAny(task.Target, "\r\n") {
				t.Errorf("accepted the target %q", task.Target)
			}
		}
	})
}

func FuzzBuild(f *testing.F) {
	f.Add(shop().Files[1].Text)
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ToValidUTF8(strings.ReplaceAll(text, "\r", ""), "")
		project := NewProject("", []File{{"a.py", text}})
		for _, kind := range Kinds {
			tasks, _ := Build(t.Context(), []*Project{project}, newWordTokenizer(project), Options{Kinds: []Kind{kind}, Count: 9})
			for _, task := range tasks {
				if answer, _ := task.Answer(task.Target + task.Suffix); answer != task.Target && kind != Identifier {
					t.Errorf("%s: the file's own text answers %q, want %q", kind, answer, task.Target)
				}
			}
		}
	})
}
