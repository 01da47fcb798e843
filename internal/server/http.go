package server

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"completer/internal/access"
	"completer/internal/fault"
	"completer/internal/metrics"
)

const (
	headerTimeout = 10 * time.Second
	// answerTimeout frees the connection of a client that has stopped reading. No completion takes this long.
	answerTimeout = 5 * time.Minute
	// keepAliveTimeout outlasts that of common proxies, so that they close first and no call meets a closing connection.
	keepAliveTimeout = 11 * time.Minute
)

// A route is an HTTP handler that leaves its errors to Server.handle.
type route func(http.ResponseWriter, *http.Request) error

func (s *Server) newHTTPServer() *http.Server {
	scrape := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{})
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.handle(s.open(func(w http.ResponseWriter, r *http.Request) error {
		scrape.ServeHTTP(w, r)
		return nil
	})))
	mux.Handle("GET /health", s.handle(s.open(s.answerHealth)))
	mux.Handle("/", metrics.InstrumentHTTP(s.registry, s.handle(s.guarded)))
	return &http.Server{
		Handler:           mux,
		TLSConfig:         s.guard.TLS(),
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       s.config.StreamIdle,
		WriteTimeout:      answerTimeout,
		IdleTimeout:       keepAliveTimeout,
		ErrorLog:          slog.NewLogLogger(s.logger.Handler(), slog.LevelDebug),
	}
}

func (s *Server) serveHTTP() error {
	if s.guard.TLS() != nil {
		return s.web.ServeTLS(s.httpListener, "", "")
	}
	return s.web.Serve(s.httpListener)
}

// handle turns a route's errors and panics into statuses.
func (s *Server) handle(serve route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if value := recover(); value != nil {
				writeError(w, toStatus(panicError(value), s.logger))
			}
		}()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := serve(w, r); err != nil {
			writeError(w, toStatus(err, s.logger))
		}
	})
}

// open serves a route that needs no credentials. Beyond loopback it answers to any name, because probes and scrapers
// use whatever address the replica has.
func (s *Server) open(serve route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.onLoopback() {
			if err := s.guard.CheckSite(r, true); err != nil {
				return err
			}
		}
		return serve(w, r)
	}
}

func (s *Server) onLoopback() bool {
	return s.httpListener.Addr().(*net.TCPAddr).IP.IsLoopback()
}

// answerHealth answers as llama.cpp's server does, which its plugins expect.
func (s *Server) answerHealth(w http.ResponseWriter, _ *http.Request) error {
	if !s.isServing() {
		return fault.ErrUnavailable
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"status":"ok"}`+"\n") // Writing fails only if the caller has left.
	return nil
}

// guarded passes a call to Config.Routes, under the same rules as a gRPC call.
func (s *Server) guarded(w http.ResponseWriter, r *http.Request) error {
	if err := s.guard.CheckSite(r, s.onLoopback()); err != nil {
		return err
	}
	ctx, err := s.guard.Admit(r.Context(), requestToken(r), r.TLS)
	if errors.Is(err, access.ErrUnauthenticated) {
		w.Header()["Www-Authenticate"] = []string{`Bearer realm="completer"`, `Basic realm="completer"`}
	}
	if err != nil {
		return err
	}
	if err := s.gate.enter(); err != nil {
		return err
	}
	defer s.gate.leave()

	body := &boundedBody{ReadCloser: r.Body, limit: int64(s.config.MessageBytes)}
	if err := body.check(r.ContentLength); err != nil {
		return err
	}
	r = r.WithContext(ctx)
	r.Body = body
	s.gate.backend.routes.ServeHTTP(w, r)
	return nil
}

// requestToken also takes the token as a password, which is how a browser can send one to open the playground.
func requestToken(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "bearer") {
		return token
	}
	return ""
}

// boundedBody is http.MaxBytesReader with errors that blame the caller, and give both numbers and the flag.
type boundedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *boundedBody) Read(buffer []byte) (int, error) {
	n, err := b.ReadCloser.Read(buffer)
	b.read += int64(n)
	if err := b.check(b.read); err != nil {
		return 0, err
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fault.Invalid("body", "it broke off, or took longer than --max-stream-idle")
	}
	return n, err
}

func (b *boundedBody) check(size int64) error {
	if size <= b.limit {
		return nil
	}
	return &bodyTooLargeError{fault.LimitError{What: "bytes in the body", Flag: "--max-message-bytes", Got: size, Limit: b.limit}}
}
