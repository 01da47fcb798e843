package completion_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"completer/internal/completion"
	"completer/internal/model/modeltest"
)

// code returns this package's own source as text to type.
func code(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// TestSpeedChangesNoText compares requests that run alone, cold and without drafts with the same requests when they
// are drafted, cached and batched with each other.
func TestSpeedChangesNoText(t *testing.T) {
	text := code(t, "ending.go")
	for _, family := range []string{"llama", "codegen"} {
		config := completion.Config{PromptTokens: 200}
		plain, plainProject := start(t, modeltest.Tiny(t, family), config)
		fast, fastProject := start(t, modeltest.Tiny(t, family), config)
		plainProject.put("a.go", text)
		fastProject.put("a.go", text)
		var calls sync.WaitGroup
		var mu sync.Mutex
		accepted := 0
		for i := range 24 {
			request := completion.Request{
				Session: "project", Path: "b.go", Prefix: text[:3000+37*i], Reproducible: true, MaxTokens: 12,
				Preset: []string{"none", "tic", ""}[i%3],
			}
			alone := request
			alone.NoDrafts, alone.Tenant = true, fmt.Sprint(i)
			want := complete(t, plain, alone)
			calls.Go(func() {
				for range 2 {
					got := complete(t, fast, request)
					if got.Text != want.Text || got.Confidence != want.Confidence {
						t.Errorf("%s, request %d: %q at %g, but alone %q at %g", family, i, got.Text, got.Confidence, want.Text, want.Confidence)
					}
					mu.Lock()
					accepted += got.Stats.AcceptedTokens
					mu.Unlock()
				}
			})
		}
		if calls.Wait(); accepted == 0 {
			t.Errorf("%s: no draft was accepted, so none was tested", family)
		}
	}
}

func TestTypingAlongNeedsNoPass(t *testing.T) {
	const line = "result = compute(first, second)"
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama"), line+"\n"), completion.Config{})
	complete(t, service, completion.Request{Prefix: "result = ", Preset: "none"})
	for _, typed := range []string{"result = compute(", "result = compute(first, ", "result = compute(first, second"} {
		if got := complete(t, service, completion.Request{Prefix: typed, Preset: "none"}); typed+got.Text != line || got.Stats.Passes != 0 {
			t.Errorf("after %q: %q in %d passes", typed, got.Text, got.Stats.Passes)
		}
	}
}

// typeLines asks for a suggestion at the start of each of 40 lines, and returns how many found little in the cache.
// The plugin sends at most the given number of lines, and the typist rests after each.
func typeLines(t *testing.T, service *completion.Service, sent int, rest time.Duration) (cold int) {
	t.Helper()
	var lines []string
	for i := range 240 {
		lines = append(lines, fmt.Sprintf("v%d = %d\n", i, i*i))
	}
	for n := 200; n < len(lines); n++ {
		prefix := strings.Join(lines[max(0, n-sent):n], "")
		stats := complete(t, service, completion.Request{Path: "a.py", Prefix: prefix, Preset: "none", MaxTokens: 1}).Stats
		if stats.PromptTokens < 768 || stats.PromptTokens > 1024 {
			t.Errorf("line %d: a prompt of %d tokens", n, stats.PromptTokens)
		}
		if stats.CachedTokens < stats.PromptTokens/2 {
			cold++
		}
		time.Sleep(rest)
	}
	return cold
}

func TestCallersWhoLookAlikeKeepAWindowEach(t *testing.T) {
	service, _ := start(t, scripted(modeltest.Tokenizer(t, "llama")), completion.Config{})
	texts := []string{code(t, "ending.go"), code(t, "healing.go")}
	for i := range 8 {
		stats := complete(t, service, completion.Request{Prefix: texts[i%2][:5000+10*i], Preset: "none", MaxTokens: 1}).Stats
		if i >= len(texts) && stats.CachedTokens < 700 {
			t.Errorf("request %d found %d tokens cached", i, stats.CachedTokens)
		}
	}
}

func TestTheWindowStaysPut(t *testing.T) {
	for _, test := range []struct {
		name        string
		sent        int
		rest        time.Duration
		least, most int
	}{
		{"without pauses it moves when it is full", 1000, 0, 2, 3},
		{"a plugin's own window may slide", 150, 0, 2, 3},
		{"with pauses it moves in idle time", 1000, time.Second, 1, 1},
	} {
		m := scripted(modeltest.Tokenizer(t, "llama"))
		synctest.Test(t, func(t *testing.T) {
			service, _ := start(t, m, completion.Config{IdleWork: true})
			if cold := typeLines(t, service, test.sent, test.rest); cold < test.least || cold > test.most {
				t.Errorf("%s: %d requests were cold", test.name, cold)
			}
		})
	}
}
