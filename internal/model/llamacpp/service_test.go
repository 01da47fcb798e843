//go:build llamacpp

package llamacpp_test

import (
	"context"
	"go/build"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"completer/internal/completion"
	"completer/internal/model/llamacpp"
	"completer/internal/model/modeltest"
	"completer/internal/ngram"
	"completer/internal/source"
	"completer/internal/strategy/preset"
)

// startService serves a model with Go's net/http as the project, and returns the text of its server.go too.
func startService(tb testing.TB, name string) (*completion.Service, string) {
	o := options(tb, name)
	o.Limits = completion.Limits(0)
	o.Limits.CacheBytes = 64 << 20
	m := modeltest.Open(tb, o)
	files, _, err := source.Walk(filepath.Join(build.Default.GOROOT, "src", "net", "http"))
	if err != nil {
		tb.Fatal(err)
	}
	var encoded []ngram.File
	for _, file := range files {
		encoded = append(encoded, ngram.File{Path: file.Path, Tokens: m.Encode(nil, string(file.Content))})
	}
	empty := ngram.New(m.Vocabulary().Pieces)
	index := empty.Update(encoded, nil)
	presets, err := preset.Load(preset.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	service, err := completion.New(completion.Config{
		Model: m, Presets: presets, Empty: empty,
		Index: func(context.Context, string, string) (*ngram.Index, error) { return index, nil },
	})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(service.Close)
	current := slices.IndexFunc(files, func(file source.File) bool { return file.Path == "server.go" })
	return service, string(files[current].Content)
}

// BenchmarkServiceOverhead reports the time of a request that is spent outside llama.cpp's decoding, for each token
// generated. The prompt is cached, which is when that share is largest.
func BenchmarkServiceOverhead(b *testing.B) {
	service, text := startService(b, modeltest.RealName(b))
	complete := func(cursor, maxTokens int) int {
		request := completion.Request{Session: "http", Path: "server.go", Prefix: text[:cursor], MaxTokens: maxTokens}
		response, err := service.Complete(b.Context(), request, nil)
		if err != nil {
			b.Fatal(err)
		}
		return response.Stats.GeneratedTokens
	}
	native, tokens, cursor := llamacpp.TimeNative(b), 0, len(text)/4
	for b.Loop() {
		b.StopTimer()
		cursor += strings.Index(text[cursor:], "\n\tif") + len("\n\tif")
		before := *native
		complete(cursor-len("\n\tif"), 1) // fills the cache, up to the line before
		*native = before
		b.StartTimer()
		tokens += complete(cursor, 0)
	}
	ours := b.Elapsed() - *native
	b.ReportMetric(float64(tokens)/float64(b.N), "tokens/op")
	b.ReportMetric(float64(native.Microseconds())/float64(tokens), "llama.cpp-µs/token")
	b.ReportMetric(float64(ours.Microseconds())/float64(tokens), "service-µs/token")
	b.ReportMetric(100*ours.Seconds()/native.Seconds(), "%overhead")
}

// Caches and drafts rewind and copy llama.cpp's sequences, and must not change a suggestion.
func TestTheServiceRunsEveryKindOfRequest(t *testing.T) {
	service, text := startService(t, modeltest.TinyPath(t, "codegen"))
	for _, name := range []string{"", "none", "tic"} {
		plain := completion.Request{Session: "http", Path: "server.go", Prefix: text[:9000], Preset: name, MaxTokens: 12, Reproducible: true, NoDrafts: true}
		drafted, several := plain, plain
		drafted.NoDrafts, several.Candidates = false, 3
		var texts []string
		for _, request := range []completion.Request{plain, drafted, several} {
			response, err := service.Complete(t.Context(), request, nil)
			if err != nil || response.Stats.GeneratedTokens == 0 || len(texts) > 0 && response.Stats.CachedTokens == 0 {
				t.Fatalf("preset %q: %+v, %v", name, response.Stats, err)
			}
			texts = append(texts, response.Text)
		}
		if texts[0] != texts[1] {
			t.Errorf("preset %q: %q without drafts, and %q with", name, texts[0], texts[1])
		}
	}
}
