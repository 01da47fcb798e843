package hub

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"completer/internal/model/hub/hubtest"
)

const weights = "model.safetensors"

var (
	files = fstest.MapFS{weights: {Data: bytes.Repeat([]byte("0123456789"), 1000)}, "config.json": {Data: []byte("{}")}}
	repo  = Repo{ID: "owner/repo", Commit: hubtest.Commit}
)

// fetch downloads a file, of which an earlier run may have left a part, and checks what is on disk afterwards.
func fetch(t *testing.T, client *Client, name string, partial []byte) error {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	client.pause = time.Millisecond
	if err := os.WriteFile(path+".partial", partial, 0o600); err != nil {
		t.Fatal(err)
	}
	err := client.Download(t.Context(), repo, name, path)
	if got, readErr := os.ReadFile(path); err == nil && !bytes.Equal(got, files[name].Data) || err != nil && readErr == nil {
		t.Errorf("the download returned %v, and left %d bytes under the final name", err, len(got))
	}
	return err
}

// altering passes the bodies of files through change. If it shortens one, the connection breaks.
func altering(change func(body []byte) []byte) hubtest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		usual := httptest.NewRecorder()
		next.ServeHTTP(usual, r)
		maps.Copy(w.Header(), usual.Header())
		w.WriteHeader(usual.Code)
		if usual.Code < http.StatusMultipleChoices {
			_, _ = w.Write(change(usual.Body.Bytes()))
		}
	}
}

func TestTheTokenStaysOnTheHub(t *testing.T) {
	h := hubtest.Start(t, files)
	if err := os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte("saved\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for variable, want := range map[string]string{"": "Bearer saved", "given": "Bearer given"} {
		t.Setenv("HF_TOKEN", variable)
		if err := fetch(t, FromEnvironment(io.Discard), weights, nil); err != nil {
			t.Fatal(err)
		}
		all := h.Requests("")
		if hub, storage := all[len(all)-2].Header.Get("Authorization"), all[len(all)-1].Header.Get("Authorization"); hub != want || storage != "" {
			t.Errorf("the hub got %q and its storage %q", hub, storage)
		}
	}
}

func TestVariablesMeanWhatTheyDoElsewhere(t *testing.T) {
	hubtest.Start(t, files)
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "secret"), []byte("kept\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HOME": home, "USERPROFILE": home, "HF_HOME": "~/models", "HF_TOKEN_PATH": "~/secret", "TRANSFORMERS_OFFLINE": "yes",
	} {
		t.Setenv(name, value)
	}
	got, _ := Home()
	if client := FromEnvironment(io.Discard); got != filepath.Join(home, "models") || client.token != "kept" || !client.offline {
		t.Errorf("the home is %s, and the client %+v", got, client)
	}
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	if token := FromEnvironment(io.Discard).token; token != "" {
		t.Errorf("it would send %q", token)
	}
}

func TestAnExpiredTokenStopsOnlyWhatNeedsOne(t *testing.T) {
	hubtest.Start(t, files).Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Header.Get("Authorization") != "" || strings.Contains(r.URL.Path, "private") {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
	t.Setenv("HF_TOKEN", "expired")
	client := FromEnvironment(io.Discard)
	if err := fetch(t, client, weights, nil); err != nil {
		t.Error(err)
	}
	if _, err := client.List(t.Context(), "owner/private"); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("got %v", err)
	}
}

func TestAWholeLeftoverIsNotFetchedAgain(t *testing.T) {
	h := hubtest.Start(t, files)
	if err := fetch(t, FromEnvironment(io.Discard), weights, files[weights].Data); err != nil || len(h.Requests("/storage/")) != 1 {
		t.Errorf("got %v after %d requests", err, len(h.Requests("/storage/")))
	}
}

func TestADownloadOutlastsManyBreaks(t *testing.T) {
	h := hubtest.Start(t, files)
	h.Intercept(altering(func(body []byte) []byte { return body[:min(len(body), 1500)] }))
	if err := fetch(t, FromEnvironment(io.Discard), weights, files[weights].Data[:1000]); err != nil {
		t.Fatal(err)
	}
	if got := h.Requests("/storage/"); len(got) != 6 || got[5].Header.Get("Range") != "bytes=8500-" {
		t.Errorf("%d requests, the last for %q", len(got), got[len(got)-1].Header.Get("Range"))
	}
}

