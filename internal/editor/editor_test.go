package editor_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"completer/client"
	"completer/internal/editor"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/server"
	"completer/internal/server/servertest"
	completerv1 "completer/proto/completer/v1"
)

// fixture is a real server with the sessions "shop", which is the default, and "other".
type fixture struct {
	url    string
	client *client.Client
}

const (
	above  = "import stock\n\ndef total(cart):\n"
	prefix = above + "    return stock.count(quiz"
	suffix = ")\n\nprint(total)\n"
)

func start(tb testing.TB, config server.Config, routes editor.Config) fixture {
	tb.Helper()
	routes.Session = "shop"
	config.Routes = routes.Routes
	running := servertest.Start(tb, config)
	c, err := client.Dial(running.Addr(), client.Options{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { c.Close() })
	for session, argument := range map[string]string{"shop": "quizzed", "other": "quizmaster"} {
		dir := tb.TempDir()
		text := strings.Repeat("def total(cart):\n    return stock.count("+argument+")\n", 30)
		if err := os.WriteFile(filepath.Join(dir, "lib.py"), []byte(text), 0o600); err != nil {
			tb.Fatal(err)
		}
		if _, err := c.Sync(tb.Context(), session, dir); err != nil {
			tb.Fatal(err)
		}
	}
	return fixture{url: "http://" + running.HTTPAddr(), client: c}
}

// call sends a string as it is and anything else as JSON. A nil body makes it a GET.
func (f fixture) call(tb testing.TB, path string, body any) (status int, answer string) {
	tb.Helper()
	method := http.MethodPost
	text, raw := body.(string)
	if body == nil {
		method = http.MethodGet
	} else if !raw {
		data, _ := json.Marshal(body)
		text = string(data)
	}
	request, _ := http.NewRequestWithContext(tb.Context(), method, f.url+path, strings.NewReader(text))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

type answer struct {
	ID, Content string
	Choices     []struct{ Text string }
}

// suggestion returns the text in an answer of any format, streamed or not.
func suggestion(t *testing.T, body string) (text string) {
	t.Helper()
	if strings.HasPrefix(body, "data: ") && !strings.HasSuffix(body, "\n\ndata: [DONE]\n\n") {
		t.Errorf("an unfinished stream: %q", body)
	}
	for event := range strings.SplitSeq(strings.TrimSuffix(body, "\n\ndata: [DONE]\n\n"), "\n\n") {
		var a answer
		if err := json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &a); err != nil {
			t.Fatalf("%v in %q", err, body)
		}
		if text += a.Content; len(a.Choices) > 0 {
			text += a.Choices[0].Text
		}
	}
	return text
}

type object = map[string]any

// bodies is one cursor as each plugin sends it.
var bodies = []struct {
	name, path string
	body       object
}{
	{"OpenAI", "/v1/completions", object{"prompt": []string{prefix}, "suffix": suffix, "model": "any", "unknown": 1, "stop": nil}},
	{"Zed", "/v1/completions", object{"prompt": "<|fim_prefix|>" + prefix + "<|fim_suffix|>" + suffix + "<|fim_middle|>", "stop": "<|endoftext|>"}},
	{"markers and an empty suffix", "/v1/completions", object{
		"prompt": "<fim_prefix>" + prefix + "<fim_suffix>" + suffix + "<fim_middle>", "suffix": "",
	}},
	{"minuet", "/v1/completions", object{
		"prompt": "# language: python\n# indentation: use 4 spaces for a tab\n" + prefix, "suffix": suffix, "stream": true,
	}},
	{"Continue", "/v1/completions", object{
		"prompt": "<fim_prefix># Path: a/b.py\n# x = 1\n# a/c.py is old\n#\n# src/cart.py\n" + prefix + "<fim_suffix>" + suffix + "<fim_middle>",
		"stream": true, "max_tokens": 4096,
	}},
	{"Tabby", "/v1/completions", object{"language": "python", "segments": object{"prefix": prefix, "suffix": suffix}}},
	{"llama.vim", "/infill", object{
		"input_prefix": above, "prompt": prefix[len(above):], "input_suffix": suffix, "n_predict": 128, "top_k": 40,
		"input_extra": []object{{"text": "x", "time": []int{1, 2}}},
	}},
}

func TestEveryFormatAnswersAsGRPCDoes(t *testing.T) {
	f := start(t, server.Config{}, editor.Config{})
	texts := map[string]bool{}
	for base, session := range map[string]string{"": "shop", "/sessions/other": "other"} {
		for _, b := range bodies {
			request := &completerv1.CompleteRequest{Session: session, Prefix: prefix, Suffix: suffix}
			switch b.name {
			case "Continue":
				request.Path, request.MaxTokens = "src/cart.py", 4096
			case "llama.vim":
				request.MaxTokens = 128
			}
			want, err := f.client.Complete(t.Context(), request)
			if err != nil {
				t.Fatal(err)
			}
			texts[want.GetText()] = true
			if status, body := f.call(t, base+b.path, b.body); status != http.StatusOK || suggestion(t, body) != want.GetText() {
				t.Errorf("%s%s from %s: %d %s; want %q", base, b.path, b.name, status, body, want.GetText())
			}
		}
	}
	if len(texts) < 2 {
		t.Errorf("both sessions suggest %v, so the test cannot tell them apart", texts)
	}
}

func TestTheModelFieldNamesASession(t *testing.T) {
	f := start(t, server.Config{}, editor.Config{})
	ask := func(base, model string) string {
		_, body := f.call(t, base+"/v1/completions", object{"prompt": prefix, "suffix": suffix, "model": model})
		return suggestion(t, body)
	}
	shop, other := ask("/sessions/shop", "other"), ask("/sessions/other", "")
	if shop == other || ask("", "other") != other || ask("", "gpt\x00") != shop {
		t.Errorf("shop suggests %q and other %q, but by model they suggest %q and %q", shop, other, ask("", "gpt\x00"), ask("", "other"))
	}
	if _, body := f.call(t, "/v1/models", nil); !strings.Contains(body, `"id":"other"`) {
		t.Errorf("models: %s", body)
	}
}

func TestAnswersHaveWhatPluginsRead(t *testing.T) {
	f := start(t, server.Config{MessageBytes: 1 << 16}, editor.Config{MinConfidence: 1})
	for _, test := range []struct {
		path   string
		body   any
		status int
		want   []string
	}{
		{"/infill", object{"prompt": "x"}, 200, []string{`"content":""`, `"generation_settings":{"n_ctx":`, `"timings/predicted_per_second":`, `"timings":{`}},
		{"/infill", object{"n_predict": 0}, 200, []string{`"content":""`}},
		{"/v1/completions", object{"prompt": "x"}, 200, []string{`"text":""`, `"created":`, `"total_tokens":`, `"finish_reason":"stop"`}},
		{"/v1/completions", "\ufeff{\"prompt\":\r\n\"x\"}", 200, []string{`"text":""`}},
		{"/v1/health", nil, 200, []string{`"version":{`}},
		{"/sessions/shop/health", nil, 200, []string{`"status":"ok"`}},
		{"/sessions/shop/", nil, 200, []string{"<textarea"}},
		{"/v1/completions", object{"prompt": "x", "n": 9}, 400, []string{"n: 9 is over the limit of 8"}},
		{"/v1/completions", `{"prompt": `, 400, []string{`"type":"invalid_request_error"`, "body: it is not valid JSON at byte 11"}},
		{"/v1/completions", `[]`, 400, []string{"body: "}},
		{"/v1/completions", object{}, 400, []string{"prompt: "}},
		{"/v1/completions", object{"prompt": []int{1}}, 400, []string{"prompt: "}},
		{"/v1/completions", object{"prompt": "x", "max_tokens": "9"}, 400, []string{"max_tokens: "}},
		{"/v1/completions", object{"prompt": "x", "stream": true, "top_p": 2}, 400, []string{"top_p: "}},
		{"/v1/completions", object{"segments": object{"prefix": 1}}, 400, []string{"prefix: "}},
		{"/v1/events", object{"type": "shrug"}, 400, []string{"type: "}},
		{"/infill", object{"input_prefix": []string{}}, 400, []string{`"code":400`, "input_prefix: "}},
		{"/infill", object{"prompt": strings.Repeat("x", 1<<16)}, 413, []string{"--max-message-bytes"}},
		{"/sessions/unknown/infill", object{}, 404, []string{"sync"}},
	} {
		status, body := f.call(t, test.path, test.body)
		for _, want := range test.want {
			if status != test.status || !strings.Contains(body, want) {
				t.Errorf("%s with %.60v: %d %s; want %d with %s", test.path, test.body, status, body, test.status, want)
			}
		}
	}
}

func TestTabbyEventsAreFeedback(t *testing.T) {
	f := start(t, server.Config{}, editor.Config{})
	_, body := f.call(t, "/v1/completions", object{"segments": object{"prefix": prefix}})
	var a answer
	if err := json.Unmarshal([]byte(body), &a); err != nil {
		t.Fatal(err)
	}
	for _, event := range []object{{"type": "view"}, {"type": "select", "completion_id": a.ID}, {"type": "dismiss", "completion_id": "cmpl-1"}} {
		if status, body := f.call(t, "/v1/events", event); status != http.StatusOK {
			t.Errorf("%v: %d %s", event, status, body)
		}
	}
	_, metrics := f.call(t, "/metrics", nil)
	counted := 0
	for line := range strings.Lines(metrics) {
		if strings.Contains(line, `outcome="accepted"`) && strings.HasSuffix(line, " 1\n") {
			counted++
		}
	}
	if counted != 1 {
		t.Errorf("%d series counted the acceptance", counted)
	}
}

// BenchmarkTransports times the same cached suggestion through gRPC and through each format.
func BenchmarkTransports(b *testing.B) {
	load := func(context.Context) (*model.Model, error) { return modeltest.Real(b), nil }
	modeltest.RealName(b)
	f := start(b, server.Config{LoadModel: load}, editor.Config{})
	var long strings.Builder
	for i := range 400 {
		fmt.Fprintf(&long, "def scale_%d(x):\n    return x * %d\n", i, i)
	}
	text := long.String() + prefix
	b.Run("gRPC", func(b *testing.B) {
		for request := (&completerv1.CompleteRequest{Session: "shop", Prefix: text, Suffix: suffix}); b.Loop(); {
			if _, err := f.client.Complete(b.Context(), request); err != nil {
				b.Fatal(err)
			}
		}
	})
	for _, format := range []struct {
		name, path string
		body       object
	}{
		{"OpenAI", "/v1/completions", object{"prompt": text, "suffix": suffix, "model": "any"}},
		{"Tabby", "/v1/completions", object{"segments": object{"prefix": text, "suffix": suffix}}},
		{"infill", "/infill", object{"input_prefix": text, "input_suffix": suffix}},
	} {
		b.Run(format.name, func(b *testing.B) {
			for b.Loop() {
				if status, body := f.call(b, format.path, format.body); status != http.StatusOK {
					b.Fatal(body)
				}
			}
		})
	}
}
