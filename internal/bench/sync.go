package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"completer/client"
	"completer/internal/access"
	"completer/internal/server"
	"completer/internal/session"
	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

// SyncResult is what keeping one project costs, as a client on loopback sees it. Durations are nanoseconds in JSON.
type SyncResult struct {
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// First is a sync to a new session, Unchanged the same again, and Restarted the same to a server with no index.
	First     time.Duration `json:"first"`
	Unchanged time.Duration `json:"unchanged"`
	Restarted time.Duration `json:"restarted"`
	// Update is the upload of one edited file, until it is on disk and indexed.
	Update SyncSpread `json:"update"`
	// SlowestBytes is the size of the file whose update took longest.
	SlowestBytes int `json:"slowest_bytes"`
	// Save is from writing a file in a watched folder until the same.
	Save SyncSpread `json:"save"`
	// Replica is from the start of an upload until another server on the same store has indexed it.
	Replica SyncSpread `json:"replica"`
	// HeldBytes is the live heap that the first sync adds.
	HeldBytes int64 `json:"held_bytes"`
}

// SyncSpread summarises repeated timings.
type SyncSpread struct {
	Median time.Duration `json:"median"`
	P95    time.Duration `json:"p95"`
	Max    time.Duration `json:"max"`
}

const (
	syncUpdates = 200
	syncSaves   = 10
	// syncPatience is how long another replica may take before it is given up.
	syncPatience = time.Minute
)

// Sync measures a project of the given size, drawn from the files of corpus. It starts its own servers from config,
// on a temporary SQLite store unless config names one, and deletes its session afterwards.
func Sync(ctx context.Context, config server.Config, corpus string, bytes int64) (SyncResult, error) {
	scratch, err := os.MkdirTemp("", "completer-bench-")
	if err != nil {
		return SyncResult{}, err
	}
	defer os.RemoveAll(scratch)
	if config.Store == session.InMemory {
		return SyncResult{}, errors.New("two servers cannot share a --store in memory; name a file or a postgres:// URL")
	}
	config.Listen, config.Store = "127.0.0.1:0", cmp.Or(config.Store, filepath.Join(scratch, "sessions.db"))
	r := syncRun{config: config, dir: filepath.Join(scratch, "project"), session: "bench-" + rand.Text()}
	if r.paths, err = drawProject(r.dir, corpus, bytes); err != nil {
		return SyncResult{}, err
	}
	err = r.withServer(ctx, r.first, r.timed(&r.result.Unchanged), r.updates, r.saves, func(ctx context.Context) error {
		return r.withServer(ctx, r.timed(&r.result.Restarted), r.follows(r.client), r.delete)
	})
	return r.result, err
}

type syncRun struct {
	config       server.Config
	dir, session string
	// paths lists the project's files in random order.
	paths []string
	// client and sessions are those of the server that was started last.
	client   *client.Client
	sessions *session.Manager
	result   SyncResult
}

