package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"completer/internal/completion"
	"completer/internal/fault"
	"completer/internal/feedback"
	"completer/internal/metrics"
	completerv1 "completer/proto/completer/v1"
)

// service implements the RPCs. They run inside the gate, with a tenant in their context, and return plain errors.
type service struct {
	completerv1.UnimplementedCompleterServiceServer
	*gate
}

func (s *service) Complete(ctx context.Context, message *completerv1.CompleteRequest) (*completerv1.CompleteResponse, error) {
	return s.complete(ctx, message, nil)
}

func (s *service) StreamComplete(message *completerv1.CompleteRequest, stream grpc.ServerStreamingServer[completerv1.StreamCompleteResponse]) error {
	response, err := s.complete(stream.Context(), message, func(text string) error {
		return stream.Send(&completerv1.StreamCompleteResponse{Event: &completerv1.StreamCompleteResponse_Text{Text: text}})
	})
	if err != nil {
		return err
	}
	return stream.Send(&completerv1.StreamCompleteResponse{Event: &completerv1.StreamCompleteResponse_Result{Result: response}})
}

func (s *service) complete(ctx context.Context, message *completerv1.CompleteRequest, emit func(string) error) (*completerv1.CompleteResponse, error) {
	request, err := requestFromProto(message)
	if err != nil {
		return nil, err
	}
	result, err := s.backend.Complete(ctx, request, emit)
	if err != nil {
		return nil, err
	}
	return resultToProto(&result), nil
}

var outcomes = map[completerv1.Outcome]feedback.Outcome{
	completerv1.Outcome_OUTCOME_ACCEPTED:  feedback.Accepted,
	completerv1.Outcome_OUTCOME_DISMISSED: feedback.Dismissed,
}

func (s *service) ReportFeedback(_ context.Context, message *completerv1.ReportFeedbackRequest) (*completerv1.ReportFeedbackResponse, error) {
	outcome, ok := outcomes[message.GetOutcome()]
	if !ok {
		return nil, fault.Invalid("outcome", "must be OUTCOME_ACCEPTED or OUTCOME_DISMISSED")
	}
	return &completerv1.ReportFeedbackResponse{}, s.backend.Feedback.Report(message.GetId(), outcome)
}

func (s *service) Describe(context.Context, *completerv1.DescribeRequest) (*completerv1.DescribeResponse, error) {
	byDefault, err := s.backend.Presets.Get("")
	if err != nil {
		return nil, err
	}
	about := s.backend.Description
	response := &completerv1.DescribeResponse{
		Model: &completerv1.Model{
			Name: validText(about.Model), Architecture: about.Architecture, Engine: about.Engine,
			VocabularySize: int32(about.Vocabulary), ContextTokens: int32(about.Context),
		},
		DefaultPreset: byDefault.Name,
		Version:       about.Version,
	}
	for _, preset := range s.backend.Presets.All() {
		response.Presets = append(response.Presets, &completerv1.Preset{Name: preset.Name, Description: preset.Description})
	}
	return response, nil
}

// requestFromProto only converts. The completion service validates, so that every transport has the same rules.
func requestFromProto(message *completerv1.CompleteRequest) (completion.Request, error) {
	spec, err := specFromProto(message.GetStrategy())
	return completion.Request{
		Session:       message.GetSession(),
		ClientID:      message.GetClientId(),
		Path:          message.GetPath(),
		Prefix:        message.GetPrefix(),
		Suffix:        message.GetSuffix(),
		Preset:        message.GetPreset(),
		Strategy:      spec,
		Block:         message.GetBlock(),
		MaxTokens:     int(message.GetMaxTokens()),
		Stop:          message.GetStop(),
		TimeBudget:    message.GetTimeBudget().AsDuration(),
		MinConfidence: message.GetMinConfidence(),
		Candidates:    int(message.GetCandidates()),
		Temperature:   message.GetTemperature(),
		TopP:          message.GetTopP(),
		Seed:          message.GetSeed(),
		Reproducible:  message.GetReproducible(),
		Explain:       message.GetExplain(),
	}, err
}

var finishReasons = map[completion.Finish]completerv1.FinishReason{
	completion.FinishLine:       completerv1.FinishReason_FINISH_REASON_LINE,
	completion.FinishBlock:      completerv1.FinishReason_FINISH_REASON_BLOCK,
	completion.FinishEnd:        completerv1.FinishReason_FINISH_REASON_END,
	completion.FinishSuffix:     completerv1.FinishReason_FINISH_REASON_SUFFIX,
	completion.FinishStop:       completerv1.FinishReason_FINISH_REASON_STOP,
	completion.FinishLength:     completerv1.FinishReason_FINISH_REASON_LENGTH,
	completion.FinishTime:       completerv1.FinishReason_FINISH_REASON_TIME,
	completion.FinishRepeat:     completerv1.FinishReason_FINISH_REASON_REPEAT,
	completion.FinishConfidence: completerv1.FinishReason_FINISH_REASON_CONFIDENCE,
}

func resultToProto(result *Result) *completerv1.CompleteResponse {
	message := &completerv1.CompleteResponse{
		Text:         result.Text,
		Confidence:   result.Confidence,
		FinishReason: finishReasons[result.Finish],
		Stats:        statsToProto(&result.Stats),
		Id:           result.ID,
		Preset:       result.Preset,
	}
	for _, other := range result.Alternatives {
		message.Alternatives = append(message.Alternatives, &completerv1.Alternative{
			Text: other.Text, Confidence: other.Confidence, FinishReason: finishReasons[other.Finish],
		})
	}
	// A token may be part of a character, and a project's line may hold any bytes.
	for _, token := range result.Tokens {
		message.Tokens = append(message.Tokens, &completerv1.TokenExplanation{
			Text:             validText(token.Text),
			ModelProbability: token.Model, IndexProbability: token.Index, ResultProbability: token.Result,
			Path: validText(token.Path), Line: int32(token.Line), Source: validText(token.Source),
		})
	}
	return message
}

func statsToProto(stats *completion.Stats) *completerv1.Stats {
	timings := map[string]*durationpb.Duration{}
	for stage, took := range stats.Timings {
		if took > 0 {
			timings[metrics.Stage(stage).String()] = durationpb.New(took)
		}
	}
	return &completerv1.Stats{
		PromptTokens:    int32(stats.PromptTokens),
		CachedTokens:    int32(stats.CachedTokens),
		GeneratedTokens: int32(stats.GeneratedTokens),
		Passes:          int32(stats.Passes),
		DraftedTokens:   int32(stats.DraftedTokens),
		AcceptedTokens:  int32(stats.AcceptedTokens),
		Timings:         timings,
	}
}
