package completion_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/model"
	"completer/internal/ngram"
	"completer/internal/strategy/preset"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// families are the tokenizers that cut line breaks and indentation in different ways.
var families = []string{"llama", "codegen", "gpt2", "qwen2"}

// scriptedEngine is a model that knows a few documents by heart, the first best, and only in the tokenizer's own
// tokens. Anywhere else it doubtfully writes "?", as a real model writes nonsense after a cut that it has never seen.
// A document that ends in "…" trails off into that doubt.
type scriptedEngine struct {
	vocabulary *model.Vocabulary
	documents  [][]int32
	lost       int32
	sequences  [2][]int32
}

func scripted(tokenizer model.Tokenizer, documents ...string) *model.Model {
	e := &scriptedEngine{vocabulary: tokenizer.Vocabulary(), lost: tokenizer.Encode(nil, "?")[0]}
	for _, document := range documents {
		known, unsure := strings.CutSuffix(document, "…")
		tokens := tokenizer.Encode(nil, known)
		if !unsure {
			tokens = append(tokens, e.vocabulary.End)
		}
		e.documents = append(e.documents, tokens)
	}
	return &model.Model{Engine: e, Tokenizer: tokenizer}
}

func (e *scriptedEngine) Info() model.Info {
	return model.Info{Outputs: len(e.vocabulary.Pieces) + 3, Context: 2048, Sequences: len(e.sequences), Batch: 256}
}

func (e *scriptedEngine) Close() error         { return nil }
func (e *scriptedEngine) Copy(dst, src, n int) { e.sequences[dst] = slices.Clone(e.sequences[src][:n]) }

func (e *scriptedEngine) Forward(_ context.Context, spans []model.Span) error {
	for _, span := range spans {
		e.sequences[span.Sequence] = append(e.sequences[span.Sequence][:span.Pos], span.Tokens...)
		held := e.sequences[span.Sequence]
		for i, row := range span.Logits {
			e.predict(row, held[:len(held)-len(span.Logits)+i+1])
		}
	}
	return nil
}

func (e *scriptedEngine) predict(row []float32, tokens []int32) {
	// Markers, and the suffix of a prompt that fills in the middle, are not part of the document.
	text := ""
	inSuffix := false
	for _, token := range tokens {
		if e.vocabulary.Pieces[token] == "" {
			marker, ok := e.vocabulary.Special["<|fim_suffix|>"]
			inSuffix = ok && token == marker
		} else if !inSuffix {
			text += e.vocabulary.Pieces[token]
		}
	}
	clear(row)
	// The rows beyond the vocabulary are the likeliest, and must never be chosen.
	row[len(row)-1], row[e.lost] = 99, 1
	for rank, document := range slices.Backward(e.documents) {
		written := ""
		for _, token := range document {
			if written == text {
				row[token] = 30 - float32(rank)
			}
			written += e.vocabulary.Pieces[token]
		}
	}
}

// project is a session that tests change.
type project struct {
	tokenizer model.Tokenizer
	index     *ngram.Index
}

func (p *project) put(path, text string) {
	p.index = p.index.Update([]ngram.File{{Path: path, Tokens: p.tokenizer.Encode(nil, text)}}, nil)
}

// start serves a model, with one session named "project".
func start(tb testing.TB, m *model.Model, config completion.Config) (*completion.Service, *project) {
	tb.Helper()
	presets, err := preset.Load(preset.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	config.Model, config.Presets, config.Empty = m, presets, ngram.New(m.Vocabulary().Pieces)
	p := &project{tokenizer: m.Tokenizer, index: config.Empty}
	config.Index = func(_ context.Context, _, session string) (*ngram.Index, error) {
		if session != "project" {
			return nil, fault.ErrNoSession
		}
		return p.index, nil
	}
	service, err := completion.New(config)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(service.Close)
	return service, p
}

// complete runs a request, and checks that the streamed parts are whole characters which add up to the answer.
func complete(tb testing.TB, service *completion.Service, request completion.Request) completion.Response {
	tb.Helper()
	streamed := ""
	response, err := service.Complete(tb.Context(), request, func(part string) error {
		if part != strings.ToValidUTF8(part, "") {
			tb.Errorf("streamed %q, which is not UTF-8", part)
		}
		streamed += part
		return nil
	})
	if err != nil {
		tb.Fatal(err)
	}
	if streamed != response.Text {
		tb.Errorf("streamed %q, but answered %q", streamed, response.Text)
	}
	return response
}
