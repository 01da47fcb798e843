package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"

	"completer/client"
	"completer/internal/access"
	"completer/internal/editor"
	"completer/internal/server"
	"completer/internal/session"
)

type serveCmd struct {
	Listen  string `default:"127.0.0.1:50051" help:"The address for gRPC. Any but loopback needs credentials and TLS."`
	HTTP    string `default:"127.0.0.1:8012" help:"The address for editors, health and metrics. Empty opens none."`
	Store   string `help:"Where sessions are kept: a SQLite file, or a postgres:// URL for several replicas. By default, a file in the user's data folder."`
	Project string `type:"existingdir" placeholder:"DIR" help:"Keep a session equal to this folder."`
	Session string `help:"The session of --project, and of editors' calls that name none. By default, the folder's name and a hash of where it is."`

	serviceFlags

	HTTPMinConfidence float64 `group:"Editors" name:"http-min-confidence" default:"${http_min_confidence}" help:"On the editors' routes, keep only the start of a suggestion that is this likely to be right."`
	HTTPBlocks        bool    `group:"Editors" name:"http-blocks" help:"On the editors' routes, complete the rest of the block rather than of the line."`

	Access access.Config `embed:"" group:"Access"`

	MaxQueue        int            `group:"Limits" default:"${max_queue}" help:"Most completions that run or wait at once. More are refused."`
	MaxMessageBytes int            `group:"Limits" default:"${max_message_bytes}" help:"Most bytes in a gRPC message or an HTTP body."`
	MaxStreamIdle   time.Duration  `group:"Limits" default:"2m" help:"Longest that a client may take over one message of a stream, or an HTTP body. 0 means no limit."`
	Limits          session.Limits `embed:"" group:"Limits"`

	DrainDelay   time.Duration `group:"Operation" default:"0s" help:"After a signal, go on taking calls for this long while health says NOT_SERVING, so that a proxy notices first."`
	DrainTimeout time.Duration `group:"Operation" default:"15s" help:"How long the calls in flight then have to finish."`
	LogLevel     slog.Level    `group:"Operation" default:"info" placeholder:"LEVEL" help:"One of debug (each call), info, warn and error."`
	LogFormat    string        `group:"Operation" default:"text" enum:"text,json" help:"One of text and json."`
}

func (*serveCmd) Help() string {
	return `Health says SERVING once the model is warm and --project is uploaded. The first SIGINT or SIGTERM lets the calls in flight finish, and a second ends the process.

Example:

	completer serve --project .`
}

// Validate is called by kong.
func (c *serveCmd) Validate() error {
	if c.HTTPMinConfidence >= 0 && c.HTTPMinConfidence <= 1 {
		return nil
	}
	return fmt.Errorf("--http-min-confidence: %v is not between 0 and 1", c.HTTPMinConfidence)
}

// Run runs the server, and beside it a client that watches any project. Either one failing ends both.
func (c *serveCmd) Run(ctx context.Context) error {
	both, ctx := errgroup.WithContext(ctx)
	config := c.config(c.logger())
	if c.Project != "" {
		config.Prepare = func(ctx context.Context, service *server.Server) error {
			uploading, uploaded := context.WithCancel(ctx)
			both.Go(func() error { return c.watchProject(ctx, service, config.Logger, uploaded) })
			<-uploading.Done()
			return ctx.Err()
		}
	}
	service, err := server.New(config)
	if err != nil {
		return err
	}
	both.Go(func() error { return service.Run(ctx) })
	return both.Wait()
}

func (c *serveCmd) config(logger *slog.Logger) server.Config {
	config := c.serverConfig()
	config.Listen, config.HTTP, config.Access = c.Listen, c.HTTP, c.Access
	config.Store, config.Sessions = c.Store, c.Limits
	config.MaxQueue, config.IdleWork = c.MaxQueue, true
	config.MessageBytes, config.StreamIdle = c.MaxMessageBytes, c.MaxStreamIdle
	config.DrainDelay, config.DrainTimeout = c.DrainDelay, c.DrainTimeout
	config.Routes = editor.Config{Session: c.projectSession(), MinConfidence: c.HTTPMinConfidence, Blocks: c.HTTPBlocks}.Routes
	config.Logger = logger
	return config
}

func (c *serveCmd) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// projectSession returns the name of --project's session, which also serves the editors' calls that name none.
func (c *serveCmd) projectSession() string {
	if c.Project == "" {
		return c.Session
	}
	return cmp.Or(c.Session, client.SessionName(c.Project))
}

// watchProject calls uploaded whenever the session has become equal to the folder. It logs neither paths nor the text of
// errors, which may name files.
func (c *serveCmd) watchProject(ctx context.Context, service *server.Server, logger *slog.Logger, uploaded func()) error {
	local, err := dialLocal(service, c.Limits.FileBytes)
	if err != nil {
		return err
	}
	defer local.Close()
	level := slog.LevelInfo
	return local.Watch(ctx, c.projectSession(), c.Project, func(report client.Report, err error) {
		if err != nil {
			logger.Warn("the project is not in sync, and will be tried again; `completer sync` shows why", "code", status.Code(err))
			return
		}
		logger.Log(ctx, level, "synced the project; `completer sync` names what is skipped", "files", report.Files, "bytes", report.Bytes,
			"sent", report.Sent, "deleted", report.Deleted, "skipped", len(report.Skipped), "not_utf8", len(report.Garbled))
		level = slog.LevelDebug
		uploaded()
	})
}

func dialLocal(service *server.Server, maxFileBytes int64) (*client.Client, error) {
	return client.Dial("this process", client.Options{Dialer: service.DialLocal, MaxFileBytes: maxFileBytes})
}
