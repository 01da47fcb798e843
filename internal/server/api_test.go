package server_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"completer/internal/server"
	pb "completer/proto/completer/v1"
)

func TestSessionFromUploadToDeletion(t *testing.T) {
	_, client := start(t, server.Config{})
	ctx := t.Context()
	many := new(pb.UploadFilesRequest)
	for i := range 1500 {
		many.Changes = append(many.Changes, &pb.FileChange{Path: fmt.Sprintf("m/%d.py", i), Content: []byte("x = 1\n")})
	}
	uploaded, err := client.upload(ctx, oneFile("shop", "a.py", someCode), many, oneFile("shop", "logo.png", "\x00\x01\x02"))
	check(t, err)
	if uploaded.GetSession().GetFiles() != 1501 || len(uploaded.GetSkipped()) != 1 {
		t.Errorf("upload: %v", uploaded)
	}
	files, err := client.files(ctx, "shop")
	check(t, err)
	hash := sha256.Sum256([]byte(someCode))
	if len(files) != 1501 || !slices.ContainsFunc(files, func(f *pb.FileHash) bool {
		return f.GetPath() == "a.py" && bytes.Equal(f.GetSha256(), hash[:])
	}) {
		t.Errorf("%d files are listed, want 1501 with a.py and its hash", len(files))
	}

	uploaded, err = client.upload(ctx, &pb.UploadFilesRequest{Session: "shop", Changes: []*pb.FileChange{{Path: "a.py", Delete: true}}})
	check(t, err)
	got, err := client.GetSession(ctx, &pb.GetSessionRequest{Session: "shop"})
	check(t, err)
	list, err := client.ListSessions(ctx, &pb.ListSessionsRequest{})
	check(t, err)
	if want := uploaded.GetSession(); want.GetFiles() != 1500 || !proto.Equal(got.GetSession(), want) ||
		!proto.Equal(list, &pb.ListSessionsResponse{Sessions: []*pb.Session{want}}) {
		t.Errorf("uploaded %v, got %v, listed %v", want, got, list)
	}

	_, err = client.DeleteSession(ctx, &pb.DeleteSessionRequest{Session: "shop"})
	check(t, err)
	_, err = client.Complete(ctx, &pb.CompleteRequest{Session: "shop"})
	wantStatus(t, err, codes.NotFound, "sync")
	if reason := detail[*errdetails.ErrorInfo](t, err).GetReason(); reason != "SESSION_NOT_FOUND" {
		t.Errorf("reason %q", reason)
	}
}

func TestBrokenUploadChangesNothing(t *testing.T) {
	running, client := start(t, server.Config{MessageBytes: 1 << 16})
	_, err := client.upload(t.Context(), oneFile("shop", "a.py", someCode))
	check(t, err)
	addition := oneFile("shop", "b.py", someCode)

	_, err = client.upload(t.Context())
	wantStatus(t, err, codes.InvalidArgument, "session")
	_, err = client.upload(t.Context(), addition, oneFile("other", "c.py", someCode))
	wantStatus(t, err, codes.InvalidArgument, "session")
	_, err = client.upload(t.Context(), addition, oneFile("shop", "c.py", strings.Repeat("x\n", 1<<15)))
	wantStatus(t, err, codes.ResourceExhausted, "65536")

	ctx, cancel := context.WithCancel(t.Context())
	stream, err := client.UploadFiles(ctx)
	check(t, err)
	check(t, stream.Send(addition))
	cancel()
	eventually(t, "the server sees the caller leave", func() bool {
		return strings.Contains(scrape(t, running.Server), `grpc_code="Canceled",grpc_method="UploadFiles",grpc_service="completer.v1.CompleterService",grpc_type="client_stream"} 1`)
	})

	if files, err := client.files(t.Context(), "shop"); err != nil || len(files) != 1 {
		t.Errorf("the session holds %v, %v", files, err)
	}
	_, err = client.files(t.Context(), "other")
	wantStatus(t, err, codes.NotFound, "")
}

func TestStreamAddsUpToTheUnaryAnswer(t *testing.T) {
	_, client := start(t, server.Config{})
	request := &pb.CompleteRequest{Prefix: someCode, MaxTokens: 12, Reproducible: true, Explain: true, Preset: "tic"}
	want, err := client.Complete(t.Context(), request)
	check(t, err)
	if stats := want.GetStats(); want.GetText() == "" || want.GetPreset() != "tic" || len(want.GetTokens()) == 0 ||
		want.GetFinishReason() == 0 || stats.GetPromptTokens() == 0 || stats.GetTimings()["request"].AsDuration() <= 0 {
		t.Fatalf("incomplete answer: %v", want)
	}

	stream, err := client.StreamComplete(t.Context(), request)
	check(t, err)
	var text strings.Builder
	var message *pb.StreamCompleteResponse
	for message.GetResult() == nil {
		message, err = stream.Recv()
		check(t, err)
		text.WriteString(message.GetText())
	}
	if text.String() != want.GetText() || message.GetResult().GetText() != want.GetText() {
		t.Errorf("streamed %q and then %q, want %q", &text, message.GetResult().GetText(), want.GetText())
	}
}

