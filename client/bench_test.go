package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"completer/client"
	"completer/internal/model"
	"completer/internal/model/modeltest"
	"completer/internal/server"
	"completer/internal/server/servertest"
	"completer/internal/source"
	pb "completer/proto/completer/v1"
)

func serveModel(b *testing.B, loaded *model.Model) *client.Client {
	running := servertest.Start(b, server.Config{
		Store:     filepath.Join(b.TempDir(), "sessions.db"),
		LoadModel: func(context.Context) (*model.Model, error) { return loaded, nil },
	})
	c, err := client.Dial(running.Addr(), client.Options{})
	must(b, err)
	b.Cleanup(func() { c.Close() })
	return c
}

// measure reports the median and the slowest of the times that sample returns.
func measure(b *testing.B, sample func(i int) time.Duration) {
	var times []time.Duration
	for b.Loop() {
		times = append(times, sample(len(times)))
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1e3, "slowest-ms")
}

func errorOf[T any](_ T, err error) error { return err }

func drain[T any](stream interface{ Recv() (T, error) }, err error) error {
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// middleOf asks for eight tokens at the start of a word in the middle of a file.
func middleOf(file source.File) *pb.CompleteRequest {
	text := source.Text(file.Content)
	return &pb.CompleteRequest{Session: "s", Path: file.Path, Prefix: text[:strings.LastIndex(text[:len(text)/2], " ")+1], MaxTokens: 8}
}

// BenchmarkCalls times each RPC on the folder COMPLETER_TEST_PROJECT, or else on this module. The completions repeat
// a cached suggestion, in a file of 15 KB and in the largest, so they show what a call costs beside the model. Each
// upload edits another file.
func BenchmarkCalls(b *testing.B) {
	ctx, c, dir := b.Context(), serveModel(b, modeltest.Real(b)), cmp.Or(os.Getenv("COMPLETER_TEST_PROJECT"), "..")
	timed := func(call func() error) time.Duration {
		start := time.Now()
		must(b, call())
		return time.Since(start)
	}
	fmt.Println("UploadFiles of everything:", timed(func() error { return errorOf(c.Sync(ctx, "s", dir)) }))
	all, _, err := source.Walk(dir)
	must(b, err)
	slices.SortStableFunc(all, func(a, b source.File) int { return len(a.Content) - len(b.Content) })
	usual := middleOf(all[min(len(all)-1, sort.Search(len(all), func(i int) bool { return len(all[i].Content) >= 15_000 }))])
	largest := middleOf(all[len(all)-1])
	must(b, errorOf(c.Complete(ctx, largest)))
	suggestion, err := c.Complete(ctx, usual)
	must(b, err)

	run := func(name string, call func(i int) error) {
		b.Run(name, func(b *testing.B) {
			measure(b, func(i int) time.Duration { return timed(func() error { return call(i) }) })
		})
	}
	run("Describe", func(int) error { return errorOf(c.Describe(ctx, &pb.DescribeRequest{})) })
	run("GetSession", func(int) error { return errorOf(c.GetSession(ctx, &pb.GetSessionRequest{Session: "s"})) })
	run("ListSessions", func(int) error { return errorOf(c.ListSessions(ctx, &pb.ListSessionsRequest{})) })
	run("ListFiles", func(int) error { return drain(c.ListFiles(ctx, &pb.ListFilesRequest{Session: "s"})) })
	run("Complete", func(int) error { return errorOf(c.Complete(ctx, usual)) })
	run("CompleteInLargest", func(int) error { return errorOf(c.Complete(ctx, largest)) })
	run("StreamComplete", func(int) error { return drain(c.StreamComplete(ctx, usual)) })
	run("ReportFeedback", func(int) error {
		return errorOf(c.ReportFeedback(ctx, &pb.ReportFeedbackRequest{Id: suggestion.GetId(), Outcome: pb.Outcome_OUTCOME_ACCEPTED}))
	})
	run("UploadFiles", func(i int) error {
		file := all[i*7919%len(all)]
		stream, err := c.UploadFiles(ctx)
		if err != nil {
			return err
		}
		edit := &pb.FileChange{Path: file.Path, Content: fmt.Appendln(slices.Clip(file.Content), i)}
		return cmp.Or(stream.Send(&pb.UploadFilesRequest{Session: "s", Changes: []*pb.FileChange{edit}}), errorOf(stream.CloseAndRecv()))
	})
	fmt.Println("DeleteSession:", timed(func() error { return errorOf(c.DeleteSession(ctx, &pb.DeleteSessionRequest{Session: "s"})) }))
}

// watchedEngine notes when its last pass ended. It holds running during a pass.
type watchedEngine struct {
	model.Engine
	running sync.Mutex
	ended   atomic.Int64
}

func (e *watchedEngine) Forward(ctx context.Context, spans []model.Span) error {
	e.running.Lock()
	defer e.running.Unlock()
	defer func() { e.ended.Store(time.Now().UnixNano()) }()
	return e.Engine.Forward(ctx, spans)
}

// BenchmarkCancel times how long the engine goes on after a caller has cancelled through gRPC.
func BenchmarkCancel(b *testing.B) {
	run := func(name string, request func(i int) *pb.CompleteRequest) {
		b.Run(name, func(b *testing.B) {
			// Each starts its own server, because b.Run resets the GOMAXPROCS that a server sets.
			loaded := modeltest.Real(b)
			engine := &watchedEngine{Engine: loaded.Engine}
			c := serveModel(b, &model.Model{Engine: engine, Tokenizer: loaded.Tokenizer})
			measure(b, func(i int) time.Duration {
				ctx, cancel := context.WithCancel(b.Context())
				var cancelled atomic.Int64
				time.AfterFunc(time.Duration(60+i*7%40)*time.Millisecond, func() {
					cancelled.Store(time.Now().UnixNano())
					cancel()
				})
				if _, err := c.Complete(ctx, request(i)); status.Code(err) != codes.Canceled {
					b.Fatalf("the call ended before it was cancelled: %v", err)
				}
				time.Sleep(100 * time.Millisecond) // Twice the aim, for any further pass to start.
				engine.running.Lock()
				defer engine.running.Unlock()
				return max(0, time.Duration(engine.ended.Load()-cancelled.Load()))
			})
		})
	}
	run("prefill", func(i int) *pb.CompleteRequest {
		return &pb.CompleteRequest{Prefix: strings.Repeat(fmt.Sprintf("total = price * %d\n", i), 200)}
	})
	run("decode", func(i int) *pb.CompleteRequest {
		return &pb.CompleteRequest{Preset: "none", Prefix: fmt.Sprintf("first_%d00_primes = [2, 3, 5, 7,", i+1)}
	})
}
