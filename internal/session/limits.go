package session

import (
	"errors"
	"sync"
	"time"

	"github.com/alecthomas/kong"

	"completer/internal/fault"
)

// Limits bounds what tenants may store, and the memory that it takes. A field left zero takes its default.
type Limits struct {
	FileBytes    int64         `name:"max-file-bytes" default:"4194304" help:"Leave out files larger than this."`
	Files        int64         `name:"max-session-files" default:"500000" help:"Most files in a session."`
	SessionBytes int64         `name:"max-session-bytes" default:"1073741824" help:"Most bytes of files in a session."`
	Sessions     int64         `name:"max-sessions" default:"10000" help:"Most sessions of a tenant."`
	PendingBytes int64         `name:"max-pending-bytes" default:"1073741824" help:"Most bytes that a tenant's overlapping uploads hold in memory."`
	IndexBytes   int64         `name:"max-index-bytes" default:"2147483648" help:"Memory for indexes. Past it, the least recently used are dropped, and rebuilt when next needed."`
	Expiry       time.Duration `name:"session-expiry" help:"Delete sessions that have had no upload or completion for this long, such as 720h. By default none is deleted."`
}

func (l *Limits) complete() error {
	if min(l.FileBytes, l.Files, l.SessionBytes, l.Sessions, l.PendingBytes, l.IndexBytes, int64(l.Expiry)) < 0 {
		return errors.New("a --max-* limit or --session-expiry is negative")
	}
	return kong.ApplyDefaults(l)
}

// admitSize refuses growth past a limit. A session that is over a lowered limit may still shrink.
func (l Limits) admitSize(before, after Info) error {
	switch {
	case after.Files > max(l.Files, before.Files):
		return &fault.LimitError{What: "files in the session", Flag: "--max-session-files", Got: after.Files, Limit: l.Files}
	case after.Bytes > max(l.SessionBytes, before.Bytes):
		return &fault.LimitError{What: "bytes in the session", Flag: "--max-session-bytes", Got: after.Bytes, Limit: l.SessionBytes}
	}
	return nil
}

// admitPaths bounds an upload's deletions too. It leaves room to replace every file of a full session with another.
func (l Limits) admitPaths(paths int64) error {
	if paths-l.Files > max(l.Files, minDeletions) {
		limit := l.Files + max(l.Files, minDeletions)
		return &fault.LimitError{What: "paths in the upload", Flag: "--max-session-files", Got: paths, Limit: limit}
	}
	return nil
}

// minDeletions is how many deletions and skipped files an upload may have, however few files a session may.
const minDeletions = 100_000

func (l Limits) admitSessions(sessions int64) error {
	if sessions > l.Sessions {
		return &fault.LimitError{What: "sessions of the tenant", Flag: "--max-sessions", Got: sessions, Limit: l.Sessions}
	}
	return nil
}

// pending counts the memory that each tenant's unfinished uploads hold.
type pending struct {
	limit int64
	mu    sync.Mutex
	held  map[string]int64
}

// grow adds to an upload that already holds own bytes. An upload that is alone is never refused, as waiting would not
// help it.
func (p *pending) grow(tenant string, own, more int64) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held[tenant]
	if more > 0 && held > own && held+more > p.limit {
		return &fault.LimitError{
			What: "bytes in the tenant's unfinished uploads", Flag: "--max-pending-bytes",
			Got: held + more, Limit: p.limit, RetryAfter: time.Second,
		}
	}
	p.held[tenant] += more
	return nil
}

func (p *pending) release(tenant string, own int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held[tenant] -= own; p.held[tenant] == 0 {
		delete(p.held, tenant)
	}
}