func (r *syncRun) withServer(ctx context.Context, steps ...func(context.Context) error) (err error) {
	r.config.Routes = func(backend *server.Backend) http.Handler {
		r.sessions = backend.Sessions
		return http.NotFoundHandler()
	}
	running, err := server.Start(ctx, r.config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	if r.client, err = client.Dial(running.Addr(), client.Options{}); err != nil {
		return err
	}
	defer r.client.Close()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// timed returns a step that syncs the project.
func (r *syncRun) timed(took *time.Duration) func(context.Context) error {
	return func(ctx context.Context) error {
		start := time.Now()
		report, err := r.client.Sync(ctx, r.session, r.dir)
		*took, r.result.Files, r.result.Bytes = time.Since(start), report.Files, report.Bytes
		return err
	}
}

func (r *syncRun) first(ctx context.Context) error {
	before := liveHeap()
	err := r.timed(&r.result.First)(ctx)
	r.result.HeldBytes = liveHeap() - before
	return err
}

// edit adds a line to the project's nth file, and returns the file with the time of the write.
func (r *syncRun) edit(n int) (source.File, time.Time, error) {
	file := source.File{Path: r.paths[n%len(r.paths)]}
	content, err := os.ReadFile(filepath.Join(r.dir, file.Path))
	if err != nil {
		return file, time.Time{}, err
	}
	file.Content = fmt.Appendf(content, "\nedit_%d = 1\n", n)
	err = os.WriteFile(filepath.Join(r.dir, file.Path), file.Content, 0o600)
	return file, time.Now(), err
}

// updates edits a different file each time, which is the hardest order for the index.
func (r *syncRun) updates(ctx context.Context) error {
	var took []float64
	for n := range syncUpdates {
		file, start, err := r.edit(n)
		if err == nil {
			err = r.upload(ctx, r.client, file)
		}
		if err != nil {
			return err
		}
		if took = append(took, float64(time.Since(start))); took[n] == slices.Max(took) {
			r.result.SlowestBytes = len(file.Content)
		}
	}
	r.result.Update = newSyncSpread(took)
	return nil
}

func (r *syncRun) upload(ctx context.Context, to *client.Client, file source.File) error {
	stream, err := to.UploadFiles(ctx)
	if err != nil {
		return err
	}
	changes := []*completerv1.FileChange{{Path: file.Path, Content: file.Content}}
	sendErr := stream.Send(&completerv1.UploadFilesRequest{Session: r.session, Changes: changes})
	_, err = stream.CloseAndRecv()
	return cmp.Or(err, sendErr)
}

// saves makes each edit when the watch reports the one before.
func (r *syncRun) saves(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var took []float64
	var saved time.Time
	var failure error
	err := r.client.Watch(ctx, r.session, r.dir, func(_ client.Report, err error) {
		if !saved.IsZero() {
			took = append(took, float64(time.Since(saved)))
		}
		if failure = err; failure == nil && len(took) < syncSaves {
			_, saved, failure = r.edit(syncUpdates + len(took))
		}
		if failure != nil || len(took) == syncSaves {
			stop()
		}
	})
	if len(took) < syncSaves {
		return cmp.Or(err, failure, ctx.Err())
	}
	r.result.Save = newSyncSpread(took)
	return failure
}

// follows returns a step that uploads new files to another server, and waits for each in this one's index. Each upload
// comes just after this server has looked at the store, which is the worst moment.
func (r *syncRun) follows(other *client.Client) func(context.Context) error {
	return func(ctx context.Context) error {
		var took []float64
		for n := range syncSaves {
			file, start, err := r.edit(n)
			if file.Path += fmt.Sprint(".", n); err == nil {
				err = r.upload(ctx, other, file)
			}
			if err == nil {
				err = r.await(ctx, file.Path)
			}
			if err != nil {
				return err
			}
			took = append(took, float64(time.Since(start)))
		}
		r.result.Replica = newSyncSpread(took)
		return nil
	}
}

func (r *syncRun) await(ctx context.Context, path string) error {
	for start := time.Now(); time.Since(start) < syncPatience && ctx.Err() == nil; time.Sleep(time.Millisecond) {
		index, err := r.sessions.Index(ctx, access.DefaultTenant, r.session)
		if err != nil {
			return err
		}
		if _, ok := index.File(path); ok {
			return nil
		}
	}
	return cmp.Or(ctx.Err(), errors.New("a second server never saw an upload to the first"))
}

func (r *syncRun) delete(ctx context.Context) error {
	_, err := r.client.DeleteSession(ctx, &completerv1.DeleteSessionRequest{Session: r.session})
	return err
}

// newSyncSpread takes nanoseconds.
func newSyncSpread(took []float64) SyncSpread {
	slices.Sort(took)
	quantile := func(p float64) time.Duration { return time.Duration(stat.Quantile(p, stat.Empirical, took, nil)) }
	return SyncSpread{Median: quantile(0.5), P95: quantile(0.95), Max: quantile(1)}
}
