// Package client talks to a completer server. It makes a session equal to a folder, keeps it so, and has every call of
// the gRPC API.
//
//	c, err := client.Dial("127.0.0.1:50051", client.Options{})
//	report, err := c.Sync(ctx, "shop", "./shop")
//	response, err := c.Complete(ctx, &completerv1.CompleteRequest{Session: "shop", Path: "cart.py", Prefix: "total = "})
//
// Nothing leaves the machine unencrypted unless Options.Plaintext says so. Errors from the server keep their gRPC
// status. A Client is safe for concurrent use, and reconnects by itself.
package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"completer/internal/source"
	completerv1 "completer/proto/completer/v1"
)

// SessionHeader is the metadata that a proxy hashes to send a session's calls to one replica.
const SessionHeader = "x-completer-session"

const maxMessageBytes = 16 << 20

// Options says how to reach a server. The zero value suits one on this machine.
type Options struct {
	// Token is sent as a bearer token with each call.
	Token string
	// TLS turns TLS on, and may hold roots and a client certificate. If it is nil, a server on this machine is reached
	// without TLS, and any other with TLS and the system's roots.
	TLS *tls.Config
	// Plaintext turns TLS off for any server, for networks where a mesh or tunnel encrypts.
	Plaintext bool
	// Dialer replaces the network, to reach a server in the same process. TLS is then off unless it is set.
	Dialer func(ctx context.Context, address string) (net.Conn, error)
	// MaxFileBytes is the size above which Sync and Watch leave a file out. Zero means 4 MiB.
	MaxFileBytes int64
}

// Client is a connection to a server. Calls that name a session carry it in SessionHeader too; see WithSession.
type Client struct {
	completerv1.CompleterServiceClient
	conn         *grpc.ClientConn
	address      string
	maxFileBytes int64
}

// reconnect retries often enough that a watched folder is followed again within a second of the server's return.
var reconnect = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 400 * time.Millisecond},
	MinConnectTimeout: 10 * time.Second,
}

// Dial returns a client for the server at host:port. It connects on the first call.
func Dial(address string, o Options) (*Client, error) {
	if o.MaxFileBytes < 0 { // Every file would be left out, and so deleted from its session.
		return nil, fmt.Errorf("MaxFileBytes is %d; it must not be negative", o.MaxFileBytes)
	}
	transport, err := o.transport(address)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, maxFileBytes: cmp.Or(o.MaxFileBytes, source.MaxFileBytes)}
	options := []grpc.DialOption{
		grpc.WithTransportCredentials(transport), grpc.WithConnectParams(reconnect), grpc.WithDisableServiceConfig(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)), grpc.WithUnaryInterceptor(c.intercept),
	}
	if token := strings.TrimSpace(o.Token); token != "" { // One read from a file may end in a line break.
		options = append(options, grpc.WithPerRPCCredentials(bearer(token)))
	}
	if o.Dialer != nil {
		address = "passthrough:///" + address
		options = append(options, grpc.WithContextDialer(o.Dialer))
	}
	if c.conn, err = grpc.NewClient(address, options...); err != nil {
		return nil, fmt.Errorf("server %s: %w", c.address, err)
	}
	c.CompleterServiceClient = completerv1.NewCompleterServiceClient(c.conn)
	return c, nil
}

func (o Options) transport(address string) (credentials.TransportCredentials, error) {
	host, _, err := net.SplitHostPort(address)
	switch {
	case o.Dialer == nil && (err != nil || strings.Contains(address, "/")):
		return nil, fmt.Errorf("server %q: give a host and port, such as 127.0.0.1:50051", address)
	case o.TLS != nil && o.Plaintext:
		return nil, errors.New("both TLS and plain text are asked for; choose one")
	case o.TLS == nil && (o.Plaintext || o.Dialer != nil || isLocal(host)):
		return insecure.NewCredentials(), nil
	}
	return credentials.NewTLS(o.TLS), nil
}

