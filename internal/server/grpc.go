package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"strings"
	"time"

	grpcprom "github.com/grpc-ecosystem/go-grpc-middleware/providers/prometheus"
	middleware "github.com/grpc-ecosystem/go-grpc-middleware/v2"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/auth"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/logging"
	"github.com/grpc-ecosystem/go-grpc-middleware/v2/interceptors/recovery"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"

	"completer/internal/access"
	"completer/internal/metrics"
	completerv1 "completer/proto/completer/v1"
)

// maxStreams bounds the calls on one connection. It is far above any useful --max-queue, because a call over this
// limit waits in the client, and one over that limit is refused at once.
const maxStreams = 4096

func (s *Server) newGRPCServers() (public, local *grpc.Server) {
	calls := grpcprom.NewServerMetrics(
		grpcprom.WithServerHandlingTimeHistogram(grpcprom.WithHistogramBuckets(metrics.CallBuckets)))
	s.registry.MustRegister(calls)

	var transport grpc.ServerOption = grpc.EmptyServerOption{}
	if settings := s.guard.TLS(); settings != nil {
		transport = grpc.Creds(credentials.NewTLS(settings))
	}
	public = s.newGRPCServer(calls, s.identifyPeer, transport)
	calls.InitializeMetrics(public)
	return public, s.newGRPCServer(calls, s.identifyLocal, grpc.EmptyServerOption{})
}

func (s *Server) newGRPCServer(calls *grpcprom.ServerMetrics, identify auth.AuthFunc, transport grpc.ServerOption) *grpc.Server {
	admission := admission{identify: identify, gate: &s.gate}
	log, events := logging.LoggerFunc(s.logCall), logging.WithLogOnEvents(logging.FinishCall)
	panics := recovery.WithRecoveryHandler(panicError)
	server := grpc.NewServer(
		transport,
		grpc.ForceServerCodecV2(newLenientCodec()),
		grpc.MaxRecvMsgSize(s.config.MessageBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		// Pings find the connections of laptops that went to sleep, and clients may send their own.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 2 * time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.ChainUnaryInterceptor(
			calls.UnaryServerInterceptor(), logging.UnaryServerInterceptor(log, events),
			s.unaryStatus, recovery.UnaryServerInterceptor(panics), admission.unary),
		grpc.ChainStreamInterceptor(
			calls.StreamServerInterceptor(), logging.StreamServerInterceptor(log, events),
			s.streamStatus, recovery.StreamServerInterceptor(panics), admission.stream, limitIdleTime(s.config.StreamIdle)),
	)
	completerv1.RegisterCompleterServiceServer(server, &service{gate: &s.gate})
	healthpb.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	return server
}

// logCall logs at debug level, because metrics count calls and toStatus logs the failures that need an operator. It
// drops the error's text, which may name a file.
func (s *Server) logCall(ctx context.Context, _ logging.Level, message string, fields ...any) {
	if s.logger.Enabled(ctx, slog.LevelDebug) {
		kept := logging.Fields(fields)
		kept.Delete("grpc.error")
		s.logger.DebugContext(ctx, message, kept...)
	}
}

func (s *Server) unaryStatus(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	response, err := next(ctx, request)
	if err != nil {
		return nil, toStatus(err, s.logger).Err()
	}
	return response, nil
}

func (s *Server) streamStatus(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	if err := next(service, stream); err != nil {
		return toStatus(err, s.logger).Err()
	}
	return nil
}

func (s *Server) identifyPeer(ctx context.Context) (context.Context, error) {
	// Without a bearer token there may still be a certificate.
	token, _ := auth.AuthFromMD(ctx, "bearer")
	var connection *tls.ConnectionState
	if caller, ok := peer.FromContext(ctx); ok {
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
			connection = &info.State
		}
	}
	return s.guard.Admit(ctx, token, connection)
}

func (s *Server) identifyLocal(ctx context.Context) (context.Context, error) {
	return access.WithTenant(ctx, s.guard.LocalTenant()), nil
}

// admission decides which calls run. Every service but health needs credentials, and ours needs the backend too.
type admission struct {
	identify auth.AuthFunc
	gate     *gate
}

func (a admission) run(ctx context.Context, method string, call func(context.Context) error) error {
	if belongsTo(method, &healthpb.Health_ServiceDesc) {
		return call(ctx)
	}
	ctx, err := a.identify(ctx)
	if err != nil {
		return err
	}
	if belongsTo(method, &completerv1.CompleterService_ServiceDesc) {
		if err := a.gate.enter(); err != nil {
			return err
		}
		defer a.gate.leave()
	}
	return call(ctx)
}

func belongsTo(method string, service *grpc.ServiceDesc) bool {
	return strings.HasPrefix(method, "/"+service.ServiceName+"/")
}

func (a admission) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	var response any
	err := a.run(ctx, info.FullMethod, func(ctx context.Context) (err error) {
		response, err = next(ctx, request)
		return err
	})
	return response, err
}

func (a admission) stream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return a.run(stream.Context(), info.FullMethod, func(ctx context.Context) error {
		return next(service, &middleware.WrappedServerStream{ServerStream: stream, WrappedContext: ctx})
	})
}
