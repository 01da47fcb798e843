package client

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

const (
	// An upload starts settleTime after the last change, so that a save or a checkout is sent whole, but no later than
	// maxDelay after the first.
	settleTime = 50 * time.Millisecond
	maxDelay   = 300 * time.Millisecond
	// checkInterval is how often a watch looks for what raises no event, and tries an unreachable server again.
	checkInterval = 400 * time.Millisecond
	// askInterval is how often it asks whether the server still has the session.
	askInterval = 2 * time.Second
	// refusalDelay is how long a refused upload waits if no file changes, since each attempt reads the whole folder.
	refusalDelay = 10 * time.Second
)

// Watch syncs a folder and keeps the session equal to it until ctx ends, when it returns nil.
//
// It calls notify after each upload, and once for each new failure. It tries again after any failure, except that it
// returns one of the first upload's that is not the server being away. A report's Skipped covers only what changed.
func (c *Client) Watch(ctx context.Context, session, dir string, notify func(Report, error)) error {
	m, err := c.newMirror(session, dir)
	if err != nil {
		return err
	}
	events, err := fsnotify.NewBufferedWatcher(4096)
	if err != nil {
		return fmt.Errorf("watching %s: %w", dir, err)
	}
	defer events.Close()
	w := watch{
		mirror: m, events: events, notify: notify,
		changed: source.Everything(), folders: map[string]bool{}, excludes: map[string]stamp{},
	}
	m.visitor = source.Visitor{Folder: w.addFolder, Excludes: w.addExcludes}
	err = w.run(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// watch uses events only to learn where to look. What is there is always read from the disk.
type watch struct {
	*mirror
	events *fsnotify.Watcher
	notify func(Report, error)

	// changed holds the paths with events since the last upload, the first of them at changedAt.
	changed   source.Scope
	changedAt time.Time
	// folders holds the relative paths being watched.
	folders map[string]bool
	// excludes holds the files of rules outside those folders.
	excludes map[string]stamp

	synced         bool
	failure        string
	retryAt, askAt time.Time
}

func (w *watch) run(ctx context.Context) error {
	settled, check := time.NewTimer(0), time.NewTicker(checkInterval)
	defer settled.Stop()
	defer check.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case event := <-w.events.Events:
			settled.Reset(w.mark(w.affected(event.Name)))
		case <-w.events.Errors: //nolint:errcheck // Whatever the cause, events may have been lost.
			settled.Reset(w.mark("."))
		case <-check.C:
			if w.isStale(ctx) {
				settled.Reset(w.mark("."))
			}
		case <-settled.C:
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
}

// affected returns the relative path to look at again after an event.
func (w *watch) affected(absolute string) string {
	name, err := filepath.Rel(w.folder.Dir, absolute)
	if err != nil || !filepath.IsLocal(name) {
		return "."
	}
	name = filepath.ToSlash(name)
	if source.IsIgnoreFile(path.Base(name)) {
		return path.Dir(name)
	}
	return name
}

// mark notes a change, and returns how long to wait for more.
func (w *watch) mark(name string) time.Duration {
	if len(w.changed) == 0 {
		w.changedAt = time.Now()
	}
	w.changed[name] = true
	return min(settleTime, maxDelay-time.Since(w.changedAt))
}

// isStale reports whether everything must be looked at again, though no event says so.
func (w *watch) isStale(ctx context.Context) bool {
	// A server that has restarted has no index. A sync has it built before anybody types.
	if w.client.conn.GetState() != connectivity.Ready {
		w.stored = nil
	}
	if w.stored == nil {
		return time.Now().After(w.retryAt)
	}
	for file, seen := range w.excludes {
		if stampOf(file) != seen {
			return true
		}
	}
	return time.Now().After(w.askAt) && w.isLost(ctx)
}

// isLost reports whether the server has lost the session, or gone back to an older store. A later generation is left
// alone: an editor's plugin may be uploading unsaved edits.
func (w *watch) isLost(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, askInterval)
	defer cancel()
	response, err := w.client.GetSession(ctx, &completerv1.GetSessionRequest{Session: w.session})
	if status.Code(err) != codes.Unavailable {
		w.askAt = time.Now().Add(askInterval)
	}
	lost := status.Code(err) == codes.NotFound || err == nil && response.GetSession().GetGeneration() < w.generation
	if lost {
		w.stored = nil
	}
	return lost
}

// flush uploads what has changed. It returns only the errors that end the watch.
func (w *watch) flush(ctx context.Context) error {
	scope := w.changed
	w.changed = source.Scope{}
	if w.stored == nil {
		scope = source.Everything()
	}
	w.forget(scope)
	report, err := w.push(ctx, scope)
	switch {
	case err == nil:
		w.synced, w.failure, w.retryAt = true, "", time.Time{}
		if report.Generation > 0 {
			w.notify(report, nil)
		}
		return nil
	case status.Code(err) == codes.Unavailable:
	case !w.synced || ctx.Err() != nil:
		return err
	case !errors.Is(err, fs.ErrNotExist): // A folder that has gone is cheap to look for again.
		w.retryAt = time.Now().Add(refusalDelay)
	}
	if err.Error() != w.failure {
		w.failure = err.Error()
		w.notify(Report{Session: w.session}, err)
	}
	return nil
}

// forget stops watching what the next walk will enter again. A folder that was moved would otherwise go on reporting
// under its old name, and one that is now ignored would stay watched.
func (w *watch) forget(scope source.Scope) {
	for name := range w.folders {
		if scope.Covers(name) {
			_ = w.events.Remove(filepath.Join(w.folder.Dir, name)) // It fails if the watch went with its folder.
			delete(w.folders, name)
		}
	}
	if scope.Covers(".") {
		clear(w.excludes)
	}
}

func (w *watch) addFolder(name string) error {
	err := w.events.Add(filepath.Join(w.folder.Dir, name))
	switch {
	case err == nil:
		w.folders[name] = true
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EMFILE):
		return fmt.Errorf("the system allows no more watches after %d folders; list large folders in .completerignore, "+
			"or raise fs.inotify.max_user_watches (Linux) or ulimit -n (macOS)", len(w.folders))
	case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission): // The walk deals with those.
		return fmt.Errorf("watching %s: %w", name, err)
	}
	return nil
}

// A stamp tells whether a file has changed. A missing file's is zero.
type stamp struct{ modified, size int64 }

func stampOf(file string) stamp {
	info, err := os.Stat(file)
	if err != nil {
		return stamp{}
	}
	return stamp{info.ModTime().UnixNano(), info.Size()}
}

// addExcludes keeps a stamp until everything is walked again, so that a walk of a part does not hide a change.
func (w *watch) addExcludes(file string) {
	if _, known := w.excludes[file]; !known {
		w.excludes[file] = stampOf(file)
	}
}
