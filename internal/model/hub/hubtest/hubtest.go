// Package hubtest is a hub for tests. Like the real one, it serves small files itself with their Git ids, and
// redirects weights to a storage host whose ETag is not their hash.
package hubtest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Commit is the main branch of every repository.
const Commit = "0123456789abcdef0123456789abcdef01234567"

// Hub serves the same files under any id.
type Hub struct {
	URL string

	files     fs.FS
	storage   string
	mu        sync.Mutex
	requests  []*http.Request
	intercept Interceptor
}

// Interceptor answers a request to the hub or its storage, calling next for the usual answer.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// New runs a hub until the test ends.
func New(tb testing.TB, files fs.FS) *Hub {
	h := &Hub{files: files}
	h.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) { next.ServeHTTP(w, r) })
	front, storage := http.NewServeMux(), http.NewServeMux()
	front.HandleFunc("GET /api/models/{owner}/{repo}/revision/main", h.list)
	front.HandleFunc("GET /", h.resolve)
	storage.HandleFunc("GET /storage/{file...}", func(w http.ResponseWriter, r *http.Request) {
		data, _ := fs.ReadFile(files, r.PathValue("file"))
		serve(w, r, strings.Repeat("ab", sha256.Size), data)
	})
	h.storage = h.listen(tb, storage)
	h.URL = h.listen(tb, front)
	return h
}

// Start is New, and points the environment at the hub, with an empty cache and no token.
func Start(tb testing.TB, files fs.FS) *Hub {
	h := New(tb, files)
	for name, value := range map[string]string{
		"HF_ENDPOINT": h.URL, "HF_HOME": tb.TempDir(), "HF_HUB_CACHE": "", "HF_HUB_OFFLINE": "", "TRANSFORMERS_OFFLINE": "",
		"HF_TOKEN": "", "HF_TOKEN_PATH": "", "HF_HUB_DISABLE_IMPLICIT_TOKEN": "",
	} {
		tb.Setenv(name, value)
	}
	return h
}

// Intercept replaces how requests are answered from now on.
func (h *Hub) Intercept(intercept Interceptor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = intercept
}

// Requests returns the requests so far whose path contains part.
func (h *Hub) Requests(part string) []*http.Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.requests), func(r *http.Request) bool { return !strings.Contains(r.URL.Path, part) })
}

func (h *Hub) listen(tb testing.TB, next http.Handler) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		h.requests = append(h.requests, r.Clone(r.Context()))
		intercept := h.intercept
		h.mu.Unlock()
		intercept(w, r, next)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func (h *Hub) list(w http.ResponseWriter, _ *http.Request) {
	var siblings []map[string]string
	_ = fs.WalkDir(h.files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			siblings = append(siblings, map[string]string{"rfilename": name})
		}
		return err
	})
	_ = json.NewEncoder(w).Encode(map[string]any{"sha": Commit, "siblings": siblings})
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request) {
	_, name, _ := strings.Cut(r.URL.Path, "/resolve/main/")
	data, err := fs.ReadFile(h.files, name)
	w.Header().Set("X-Repo-Commit", Commit)
	switch {
	case err != nil:
		http.NotFound(w, r)
	case slices.Contains([]string{".safetensors", ".bin", ".gguf"}, path.Ext(name)):
		w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		http.Redirect(w, r, h.storage+"/storage/"+name+"?signature=secret", http.StatusFound)
	default:
		serve(w, r, fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))), data)
	}
}

func serve(w http.ResponseWriter, r *http.Request, tag string, data []byte) {
	w.Header().Set("ETag", `"`+tag+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}
