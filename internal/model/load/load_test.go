package load_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"completer/internal/model"
	"completer/internal/model/hub/hubtest"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func pathOf(t *testing.T, name string) string {
	t.Helper()
	path, err := load.Path(t.Context(), name, nil)
	ok(t, err)
	return path
}

func cached(t *testing.T) []load.Cached {
	t.Helper()
	all, err := load.List()
	ok(t, err)
	return all
}

func TestTheDefaultModelComesFromTheHubOnce(t *testing.T) {
	h, want := hubtest.Start(t, modeltest.Checkpoint(t, "codegen")), modeltest.Expected(t, "codegen")
	m := modeltest.Open(t, load.Options{Limits: model.Limits{Context: 64}})
	got := modeltest.Logits(t, m, 0, 0, m.Encode(nil, want.Text)[:len(want.Logits)])
	if divergence := modeltest.Divergence(want.Logits, got); m.Name != load.DefaultModel || !(divergence < 0.001) {
		t.Errorf("%s diverges by %v", m.Name, divergence)
	}
	requests := len(h.Requests(""))
	info, err := os.Stat(pathOf(t, ""))
	ok(t, err)
	if all := cached(t); len(h.Requests("")) != requests || len(h.Requests("reference")) > 0 || all[0].Bytes != info.Size() {
		t.Errorf("%d requests, then %d; the cache holds %+v", requests, len(h.Requests("")), all)
	}
}

func TestCallersAtOnceShareOneDownload(t *testing.T) {
	h := hubtest.Start(t, modeltest.Checkpoint(t, "qwen2"))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if _, err := load.Tokenizer(t.Context(), "owner/sharded", nil); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := len(h.Requests("/storage/")); got != 2 {
		t.Errorf("%d downloads of 2 shards", got)
	}
}

func TestALaterRunKeepsFinishedFiles(t *testing.T) {
	h := hubtest.Start(t, modeltest.Checkpoint(t, "qwen2"))
	refuse := func(part string) {
		h.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.Contains(r.URL.Path, part) {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
	refuse("/api/")
	_, err := load.Path(t.Context(), "", nil)
	wantError(t, err, "403")
	wantError(t, err, "Name another with --model")
	refuse("00002-of")
	_, err = load.Path(t.Context(), "owner/repo", nil)
	wantError(t, err, "00002-of")
	if all := cached(t); len(all) != 1 || all[0].Path != "" {
		t.Errorf("the cache holds %+v", all)
	}
	refuse("00001-of")
	pathOf(t, "owner/repo")
}

func TestWeightsAreNotFetchedInVain(t *testing.T) {
	h := hubtest.Start(t, fstest.MapFS{"config.json": {Data: []byte(`{"model_type": "bert"}`)}, "model.safetensors": {}})
	_, err := load.Path(t.Context(), "owner/repo", nil)
	wantError(t, err, `"bert"`)
	if len(h.Requests("safetensors")) > 0 {
		t.Error("fetched the weights")
	}
}

func TestAGGUFFileOnTheHub(t *testing.T) {
	data, err := os.ReadFile(modeltest.TinyPath(t, "llama"))
	ok(t, err)
	hubtest.Start(t, fstest.MapFS{"q8/tiny.gguf": {Data: data}})
	summary, err := load.Inspect(t.Context(), "owner/repo:q8/tiny.gguf", nil)
	if err != nil || summary.Layers != 3 || summary.Type != "BF16" || summary.CPUProblem != "" {
		t.Errorf("got %+v, %v", summary, err)
	}
	for _, name := range []string{"owner/repo", "owner/repo:other.gguf"} {
		_, err = load.Path(t.Context(), name, nil)
		wantError(t, err, "q8/tiny.gguf")
	}
}

func TestOfflineUsesWhatOtherToolsDownloaded(t *testing.T) {
	h := hubtest.Start(t, fstest.MapFS{})
	t.Setenv("HF_HUB_OFFLINE", "true")
	_, err := load.Path(t.Context(), "owner/repo", nil)
	wantError(t, err, "HF_HUB_OFFLINE")
	repo := filepath.Join(os.Getenv("HF_HOME"), "hub", "models--owner--repo")
	ok(t, os.CopyFS(repo, fstest.MapFS{"refs/main": {Data: []byte(hubtest.Commit)}}))
	ok(t, os.CopyFS(filepath.Join(repo, "snapshots", hubtest.Commit), modeltest.Checkpoint(t, "gpt2")))
	pathOf(t, "owner/repo")
	if len(h.Requests("")) > 0 {
		t.Error("called the hub")
	}
}

func TestAFolderIsConvertedAgainWhenItChanges(t *testing.T) {
	t.Setenv("HF_HOME", t.TempDir())
	dir := modeltest.Folder(t, "llama")
	first := pathOf(t, dir)
	if again := pathOf(t, dir+string(filepath.Separator)); again != first {
		t.Errorf("%s, then %s", first, again)
	}
	weights := filepath.Join(dir, "model.safetensors")
	ok(t, os.Chtimes(weights, time.Time{}, time.Unix(1e9, 0)))
	second := pathOf(t, dir)
	if _, err := os.Stat(first); second == first || err == nil {
		t.Error("the old conversion is still there")
	}
	_, err := load.Remove(t.Context(), dir, io.Discard)
	ok(t, err)
	if _, err := os.Stat(weights); err != nil || len(cached(t)) > 0 {
		t.Errorf("after removal: %v, and the cache holds %v", err, cached(t))
	}
	_, err = load.Remove(t.Context(), dir, io.Discard)
	wantError(t, err, "not in the cache")
}

func TestBadNames(t *testing.T) {
	hubtest.Start(t, fstest.MapFS{})
	dir := modeltest.Folder(t, "llama")
	for name, want := range map[string]string{
		"gpt2":                                  "owner/repo",
		"models/missing.gguf":                   "no such file",
		"owner/repo:../up.gguf":                 "no such file",
		t.TempDir():                             "neither",
		filepath.Join(dir, "config.json"):       "not a GGUF file",
		filepath.Join(dir, "model.safetensors"): "name the folder",
	} {
		_, err := load.Model(t.Context(), load.Options{Name: name})
		wantError(t, err, want)
	}
}

func TestAFileNeedsNoHomeAndHidesItsFolder(t *testing.T) {
	path := modeltest.TinyPath(t, "llama")
	for _, name := range []string{"HF_HOME", "XDG_CACHE_HOME", "HOME", "USERPROFILE"} {
		t.Setenv(name, "")
	}
	if m := modeltest.Open(t, load.Options{Name: path}); m.Name != "llama.gguf" {
		t.Errorf("the name is %q", m.Name)
	}
	_, err := load.Path(t.Context(), filepath.Join(filepath.Dir(path), "llama"), nil)
	wantError(t, err, "set HF_HOME")
}
