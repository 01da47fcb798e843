package server_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"completer/internal/model"
	"completer/internal/server"
	"completer/internal/server/servertest"
	pb "completer/proto/completer/v1"
)

// serves reports what health says, and checks that gRPC and HTTP agree unless it is changing.
func serves(t *testing.T, s *server.Server, client api) bool {
	t.Helper()
	ask := func() bool {
		health, err := healthpb.NewHealthClient(client.conn).Check(t.Context(), &healthpb.HealthCheckRequest{})
		check(t, err)
		return health.GetStatus() == healthpb.HealthCheckResponse_SERVING
	}
	before, web, after := ask(), call{}.do(t, "http://"+s.HTTPAddr()+"/health"), ask()
	if before == after && after != (web.code == http.StatusOK) {
		t.Errorf("gRPC health says %v, and HTTP %v", after, web)
	}
	return after
}

func TestNotServingUntilWarmAndPrepared(t *testing.T) {
	reached, proceed := make(chan struct{}), make(chan struct{})
	pause := func() {
		reached <- struct{}{}
		<-proceed
	}
	config := servertest.Config(t, server.Config{Prepare: func(context.Context, *server.Server) error {
		pause()
		return nil
	}})
	load := config.LoadModel
	config.LoadModel = func(ctx context.Context) (*model.Model, error) {
		pause()
		return load(ctx)
	}
	s, err := server.New(config)
	check(t, err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- s.Run(ctx) }()
	client := dial(t, s.Addr())

	for _, want := range []codes.Code{codes.Unavailable, codes.OK} {
		<-reached
		_, err = client.Complete(t.Context(), short(someCode))
		wantStatus(t, err, want, "")
		if serves(t, s, client) {
			t.Error("SERVING too early")
		}
		proceed <- struct{}{}
	}
	<-s.Ready()
	if !serves(t, s, client) {
		t.Error("NOT_SERVING when ready")
	}
	stop()
	check(t, <-done)
}

func TestFailedLoadFreesThePort(t *testing.T) {
	refused := errors.New("no such model")
	s, err := server.New(servertest.Config(t, server.Config{
		LoadModel: func(context.Context) (*model.Model, error) { return nil, refused },
	}))
	check(t, err)
	if err := s.Run(t.Context()); !errors.Is(err, refused) {
		t.Errorf("got %v", err)
	}
	for _, address := range []string{s.Addr(), s.HTTPAddr()} {
		listener, err := net.Listen("tcp", address)
		check(t, err)
		check(t, listener.Close())
	}
}

func closeSoon(running *server.Running) <-chan error {
	done := make(chan error, 1)
	go func() { done <- running.Close() }()
	return done
}

func TestDrainFinishesCallsInFlight(t *testing.T) {
	config, engine := withHeldEngine(t, server.Config{DrainTimeout: time.Hour})
	running, client := start(t, config)
	inFlight := engine.hold(t, client)

	closed := closeSoon(running)
	eventually(t, "new calls are refused", func() bool {
		_, err := client.Describe(t.Context(), &pb.DescribeRequest{})
		return err != nil
	})
	_, err := client.Complete(t.Context(), short(someCode))
	wantStatus(t, err, codes.Unavailable, "stopping")
	if serves(t, running.Server, client) || engine.closed.Load() {
		t.Error("SERVING, or the model is freed, while a call is in flight")
	}

	engine.release()
	check(t, <-inFlight)
	check(t, <-closed)
	if !engine.closed.Load() || engine.usedAfterClose.Load() {
		t.Error("the model was not freed last")
	}
}

func TestDrainDelayKeepsTakingCalls(t *testing.T) {
	running, client := start(t, server.Config{DrainDelay: 700 * time.Millisecond})
	closed := closeSoon(running)
	eventually(t, "health changes", func() bool { return !serves(t, running.Server, client) })
	_, err := client.Describe(t.Context(), &pb.DescribeRequest{})
	check(t, err)
	check(t, <-closed)
}

func TestDrainHasADeadline(t *testing.T) {
	config, engine := withHeldEngine(t, server.Config{DrainTimeout: time.Millisecond})
	running, client := start(t, config)
	inFlight := engine.hold(t, client)
	watch, err := healthpb.NewHealthClient(client.conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	check(t, err)
	_, err = watch.Recv()
	check(t, err)

	closed := closeSoon(running)
	wantStatus(t, <-inFlight, codes.Unavailable, "")
	engine.release()
	check(t, <-closed)
	if !engine.closed.Load() || engine.usedAfterClose.Load() {
		t.Error("the model was not freed last")
	}
}
