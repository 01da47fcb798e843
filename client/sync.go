package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

// Skipped is a file or folder that was left out, and why.
type Skipped = source.Skipped

// Report says what one upload did.
type Report struct {
	Session string `json:"session"`
	// Generation, Files and Bytes describe the session afterwards.
	Generation int64 `json:"generation"`
	Files      int64 `json:"files"`
	Bytes      int64 `json:"bytes"`
	// Sent and SentBytes count the files that travelled, and Deleted those removed from the session.
	Sent      int   `json:"sent"`
	SentBytes int64 `json:"sent_bytes"`
	Deleted   int   `json:"deleted"`
	// Skipped lists what either end left out.
	Skipped []Skipped `json:"skipped"`
	// Garbled lists the files that were sent though some of their characters cannot be read.
	Garbled []Skipped `json:"garbled,omitempty"`
}

// Sync makes a session equal to a folder, sending only what differs, and returns when the session can be used. It waits
// for a server that is still loading its model, and briefly for one that has yet to open its port.
func (c *Client) Sync(ctx context.Context, session, dir string) (Report, error) {
	m, err := c.newMirror(session, dir)
	if err != nil {
		return Report{}, err
	}
	report, err := m.push(ctx, source.Everything())
	lostMidway := err == nil && m.stored == nil
	if lostMidway || status.Code(err) == codes.Unavailable && c.awaitStart(ctx) {
		return m.push(ctx, source.Everything())
	}
	return report, err
}

// portTime is how long a server that was started just before its client may take to open its port.
const portTime = 2 * time.Second

// awaitStart waits while the server is up but not serving, and reports whether it then serves.
func (c *Client) awaitStart(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	giveUp := time.AfterFunc(portTime, cancel)
	stream, err := grpc_health_v1.NewHealthClient(c.conn).Watch(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(true))
	giveUp.Stop()
	for err == nil {
		var health *grpc_health_v1.HealthCheckResponse
		if health, err = stream.Recv(); health.GetStatus() == grpc_health_v1.HealthCheckResponse_SERVING {
			return true
		}
	}
	return false
}

// mirror copies a folder to a session.
type mirror struct {
	client  *Client
	session string
	folder  *source.Folder
	// visitor is told what each walk enters.
	visitor source.Visitor
	// stored holds the hash of each file of the session at generation. It is nil when that is not known.
	stored     map[string]string
	generation int64
}

func (c *Client) newMirror(session, dir string) (*mirror, error) {
	folder, err := source.NewFolder(dir, c.maxFileBytes)
	return &mirror{client: c, session: session, folder: folder}, err
}

// push uploads what differs within scope. If the session's files are not known, it asks, and looks at everything.
func (m *mirror) push(ctx context.Context, scope source.Scope) (report Report, err error) {
	ctx, cancel := context.WithCancel(WithSession(ctx, m.session))
	defer cancel() // This breaks off an unfinished upload, so that the server drops it.
	u := upload{ctx: ctx, client: m.client, session: m.session}
	if m.stored == nil {
		if m.stored, err = m.list(ctx); err != nil {
			return Report{}, err
		}
		// Even an empty upload creates the session, and returns once its index is built.
		scope, u.needed = source.Everything(), true
	}
	if report, err = m.send(&u, scope); err != nil {
		m.stored = nil
		return Report{}, m.client.explain(err)
	}
	return report, nil
}

func (m *mirror) list(ctx context.Context) (map[string]string, error) {
	stored := map[string]string{}
	for file, err := range m.client.Files(ctx, m.session) {
		if status.Code(err) == codes.NotFound {
			break
		}
		if err != nil {
			return nil, err
		}
		stored[file.GetPath()] = string(file.GetSha256())
	}
	return stored, nil
}