func TestBadFieldIsNamed(t *testing.T) {
	_, client := start(t, server.Config{})
	for field, request := range map[string]*pb.CompleteRequest{
		"preset":         {Preset: strings.Repeat("é", 3<<20)},
		"max_tokens":     {MaxTokens: -1},
		"min_confidence": {MinConfidence: math.NaN()},
		"time_budget":    {TimeBudget: durationpb.New(-1)},
		"strategy":       {Preset: "tic", Strategy: &pb.Strategy{}},
		"strategy.mask":  {Strategy: &pb.Strategy{Mask: 99}},
	} {
		_, err := client.Complete(t.Context(), request)
		wantStatus(t, err, codes.InvalidArgument, field)
		if got := detail[*errdetails.BadRequest](t, err).GetFieldViolations()[0].GetField(); got != field {
			t.Errorf("blamed %q, want %q", got, field)
		}
		if len(err.Error()) > 1100 {
			t.Errorf("%s: the message has %d bytes", field, len(err.Error()))
		}
	}
}

func TestSpentTimeBudgetIsNoError(t *testing.T) {
	_, client := start(t, server.Config{})
	response, err := client.Complete(t.Context(), &pb.CompleteRequest{Prefix: someCode, TimeBudget: durationpb.New(1)})
	if err != nil || response.GetFinishReason() != pb.FinishReason_FINISH_REASON_TIME {
		t.Errorf("got %v, %v", response, err)
	}
}

func TestHugePrefixIsTrimmed(t *testing.T) {
	_, client := start(t, server.Config{PromptTokens: 64})
	response, err := client.Complete(t.Context(), short(strings.Repeat("value = 1234567\n", 1<<20-8)))
	if tokens := response.GetStats().GetPromptTokens(); err != nil || tokens == 0 || tokens > 64 {
		t.Errorf("a prompt of %d tokens, %v", tokens, err)
	}
}

func TestSpecialTokenIsOnlyText(t *testing.T) {
	_, client := start(t, server.Config{})
	tokens := func(prefix string) int32 {
		response, err := client.Complete(t.Context(), &pb.CompleteRequest{Prefix: prefix, Preset: "none", MaxTokens: 1})
		check(t, err)
		return response.GetStats().GetPromptTokens()
	}
	if added := tokens("a<|endoftext|>b\n"+someCode) - tokens("a|b\n"+someCode); added < 3 {
		t.Errorf("the marker adds only %d tokens", added)
	}
}

func TestInvalidUTF8IsMended(t *testing.T) {
	_, client := start(t, server.Config{})
	request := &pb.CompleteRequest{MaxTokens: 4, Reproducible: true}
	// A generated client refuses to send this, so the prefix goes in as an unknown field.
	wire, err := proto.Marshal(request)
	check(t, err)
	raw := new(emptypb.Empty)
	raw.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(wire, 3, protowire.BytesType), "# caf\xe9\n"+someCode))
	got := new(pb.CompleteResponse)
	check(t, client.conn.Invoke(t.Context(), pb.CompleterService_Complete_FullMethodName, raw, got))

	request.Prefix = "# caf\uFFFD\n" + someCode
	want, err := client.Complete(t.Context(), request)
	check(t, err)
	if got.GetText() != want.GetText() || got.GetStats().GetPromptTokens() != want.GetStats().GetPromptTokens() {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestFeedbackCountsOnAnyReplica(t *testing.T) {
	_, first := start(t, server.Config{})
	running, second := start(t, server.Config{})
	for _, request := range []*pb.CompleteRequest{{Preset: "tic", MaxTokens: 1}, {Strategy: &pb.Strategy{Blend: pb.Blend_BLEND_FIXED}, MaxTokens: 1}} {
		response, err := first.Complete(t.Context(), request)
		check(t, err)
		_, err = second.ReportFeedback(t.Context(), &pb.ReportFeedbackRequest{Id: response.GetId()})
		wantStatus(t, err, codes.InvalidArgument, "outcome")
		_, err = second.ReportFeedback(t.Context(), &pb.ReportFeedbackRequest{Id: response.GetId(), Outcome: pb.Outcome_OUTCOME_ACCEPTED})
		check(t, err)
		if want := fmt.Sprintf(`completer_feedback_total{outcome="accepted",preset=%q} 1`, response.GetPreset()); !strings.Contains(scrape(t, running.Server), want) {
			t.Errorf("no %s", want)
		}
	}
}

func TestDescribeShowsNoServerPath(t *testing.T) {
	_, client := start(t, server.Config{Version: "v1.2.3"})
	about, err := client.Describe(t.Context(), &pb.DescribeRequest{})
	check(t, err)
	if name := about.GetModel().GetName(); name == "" || strings.ContainsAny(name, `/\`) || about.GetVersion() != "v1.2.3" ||
		!slices.ContainsFunc(about.GetPresets(), func(p *pb.Preset) bool { return p.GetName() == about.GetDefaultPreset() }) {
		t.Errorf("got %v", about)
	}
}

// services asks reflection. Its two versions have the same messages on the wire.
func (a api) services(ctx context.Context, version string) ([]string, error) {
	both := &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}
	stream, err := a.conn.NewStream(ctx, both, "/grpc.reflection."+version+".ServerReflection/ServerReflectionInfo")
	if err != nil {
		return nil, err
	}
	// RecvMsg has the cause of any failure.
	_ = stream.SendMsg(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}})
	_ = stream.CloseSend()
	response := new(reflectionv1.ServerReflectionResponse)
	err = stream.RecvMsg(response)
	var names []string
	for _, service := range response.GetListServicesResponse().GetService() {
		names = append(names, service.GetName())
	}
	return names, err
}

func TestReflection(t *testing.T) {
	_, client := start(t, server.Config{})
	for _, version := range []string{"v1", "v1alpha"} {
		if names, err := client.services(t.Context(), version); !slices.Contains(names, "completer.v1.CompleterService") {
			t.Errorf("%s lists %v, %v", version, names, err)
		}
	}
}
