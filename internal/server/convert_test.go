package server

import (
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/session"
	"completer/internal/strategy"
	pb "completer/proto/completer/v1"
)

func TestEveryRequestFieldCanBeSet(t *testing.T) {
	half := new(0.5)
	request, err := requestFromProto(&pb.CompleteRequest{
		Session: "s", Path: "p", Prefix: "a", Suffix: "b", Preset: "tic", MaxTokens: 1, MinConfidence: 1, Reproducible: true,
		ClientId: "c", Block: true, Stop: []string{"x"}, TimeBudget: durationpb.New(1), Candidates: 1, Temperature: 1, TopP: 1,
		Seed: 1, Explain: true,
		Strategy: &pb.Strategy{
			Granularity: 1, Smoothing: 1, Mask: 1, Blend: 1, Activation: 1, Files: 1, Order: 1, TokenLimit: 1, K: 1,
			P: half, C: half, Weight: half, Gamma: half, Threshold: half,
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	// The credential names the tenant, and the rest is for measurements, which do not use gRPC.
	request.Tenant, request.PromptStart, request.NoHealing, request.NoDrafts = "t", 1, true, true
	for _, value := range []any{request, *request.Strategy} {
		for field, value := range reflect.ValueOf(value).Fields() {
			if value.IsZero() {
				t.Errorf("the API cannot set %s", field.Name)
			}
		}
	}
}

func TestEveryStrategyChoiceIsKnown(t *testing.T) {
	fields := new(pb.Strategy).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		for j := 0; field.Enum() != nil && j < field.Enum().Values().Len(); j++ {
			message := &pb.Strategy{Mask: pb.Mask_MASK_NGRAM_TOP_K, Blend: pb.Blend_BLEND_FIXED}
			message.ProtoReflect().Set(field, protoreflect.ValueOfEnum(field.Enum().Values().Get(j).Number()))
			spec, err := specFromProto(message)
			if err == nil {
				_, err = strategy.New(*spec)
			}
			if err != nil {
				t.Errorf("%v: %v", message, err)
			}
		}
	}
}

func TestAnswerWithBrokenTextCanBeSent(t *testing.T) {
	tokens := []completion.Explanation{{Text: "\xf0\x9f", Path: "caf\xe9.py", Source: "# caf\xe9"}}
	if _, err := proto.Marshal(resultToProto(&Result{Response: completion.Response{Tokens: tokens}})); err != nil {
		t.Error(err)
	}
}

func TestCausesStayInTheLog(t *testing.T) {
	for cause, want := range map[error]codes.Code{
		session.ErrStoreDown: codes.Unavailable,
		session.ErrStoreFull: codes.ResourceExhausted,
		errors.New("other"):  codes.Internal,
		fault.ErrSuperseded:  codes.Aborted,
	} {
		var log strings.Builder
		got := toStatus(fmt.Errorf("%w: at db.internal", cause), slog.New(slog.NewTextHandler(&log, nil)))
		if got.Code() != want || strings.Contains(got.Message(), "db.internal") ||
			strings.Contains(log.String(), "db.internal") == (want == codes.Aborted) {
			t.Errorf("%v: got %v, and logged %q", cause, got, &log)
		}
	}
}

func FuzzMendStrings(f *testing.F) {
	valid, _ := proto.Marshal(&pb.UploadFilesRequest{Session: "shop", Changes: []*pb.FileChange{{Path: "cafe", Content: []byte("\xe9")}}})
	f.Add(valid)
	f.Add([]byte(strings.Replace(string(valid), "cafe", "caf\xe9", 1)))
	f.Fuzz(func(t *testing.T, wire []byte) {
		before, after := new(pb.UploadFilesRequest), new(pb.UploadFilesRequest)
		errBefore := proto.Unmarshal(wire, before)
		errAfter := proto.Unmarshal(mendStrings(wire, before.ProtoReflect().Descriptor(), maxMendDepth), after)
		if errAfter != nil && (errBefore == nil || strings.Contains(errAfter.Error(), "UTF-8")) {
			t.Errorf("after mending: %v; before: %v", errAfter, errBefore)
		}
		if errBefore == nil && !proto.Equal(before, after) {
			t.Errorf("mending changed %v to %v", before, after)
		}
	})
}
