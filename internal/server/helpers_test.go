package server_test

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"completer/internal/access"
	"completer/internal/completion"
	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/server/servertest"
	pb "completer/proto/completer/v1"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	redToken  = "red-0123456789abcdef"
	blueToken = "blue-0123456789abcdef"
	someCode  = "def total(items):\n    return sum(item.price for item in items)\n\nprint(total("
)

func twoTenants(t *testing.T) access.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokens")
	check(t, os.WriteFile(path, []byte("red "+redToken+"\nblue "+blueToken+"\n"), 0o600))
	return access.Config{TokensFile: path}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// api is a plain generated client, as a plugin would have.
type api struct {
	pb.CompleterServiceClient
	conn *grpc.ClientConn
}

func dial(t *testing.T, address string, options ...grpc.DialOption) api {
	t.Helper()
	plain := []grpc.DialOption{grpc.WithTransportCredentials(insecure.NewCredentials())}
	conn, err := grpc.NewClient(address, append(plain, options...)...)
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return api{pb.NewCompleterServiceClient(conn), conn}
}

func start(t *testing.T, config server.Config) (*server.Running, api) {
	t.Helper()
	running := servertest.Start(t, config)
	return running, dial(t, running.Addr())
}

func as(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

func (a api) upload(ctx context.Context, messages ...*pb.UploadFilesRequest) (*pb.UploadFilesResponse, error) {
	stream, err := a.UploadFiles(ctx)
	if err != nil {
		return nil, err
	}
	for _, message := range messages {
		_ = stream.Send(message) // CloseAndRecv has the cause.
	}
	return stream.CloseAndRecv()
}

func oneFile(session, path, content string) *pb.UploadFilesRequest {
	return &pb.UploadFilesRequest{Session: session, Changes: []*pb.FileChange{{Path: path, Content: []byte(content)}}}
}

func (a api) files(ctx context.Context, session string) ([]*pb.FileHash, error) {
	stream, err := a.ListFiles(ctx, &pb.ListFilesRequest{Session: session})
	var files []*pb.FileHash
	for err == nil {
		var batch *pb.ListFilesResponse
		batch, err = stream.Recv()
		files = append(files, batch.GetFiles()...)
	}
	if err == io.EOF { //nolint:errorlint // gRPC returns it bare.
		err = nil
	}
	return files, err
}

func short(prefix string) *pb.CompleteRequest {
	return &pb.CompleteRequest{Prefix: prefix, MaxTokens: 4}
}

func wantStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if got := status.Convert(err); got.Code() != code || !strings.Contains(got.Message(), text) {
		t.Errorf("got %v, want %v with %q", err, code, text)
	}
}

func detail[T any](t *testing.T, err error) T {
	t.Helper()
	for _, detail := range status.Convert(err).Details() {
		if detail, ok := detail.(T); ok {
			return detail
		}
	}
	var none T
	t.Fatalf("%v has no detail of type %T", err, none)
	return none
}

// call is one HTTP exchange. Its zero value gets a URL.
type call struct {
	client *http.Client
	header http.Header
	host   string
	body   io.Reader
}

type answer struct {
	code   int
	header http.Header
	body   string
}

func (c call) do(t *testing.T, url string) answer {
	t.Helper()
	method := http.MethodGet
	if c.body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, c.body)
	check(t, err)
	request.Header, request.Host = c.header, cmp.Or(c.host, request.Host)
	client := cmp.Or(c.client, http.DefaultClient)
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	check(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	return answer{response.StatusCode, response.Header, string(body)}
}

func scrape(t *testing.T, s *server.Server) string {
	t.Helper()
	return call{}.do(t, "http://"+s.HTTPAddr()+"/metrics").body
}

// echoRoutes stands where the editors' routes do. It completes the body, and answers with the tenant.
func echoRoutes(backend *server.Backend) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if string(body) == "panic" {
			panic("the secret_name of a file")
		}
		if err == nil {
			request := completion.Request{Session: r.URL.Query().Get("session"), Prefix: string(body), MaxTokens: 2}
			_, err = backend.Complete(r.Context(), request, nil)
		}
		if err != nil {
			backend.WriteError(w, err)
			return
		}
		_, _ = io.WriteString(w, access.Tenant(r.Context()))
	})
}

// log collects a server's log, at every level.
type log struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *log) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func (l *log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// heldEngine is a real engine whose passes wait between hold and release.
type heldEngine struct {
	model.Engine
	holding           atomic.Bool
	waiting, released chan struct{}
	inPass, closed    atomic.Bool
	usedAfterClose    atomic.Bool
}

// withHeldEngine returns config with servertest's defaults, and the engine that it will load.
func withHeldEngine(t *testing.T, config server.Config) (server.Config, *heldEngine) {
	config = servertest.Config(t, config)
	engine := &heldEngine{waiting: make(chan struct{}, 1), released: make(chan struct{})}
	load := config.LoadModel
	config.LoadModel = func(ctx context.Context) (*model.Model, error) {
		loaded, err := load(ctx)
		if err == nil {
			engine.Engine, loaded.Engine = loaded.Engine, engine
		}
		return loaded, err
	}
	return config, engine
}

// hold starts a completion, and returns when that is inside the engine. The channel gets its error.
func (e *heldEngine) hold(t *testing.T, client api) <-chan error {
	e.holding.Store(true)
	done := make(chan error, 1)
	go func() {
		_, err := client.Complete(t.Context(), short(someCode))
		done <- err
	}()
	<-e.waiting
	return done
}

func (e *heldEngine) release() { close(e.released) }

func (e *heldEngine) Forward(ctx context.Context, spans []model.Span) error {
	e.inPass.Store(true)
	defer e.inPass.Store(false)
	if e.closed.Load() {
		e.usedAfterClose.Store(true)
	}
	if e.holding.CompareAndSwap(true, false) {
		e.waiting <- struct{}{}
		select {
		case <-e.released:
		case <-ctx.Done():
		}
	}
	return e.Engine.Forward(ctx, spans)
}

func (e *heldEngine) Close() error {
	e.closed.Store(true)
	if e.inPass.Load() {
		e.usedAfterClose.Store(true)
	}
	return e.Engine.Close()
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
