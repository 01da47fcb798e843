package server

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"completer/internal/fault"
	"completer/internal/metrics"
	completerv1 "completer/proto/completer/v1"
)

// flushTimeout is how long connections get to deliver the last answers. Only streams that never end, such as a watch
// on health, use it up.
const flushTimeout = time.Second

// cores is how many threads Go ran at once before any server started.
var cores = runtime.GOMAXPROCS(0)

// Run loads the model and serves until ctx ends, which is no error. It stops in this order: health, the calls in
// flight, the connections, the decode loop, the store and the model.
func (s *Server) Run(ctx context.Context) error {
	listeners, ctx := errgroup.WithContext(ctx)
	s.serve(listeners)
	s.logger.Info("loading", "grpc", s.Addr(), "http", s.HTTPAddr())

	backend, err := s.openBackend(ctx)
	if err == nil {
		// The engine has taken a thread for each core. Without one more, Go would look at the network only every 10 ms
		// during a pass, and new calls and cancellations would wait. BenchmarkCancel in the client package measures it.
		runtime.GOMAXPROCS(cores + 1)
		defer runtime.GOMAXPROCS(cores)
		s.gate.open(backend)
		err = s.announce(ctx, backend)
	}
	if ctx.Err() != nil {
		err = nil
	}
	s.drain()
	err = errors.Join(err, listeners.Wait())
	if backend != nil {
		err = errors.Join(err, backend.close())
	}
	return err
}

// announce has health say SERVING until ctx ends, and gives proxies time to notice that it no longer does.
func (s *Server) announce(ctx context.Context, backend *Backend) error {
	if s.config.Prepare != nil {
		if err := s.config.Prepare(ctx, s); err != nil {
			return err
		}
	}
	s.setServing(true)
	s.logger.Info("serving", "grpc", s.Addr(), "http", s.HTTPAddr(), "model", backend.Description.Model)
	close(s.ready)

	<-ctx.Done()
	s.setServing(false)
	s.logger.Info("draining")
	time.Sleep(s.config.DrainDelay)
	return nil
}

func (s *Server) serve(listeners *errgroup.Group) {
	run := func(name string, serve func() error) {
		listeners.Go(func() error {
			err := serve()
			if err == nil || errors.Is(err, grpc.ErrServerStopped) || errors.Is(err, http.ErrServerClosed) {
				return nil
			}
			return fmt.Errorf("serving %s: %w", name, err)
		})
	}
	run("this process", func() error { return s.local.Serve(s.pipe) })
	if s.grpcListener != nil {
		run("gRPC", func() error { return s.public.Serve(s.grpcListener) })
	}
	if s.httpListener != nil {
		run("HTTP", s.serveHTTP)
	}
}

// drain returns when no call uses the backend. The listeners stay open meanwhile, so that health can answer.
func (s *Server) drain() {
	idle := s.gate.close()
	select {
	case <-idle:
	case <-time.After(s.config.DrainTimeout):
	}
	s.disconnect()
	<-idle
}

// disconnect closes the listeners and the connections, which cancels any call that is left.
func (s *Server) disconnect() {
	var graceful sync.WaitGroup
	graceful.Go(s.public.GracefulStop)
	graceful.Go(s.local.GracefulStop)
	// Neither way of stopping HTTP fails but by closing a listener twice.
	graceful.Go(func() { _ = s.web.Shutdown(context.Background()) })
	force := time.AfterFunc(flushTimeout, func() {
		_ = s.web.Close()
		s.public.Stop()
		s.local.Stop()
	})
	defer force.Stop()
	graceful.Wait()
}

func (s *Server) setServing(serving bool) {
	state := healthpb.HealthCheckResponse_NOT_SERVING
	if serving {
		state = healthpb.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", state)
	s.health.SetServingStatus(completerv1.CompleterService_ServiceDesc.ServiceName, state)
}

func (s *Server) isServing() bool {
	answer, _ := s.health.Check(context.Background(), &healthpb.HealthCheckRequest{})
	return answer.GetStatus() == healthpb.HealthCheckResponse_SERVING
}

func (s *Server) load() metrics.Load {
	load := metrics.Load{Ready: s.isServing()}
	if s.gate.enter() == nil {
		defer s.gate.leave()
		load.Queued, load.Running = s.gate.backend.completions.Load()
		load.Indexes, load.IndexBytes = s.gate.backend.Sessions.Usage()
	}
	return load
}

// gate lets calls use the backend only between loading and draining, and knows when the last one has left.
type gate struct {
	// backend may be read between enter and leave.
	backend *Backend

	mu     sync.Mutex
	isOpen bool
	calls  sync.WaitGroup
}

func (g *gate) open(backend *Backend) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.backend, g.isOpen = backend, true
}

func (g *gate) enter() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isOpen {
		return fault.ErrUnavailable
	}
	g.calls.Add(1)
	return nil
}

func (g *gate) leave() { g.calls.Done() }

// close refuses new calls, and returns a channel that is closed when the others have left.
func (g *gate) close() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isOpen = false
	idle := make(chan struct{})
	go func() {
		g.calls.Wait()
		close(idle)
	}()
	return idle
}
