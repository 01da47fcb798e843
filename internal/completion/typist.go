package completion

import (
	"fmt"
	"slices"
	"sync"

	"completer/internal/completion/scheduler"
	"completer/internal/model"
	"completer/internal/prompt"
)

// maxTypists bounds the typists that are remembered. It is well above the slots that an engine has.
const maxTypists = 256

// typistKey names one person's run of requests in one file.
type typistKey struct {
	tenant, client, session, path string
	style                         prompt.Style
}

// typist is what one request leaves for the next. Losing it costs only time.
type typist struct {
	key typistKey

	mu       sync.Mutex
	encoding encoding
	// window frames the prompts, and next is the one that idle work is preparing. Either may be nil.
	window, next *window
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
	} else if len(t.recent) == maxTypists {
		t.recent = slices.Delete(t.recent, 0, 1)
	}
	t.recent = append(t.recent, found)
	return found
}

// owner returns whom the scheduler works for, on either side of the typist's windows.
func (k typistKey) owner(side bool) scheduler.Owner {
	return scheduler.Owner{Tenant: k.tenant, Client: k.client, Topic: fmt.Sprintf("%q %q %d %t", k.session, k.path, k.style, side)}
}

// encode returns the tokens of text, reusing those of the typist's last text.
func (t *typist) encode(tokenizer model.Tokenizer, text string) []int32 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.encoding = t.encoding.edit(tokenizer, text)
	return t.encoding.tokens
}
