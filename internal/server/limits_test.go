package server_test

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"

	"completer/internal/access"
	"completer/internal/server"
	"completer/internal/session"
	pb "completer/proto/completer/v1"
)

func TestFullQueueIsRefusedAtOnce(t *testing.T) {
	config, engine := withHeldEngine(t, server.Config{MaxQueue: 1, Routes: echoRoutes})
	running, client := start(t, config)
	admitted := engine.hold(t, client)

	_, err := client.Complete(t.Context(), short("x = "))
	wantStatus(t, err, codes.ResourceExhausted, "2 is over the limit of 1 (--max-queue)")
	if detail[*errdetails.RetryInfo](t, err).GetRetryDelay().AsDuration() <= 0 {
		t.Error("no time to wait is given")
	}
	if got := (call{}).do(t, "http://"+running.HTTPAddr()); got.code != 429 || got.header.Get("Retry-After") != "1" {
		t.Errorf("over HTTP: %v", got)
	}
	if !strings.Contains(scrape(t, running.Server), "completer_running_requests 1") {
		t.Error("the gauge misses the admitted call")
	}
	engine.release()
	check(t, <-admitted)
}

func TestRateIsSharedByBothTransports(t *testing.T) {
	running, client := start(t, server.Config{Access: access.Config{MaxRate: 1}})
	eventually(t, "an HTTP call is refused after one gRPC call", func() bool {
		_, err := client.Describe(t.Context(), &pb.DescribeRequest{})
		got := call{}.do(t, "http://"+running.HTTPAddr())
		return err == nil && got.code == http.StatusTooManyRequests && strings.Contains(got.body, "2 is over the limit of 1 (--max-rate)")
	})
}

func TestQuotaGivesBothNumbers(t *testing.T) {
	_, client := start(t, server.Config{Sessions: session.Limits{Sessions: 1}})
	_, err := client.upload(t.Context(), oneFile("first", "a.py", someCode))
	check(t, err)
	_, err = client.upload(t.Context(), oneFile("second", "a.py", someCode))
	wantStatus(t, err, codes.ResourceExhausted, "2 is over the limit of 1 (--max-sessions)")
	if info := detail[*errdetails.ErrorInfo](t, err); info.GetMetadata()["flag"] != "--max-sessions" {
		t.Errorf("got %v", info)
	}
}

func TestIdleStreamEndsUnapplied(t *testing.T) {
	_, client := start(t, server.Config{StreamIdle: 100 * time.Millisecond})
	stream, err := client.UploadFiles(t.Context())
	check(t, err)
	check(t, stream.Send(oneFile("shop", "a.py", someCode)))
	wantStatus(t, stream.RecvMsg(new(pb.UploadFilesResponse)), codes.DeadlineExceeded, "limit of 100ms (--max-stream-idle)")
	_, err = client.GetSession(t.Context(), &pb.GetSessionRequest{Session: "shop"})
	wantStatus(t, err, codes.NotFound, "")
}

func TestStalledBodyIsTheCallersFault(t *testing.T) {
	running, _ := start(t, server.Config{StreamIdle: 100 * time.Millisecond, Routes: echoRoutes})
	conn, err := net.Dial("tcp", running.HTTPAddr())
	check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nx = ")
	check(t, err)
	if got, err := io.ReadAll(conn); !strings.HasPrefix(string(got), "HTTP/1.1 400") || !strings.Contains(string(got), "--max-stream-idle") {
		t.Errorf("got %q, %v", got, err)
	}
}
