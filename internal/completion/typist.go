package completion

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"completer/internal/completion/scheduler"
	"completer/internal/model"
	"completer/internal/prompt"
	"completer/internal/strategy"
)

const (
	// maxTypists bounds the typists that are remembered. It is well above the slots that an engine has.
	maxTypists = 256
	// maxTypistBytes bounds what they hold together, which a large file makes several megabytes each.
	maxTypistBytes = 128 << 20
	// maxWindows bounds a typist's windows. There are several if the cursor jumps about, or if callers who give no
	// client id or no path cannot be told apart.
	maxWindows = 12
)

// typistKey names one person's run of requests in one file.
type typistKey struct {
	tenant, client, session, path string
	style                         prompt.Style
}

// typist is what one request leaves for the next. Losing it costs only time.
type typist struct {
	key typistKey
	// bytes is about what it held at its last request.
	bytes atomic.Int64

	mu       sync.Mutex
	encoding encoding
	// windows has the latest used last.
	windows []*window
	// next is the window that idle work is preparing, or nil.
	next *window
}

// typists remembers the most recent typists. The zero value is ready for use.
type typists struct {
	mu sync.Mutex
	// recent has the latest last.
	recent []*typist
}

func (t *typists) get(key typistKey) *typist {
	t.mu.Lock()
	defer t.mu.Unlock()
	found := &typist{key: key}
	if i := slices.IndexFunc(t.recent, func(other *typist) bool { return other.key == key }); i >= 0 {
		found = t.recent[i]
		t.recent = slices.Delete(t.recent, i, i+1)
	}
	t.forgetOldest()
	t.recent = append(t.recent, found)
	return found
}

// forgetOldest makes room for one more typist.
func (t *typists) forgetOldest() {
	var bytes int64
	for i, typist := range slices.Backward(t.recent) {
		if bytes += typist.bytes.Load(); bytes > maxTypistBytes || len(t.recent)-i >= maxTypists {
			t.recent = slices.Delete(t.recent, 0, i+1)
			return
		}
	}
}

// owner returns whom the scheduler works for, in one of the typist's windows.
func (k typistKey) owner(window int) scheduler.Owner {
	return scheduler.Owner{Tenant: k.tenant, Client: k.client, Topic: fmt.Sprintf("%q %q %d %d", k.session, k.path, k.style, window)}
}

// encode returns the tokens of text, reusing those of the typist's last text.
func (t *typist) encode(tokenizer model.Tokenizer, text string) []int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.encoding = t.encoding.edit(tokenizer, text)
	tokens := len(t.encoding.tokens)
	for _, w := range t.windows {
		tokens += len(w.prefix)
	}
	t.bytes.Store(int64(len(text) + 4*tokens))
	return t.encoding.tokens
}

// keepWindow returns the frame of a window that fits the cursor, which it builds if the typist has none.
func (r *run) keepWindow() prompt.Frame {
	t := r.typist
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range slices.Backward(slices.Concat([]*window{t.next}, t.windows)) {
		if frame, typed, ok := w.fit(r.cursor, r.budget); ok {
			r.window, r.typed = w, typed
			t.use(w, r.cursor, r.budget)
			return frame
		}
	}
	t.next = nil
	t.windows = slices.DeleteFunc(t.windows, func(w *window) bool { return w.behind(r.cursor, r.budget) })
	r.window = r.service.newWindow(t.key.style, r.cursor, r.budget, t.freeNumber())
	t.use(r.window, r.cursor, r.budget)
	return r.window.frame
}

// use makes w the latest window. If it was the next, it takes the place of those that it was to follow.
func (t *typist) use(w *window, cursor strategy.Cursor, budget int) {
	t.windows = slices.DeleteFunc(t.windows, func(other *window) bool {
		return other == w || w == t.next && other.behind(cursor, budget)
	})
	t.windows = append(slices.Delete(t.windows, 0, max(0, len(t.windows)+1-maxWindows)), w)
	if w == t.next {
		t.next = nil
	}
}

func (t *typist) freeNumber() int {
	number := 0
	for slices.ContainsFunc(t.windows, func(w *window) bool { return w.number == number }) {
		number++
	}
	return number
}

// lookAhead asks for a fresh window in idle time, once a quarter of the slack is used. Then neither stale snippets nor
// a full window cost a typist who ever pauses.
func (r *run) lookAhead() {
	s := r.service
	if !s.config.IdleWork || r.window == nil || r.typed < slack(r.budget)/4 || s.info.Sequences < 2 {
		return
	}
	t, current, cursor, budget := r.typist, r.window, r.cursor, r.budget
	s.admission.later(&chore{typist: t, do: func(ctx context.Context) error { return s.renew(ctx, t, current, cursor, budget) }})
}

// renew prefills a window for the cursor, and puts it in the place of current. If it is interrupted, a later call
// goes on with the same window.
func (s *Service) renew(ctx context.Context, t *typist, current *window, cursor strategy.Cursor, budget int) error {
	next, frame := s.nextWindow(t, current, cursor, budget)
	if next == nil {
		return nil
	}
	if err := s.prefill(ctx, t.key.owner(next.number), s.framed(frame, cursor.Prefix)); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.next == next {
		t.use(next, cursor, budget)
	}
	return nil
}

// nextWindow returns the window to follow current with its frame for the cursor, or nil if current is gone.
func (s *Service) nextWindow(t *typist, current *window, cursor strategy.Cursor, budget int) (*window, prompt.Frame) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.windows, current) {
		return nil, prompt.Frame{}
	}
	if frame, typed, ok := t.next.fit(cursor, budget); ok && typed <= slack(budget)/2 {
		return t.next, frame
	}
	t.next = s.newWindow(t.key.style, cursor, budget, t.freeNumber())
	return t.next, t.next.frame
}