// send streams files as the walk finds them, so memory stays small and the server can refuse early.
func (m *mirror) send(u *upload, scope source.Scope) (Report, error) {
	report := Report{Session: m.session}
	// found holds the paths of the walk, and whether each was sent.
	found := map[string]bool{}
	visitor := m.visitor
	visitor.File = func(file source.File) error {
		hash := sha256.Sum256(file.Content)
		if found[file.Path] = string(hash[:]) != m.stored[file.Path]; !found[file.Path] {
			return u.keepAlive()
		}
		m.stored[file.Path] = string(hash[:])
		report.count(file)
		return u.add(&completerv1.FileChange{Path: file.Path, Content: file.Content})
	}
	var err error
	if report.Skipped, err = m.folder.Walk(scope, visitor); err != nil {
		return Report{}, err
	}
	if report.Deleted, err = m.sendDeletions(u, scope, found); err != nil || !u.needed {
		return report, err
	}
	response, err := u.finish()
	if err != nil {
		return Report{}, err
	}
	m.accept(response, &report)
	if report.Files < int64(len(m.stored)) {
		err = m.findMissing(u.ctx, found, &report)
	}
	return report, err
}

func (r *Report) count(sent source.File) {
	r.Sent++
	r.SentBytes += int64(len(sent.Content))
	if reason := source.Garbled(sent.Content); reason != "" {
		r.Garbled = append(r.Garbled, Skipped{Path: sent.Path, Reason: reason})
	}
}

func (m *mirror) sendDeletions(u *upload, scope source.Scope, found map[string]bool) (deleted int, err error) {
	for path := range m.stored {
		if _, exists := found[path]; !exists && scope.Covers(path) {
			delete(m.stored, path)
			deleted++
			if err := u.add(&completerv1.FileChange{Path: path, Delete: true}); err != nil {
				return 0, err
			}
		}
	}
	return deleted, nil
}

func (m *mirror) accept(response *completerv1.UploadFilesResponse, report *Report) {
	for _, file := range response.GetSkipped() {
		delete(m.stored, file.GetPath())
		report.Skipped = append(report.Skipped, Skipped{Path: file.GetPath(), Reason: file.GetReason()})
	}
	session := response.GetSession()
	report.Generation, report.Files, report.Bytes = session.GetGeneration(), session.GetFiles(), session.GetBytes()
	m.generation = report.Generation
}

// findMissing explains a session with fewer files than it should have. A missing file that was just sent is one of more
// skips than an answer lists. Any other means that the session was lost, and that this upload made it anew.
func (m *mirror) findMissing(ctx context.Context, sent map[string]bool, report *Report) error {
	listed, err := m.list(ctx)
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(m.stored)) {
		switch {
		case listed[path] != "":
		case sent[path]:
			delete(m.stored, path)
			report.Skipped = append(report.Skipped, Skipped{Path: path, Reason: "left out by the server"})
		default:
			m.stored = nil
			return nil
		}
	}
	return nil
}

const (
	// batchBytes is large enough to make a message's cost small, and small enough that both ends work at once.
	batchBytes = 256 << 10
	// changeBytes is more than a change takes in a message beside its path and content.
	changeBytes = 16
	// quietTime is far below the time after which a server ends an idle stream.
	quietTime = time.Second
)

// upload is one UploadFiles call, which starts when there is a batch to send.
type upload struct {
	ctx     context.Context
	client  *Client
	session string
	needed  bool

	stream  grpc.ClientStreamingClient[completerv1.UploadFilesRequest, completerv1.UploadFilesResponse]
	flushed time.Time
	batch   []*completerv1.FileChange
	bytes   int
}

func (u *upload) add(change *completerv1.FileChange) error {
	u.needed = true
	u.batch = append(u.batch, change)
	if u.bytes += changeBytes + len(change.GetPath()) + len(change.GetContent()); u.bytes >= batchBytes {
		return u.flush()
	}
	return u.keepAlive()
}

// keepAlive holds the stream open while a walk passes many unchanged files.
func (u *upload) keepAlive() error {
	if u.stream != nil && time.Since(u.flushed) > quietTime {
		return u.flush()
	}
	return u.ctx.Err()
}

func (u *upload) flush() (err error) {
	if u.stream == nil {
		if u.stream, err = u.client.UploadFiles(u.ctx); err != nil {
			return err
		}
	}
	err = u.stream.Send(&completerv1.UploadFilesRequest{Session: u.session, Changes: u.batch})
	if errors.Is(err, io.EOF) { // The server has ended the call, and its status says why.
		_, err = u.stream.CloseAndRecv()
	}
	u.batch, u.bytes, u.flushed = nil, 0, time.Now()
	return err
}

func (u *upload) finish() (*completerv1.UploadFilesResponse, error) {
	if err := u.flush(); err != nil {
		return nil, err
	}
	return u.stream.CloseAndRecv()
}
