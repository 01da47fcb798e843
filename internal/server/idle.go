package server

import (
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// limitIdleTime ends a stream whose client neither sends nor reads, and so frees what its handler holds.
func limitIdleTime(limit time.Duration) grpc.StreamServerInterceptor {
	return func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
		if limit > 0 {
			stream = &impatientStream{ServerStream: stream, limit: limit}
		}
		return next(service, stream)
	}
}

// impatientStream gives up on a message after limit. Its handler must then return.
type impatientStream struct {
	grpc.ServerStream
	limit time.Duration
}

func (s *impatientStream) RecvMsg(message any) error { return s.await(s.ServerStream.RecvMsg, message) }

func (s *impatientStream) SendMsg(message any) error { return s.await(s.ServerStream.SendMsg, message) }

// await needs a goroutine because only the handler's return interrupts a blocked transfer.
func (s *impatientStream) await(transfer func(any) error, message any) error {
	start := time.Now()
	done := make(chan error, 1)
	go func() { done <- transfer(message) }()
	select {
	case err := <-done:
		return err
	case <-time.After(s.limit):
		return status.Errorf(codes.DeadlineExceeded, "the stream was idle for %s, over the limit of %s (--max-stream-idle)",
			time.Since(start).Round(time.Millisecond), s.limit)
	}
}