func TestBadLeftoversAreReplaced(t *testing.T) {
	h := hubtest.Start(t, files)
	for name, partial := range map[string][]byte{"wrong": []byte("wrong"), "too long": make([]byte, 20000)} {
		if err := fetch(t, FromEnvironment(io.Discard), weights, partial); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	h.Intercept(func(w http.ResponseWriter, r *http.Request, _ http.Handler) { // a mirror without ranges or hashes
		_, _ = w.Write(files[filepath.Base(r.URL.Path)].Data)
	})
	if err := fetch(t, FromEnvironment(io.Discard), weights, make([]byte, 20000)); err != nil {
		t.Error(err)
	}
}

func TestSilenceIsRetried(t *testing.T) {
	var stalled atomic.Bool
	hubtest.Start(t, files).Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !stalled.Swap(true) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		next.ServeHTTP(w, r)
	})
	client := FromEnvironment(io.Discard)
	client.patience = 300 * time.Millisecond
	if err := fetch(t, client, weights, nil); err != nil {
		t.Error(err)
	}
}

func answering(status int, header ...string) hubtest.Interceptor {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
	}
}

// under answers the paths with a prefix in one way, and the others in another.
func under(prefix string, these, others hubtest.Interceptor) hubtest.Interceptor {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, prefix) {
			these(w, r, next)
		} else {
			others(w, r, next)
		}
	}
}

func TestFailuresAreExplained(t *testing.T) {
	usual := altering(func(body []byte) []byte { return body })
	renamed := answering(307, "Location", "/owner/new/resolve/main/config.json", "ETag", `W/"3a-text"`)
	corrupt := altering(func(body []byte) []byte { body[0]++; return body })
	for _, c := range []struct {
		name, file string
		answer     hubtest.Interceptor
		want       string
	}{
		{"refused", weights, answering(403), "403; check the name and HF_TOKEN"},
		{"gated", weights, answering(401, "X-Error-Code", "GatedRepo"), "accept its terms"},
		{"limited for long", weights, answering(429, "Retry-After", "3600"), "limits the rate"},
		{"storage blocked", weights, under("/storage/", answering(403), usual), "keeps it at 127.0.0.1"},
		{"renamed and corrupt", "config.json", under("/owner/repo/", renamed, corrupt), "hash"},
		{"down", weights, answering(503), "503"},
		{"moved on", weights, answering(200, "X-Repo-Commit", "other"), "changed during"},
		{"looping", weights, answering(302, "Location", "/loop?signature=secret"), "too many redirects"},
		{"corrupt weights", weights, corrupt, "hash"},
		{"corrupt text", "config.json", corrupt, "hash"},
	} {
		h := hubtest.Start(t, files)
		h.Intercept(c.answer)
		client := FromEnvironment(io.Discard)
		t.Run(c.name, func(t *testing.T) {
			if err := fetch(t, client, c.file, nil); err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "secret") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

type cancelOnWrite struct {
	strings.Builder
	cancel func()
}

func (c *cancelOnWrite) Write(p []byte) (int, error) {
	c.cancel()
	return c.Builder.Write(p)
}

func TestARateLimitIsWaitedOutUntilCancelled(t *testing.T) {
	h := hubtest.Start(t, files)
	for limit, want := range map[string]string{`"api";r=0;t=55`: "55s", `"api";r=9;t=55`: "7s"} {
		h.Intercept(answering(429, "RateLimit", limit, "Retry-After", "7"))
		ctx, cancel := context.WithCancel(t.Context())
		notices := &cancelOnWrite{cancel: cancel}
		if _, err := FromEnvironment(notices).List(ctx, repo.ID); !errors.Is(err, context.Canceled) || !strings.Contains(notices.String(), want) {
			t.Errorf("%s: got %v after %q", limit, err, notices.String())
		}
	}
}
