package completion_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"weak"

	"completer/internal/completion"
	"completer/internal/model"
	"completer/internal/model/modeltest"
)

// reader is a scripted engine that remembers the text of its last pass.
type reader struct {
	*scriptedEngine
	read string
}

func (r *reader) Forward(ctx context.Context, spans []model.Span) error {
	err := r.scriptedEngine.Forward(ctx, spans)
	r.read = r.vocabulary.Decode(r.sequences[spans[0].Sequence])
	return err
}

const (
	library = "def total(cart, stock):\n    units = stock.count_units(cart.items, cart.owner)\n    return units * old_price\n"
	typing  = "def check(cart, stock):\n    units = stock.count_units(cart.items, cart.owner)\n    return"
)

func serveLibrary(t *testing.T) (*completion.Service, *project, *reader) {
	t.Helper()
	m := scripted(modeltest.Tokenizer(t, "llama"))
	engine := &reader{scriptedEngine: m.Engine.(*scriptedEngine)}
	m.Engine = engine
	service, p := start(t, m, completion.Config{})
	p.put("lib.py", library)
	return service, p, engine
}

// quoting gets the library quoted. Its function types on in another file, and returns what the model then read.
func quoting(t *testing.T) (p *project, typeOn func() string) {
	t.Helper()
	service, p, engine := serveLibrary(t)
	prefix := typing
	typeOn = func() string {
		prefix += " a"
		complete(t, service, completion.Request{Session: "project", Path: "b.py", Prefix: prefix, Preset: "retrieval", MaxTokens: 1})
		return engine.read
	}
	if read := typeOn(); !strings.Contains(read, "old_price") {
		t.Fatalf("the library is not quoted in %q", read)
	}
	return p, typeOn
}

func TestASnippetGoesWithItsText(t *testing.T) {
	for name, change := range map[string]func(*project){
		"an edit":    func(p *project) { p.put("lib.py", strings.Replace(library, "old_price", "new_price", 1)) },
		"a deletion": func(p *project) { p.index = p.index.Update(nil, []string{"lib.py"}) },
	} {
		p, typeOn := quoting(t)
		change(p)
		if read := typeOn(); strings.Contains(read, "old_price") {
			t.Errorf("after %s the model read %q", name, read)
		}
	}
}

func TestAWindowKeepsNoGenerationAlive(t *testing.T) {
	p, _ := quoting(t)
	file, _ := p.index.File("lib.py")
	tokens := weak.Make(&file.Tokens[0])
	p.index = p.index.Empty()
	if runtime.GC(); tokens.Value() != nil {
		t.Error("the project's tokens outlive its index")
	}
}

// A plugin that sends no path leaves the file to be recognised, which takes a few lines.
func TestTheCurrentFileIsNotQuotedOnceRecognised(t *testing.T) {
	service, p, engine := serveLibrary(t)
	recognised := false
	for end := len("def total(cart, stock):"); end < strings.Index(library, "old_price"); end++ {
		prefix := library[:end]
		complete(t, service, completion.Request{Session: "project", Prefix: prefix, Preset: "retrieval", MaxTokens: 1})
		// Healing may step back over the tokens that recognition needs.
		if _, ok := p.index.Identify(p.tokenizer.Encode(nil, prefix[:end-len("cart")])); ok {
			recognised = true
			if strings.Contains(engine.read, "old_price") {
				t.Fatalf("the model read %q", engine.read)
			}
		}
	}
	if !recognised {
		t.Error("the file was never recognised")
	}
}