func isLocal(host string) bool {
	ip := net.ParseIP(host)
	return host == "" || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

// Close ends the connection, and the calls on it.
func (c *Client) Close() error { return c.conn.Close() }

// unplain matches what would need quoting in a shell or a URL.
var unplain = regexp.MustCompile(`[^\pL\pN_.-]+`)

// SessionName returns the default name of a folder's session, such as shop-3fa91c07. The digits stand for this machine
// and the folder's real path, so that two working copies of one name do not replace each other's files.
func SessionName(dir string) string {
	const mostLetters = 40
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	machine, _ := os.Hostname() // Without it, the path still tells this machine's folders apart.
	base := strings.TrimLeft(unplain.ReplaceAllString(filepath.Base(dir), "_"), "-")
	return fmt.Sprintf("%.*s-%.4x", mostLetters, cmp.Or(base, "_"), sha256.Sum256([]byte(machine+"\x00"+dir)))
}

// WithSession sets SessionHeader for the calls that do not set it themselves: UploadFiles, ListFiles and ReportFeedback.
func WithSession(ctx context.Context, session string) context.Context {
	if session == "" {
		return ctx
	}
	header, _ := metadata.FromOutgoingContext(ctx)
	header = header.Copy()
	header.Set(SessionHeader, url.PathEscape(session)) // A header is printable ASCII, and a name need not be.
	return metadata.NewOutgoingContext(ctx, header)
}

// StreamComplete is the RPC of that name.
func (c *Client) StreamComplete(
	ctx context.Context, request *completerv1.CompleteRequest, options ...grpc.CallOption,
) (grpc.ServerStreamingClient[completerv1.StreamCompleteResponse], error) {
	stream, err := c.CompleterServiceClient.StreamComplete(WithSession(ctx, request.GetSession()), request, options...)
	return stream, c.explain(err)
}

// Files yields each file of a session with its hash. An error ends it.
func (c *Client) Files(ctx context.Context, session string) iter.Seq2[*completerv1.FileHash, error] {
	return func(yield func(*completerv1.FileHash, error) bool) {
		ctx, cancel := context.WithCancel(WithSession(ctx, session))
		defer cancel()
		stream, err := c.ListFiles(ctx, &completerv1.ListFilesRequest{Session: session})
		for err == nil {
			var batch *completerv1.ListFilesResponse
			batch, err = stream.Recv()
			for _, file := range batch.GetFiles() {
				if !yield(file, nil) {
					return
				}
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, c.explain(err))
		}
	}
}

func (c *Client) intercept(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
) error {
	if named, ok := request.(interface{ GetSession() string }); ok {
		ctx = WithSession(ctx, named.GetSession())
	}
	return c.explain(invoke(ctx, method, request, reply, conn, options...))
}

// callError is a gRPC status that prints as a sentence.
type callError struct {
	address string
	status  *status.Status
}

func (c *Client) explain(err error) error {
	if s, ok := status.FromError(err); ok && err != nil {
		return &callError{c.address, s}
	}
	return err
}

func (e *callError) GRPCStatus() *status.Status { return e.status }

// wrapping matches what gRPC puts around the cause of a failed connection.
var wrapping = regexp.MustCompile(`^connection error: desc = "(?:transport: )?(?:Error while dialing: )?(.*)"$`)

func (e *callError) Error() string {
	message := e.status.Message()
	switch cause := wrapping.ReplaceAllString(message, "$1"); {
	case e.status.Code() != codes.Unavailable || !strings.Contains(message, "connection"):
		return fmt.Sprintf("%s (%s)", message, e.status.Code())
	case strings.Contains(message, "x509"):
		return fmt.Sprintf("cannot trust %s (%s); use a name that its certificate lists, and give its authority with --tls-ca",
			e.address, cause)
	default:
		return fmt.Sprintf("cannot reach %s (%s); check that `completer serve` runs there, and that both ends agree on TLS",
			e.address, cause)
	}
}

// bearer leaves it to Options.transport to decide what may travel without TLS.
type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
