package session

import (
	"context"
	"crypto/sha256"
	"iter"
	"slices"
	"strings"

	"completer/internal/fault"
	"completer/internal/source"
)

// Change adds, replaces or deletes a file. Of several changes to one path, the last counts.
type Change struct {
	Path string
	// Content must stay as it is until Upload returns.
	Content []byte
	Delete  bool
}

// Result is a session as an upload left it.
type Result struct {
	Info
	// Skipped lists the files that were not stored, by path. An earlier copy of such a file is deleted.
	Skipped []source.Skipped
}

// Upload applies all the changes or none, creating the session if need be. When it returns nil they are on disk, and
// Index reflects them. An error from changes is returned as it is.
func (m *Manager) Upload(ctx context.Context, tenant, name string, changes iter.Seq2[Change, error]) (Result, error) {
	k, err := newKey(tenant, name)
	if err != nil {
		return Result{}, err
	}
	stored, skipped, err := m.receive(ctx, k, changes)
	if err != nil {
		return Result{}, err
	}
	m.cache.use(k)
	err = m.catchUp(ctx, k, stored.version())
	return Result{Info: stored.Info, Skipped: skipped}, m.explain(ctx, err)
}

// receive gathers and stores the changes. Their memory is free again by the time the index is built.
func (m *Manager) receive(ctx context.Context, k key, changes iter.Seq2[Change, error]) (record, []source.Skipped, error) {
	u := upload{tenant: k.tenant, limits: m.config.Limits, pending: &m.pending, edits: map[string]edit{}}
	defer func() { m.pending.release(k.tenant, u.held) }()
	for change, err := range changes {
		if err == nil {
			err = u.add(change)
		}
		if err != nil {
			return record{}, nil, err
		}
	}
	stored, err := m.store.commit(ctx, k, u.edits, u.limits)
	return stored, u.skipped(), m.explain(ctx, err)
}

// An edit is what a path should hold. The zero edit is no file.
type edit struct {
	content, sha256 []byte
	// skipped is why the content was not kept.
	skipped string
}

func (e edit) deletes() bool { return e.sha256 == nil }

// upload gathers changes, and refuses them as soon as they alone pass a limit.
type upload struct {
	tenant  string
	limits  Limits
	pending *pending
	edits   map[string]edit
	// size totals the files to store, and held the memory charged to the tenant.
	size Info
	held int64
}

// editBytes is about what an edit takes in memory beside its path and content.
const editBytes = 160

func (u *upload) add(change Change) error {
	path := source.CleanPath(change.Path)
	if !source.ValidPath(path) {
		return fault.Invalid("path", "must name a file in 1 to %d bytes of UTF-8 without NUL; this one has %d",
			source.MaxPathBytes, len(path))
	}
	if change.Delete && len(change.Content) > 0 {
		return fault.Invalid("content", "must be empty in a change that deletes")
	}
	next := u.editOf(path, change)
	previous, repeated := u.edits[path]
	growth := int64(len(next.content) - len(previous.content))
	u.edits[path] = next
	u.size.Bytes += growth
	if !previous.deletes() {
		u.size.Files--
	}
	if !next.deletes() {
		u.size.Files++
	}
	if !repeated {
		growth += int64(editBytes + len(path))
	}
	return u.admit(growth)
}

// editOf screens a file again, since other clients than ours upload too.
func (u *upload) editOf(path string, change Change) edit {
	if change.Delete {
		return edit{}
	}
	if reason := source.Screen(path, change.Content, u.limits.FileBytes); reason != "" {
		return edit{skipped: reason}
	}
	hash := sha256.Sum256(change.Content)
	if change.Content == nil {
		change.Content = []byte{} // The drivers store nil as NULL.
	}
	return edit{content: change.Content, sha256: hash[:]}
}

func (u *upload) admit(growth int64) error {
	if err := u.limits.admitSize(Info{}, u.size); err != nil {
		return err
	}
	if err := u.limits.admitPaths(int64(len(u.edits))); err != nil {
		return err
	}
	if err := u.pending.grow(u.tenant, u.held, growth); err != nil {
		return err
	}
	u.held += growth
	return nil
}

func (u *upload) skipped() (skipped []source.Skipped) {
	for path, e := range u.edits {
		if e.skipped != "" {
			skipped = append(skipped, source.Skipped{Path: path, Reason: e.skipped})
		}
	}
	slices.SortFunc(skipped, func(a, b source.Skipped) int { return strings.Compare(a.Path, b.Path) })
	return skipped
}
