package completion

import (
	"context"
	"slices"
	"strings"

	"completer/internal/fault"
)

// Replay runs a request with teacher forcing: it visits each token of target, the true text after the cursor, with
// the model's distribution at that place. The prompt and healing are those of Complete. No strategy is applied, and
// the preset only chooses the prompt.
func (s *Service) Replay(ctx context.Context, request Request, target string, visit func(Step) error) error {
	j, err := s.validate(request)
	if err != nil {
		return err
	}
	ctx, leave, err := s.admission.enter(ctx, &j.Request)
	if err != nil {
		return err
	}
	defer leave()

	target = plain(target)
	j.MaxTokens = max(j.MaxTokens, len(s.config.Model.Encode(nil, target)))
	j.preset.Strategy, j.Candidates = nil, 1
	r, err := s.prepare(ctx, j)
	if err != nil {
		return err
	}
	want := r.truth(target)
	if room := s.info.Context - len(r.prompt) + 1; len(want) > room {
		return fault.Invalid("target", "its %d tokens do not fit in the %d that follow the prompt", len(want), room)
	}
	if len(want) == 0 {
		return nil
	}
	draft := func(generated []int32) []int32 { return want[len(generated) : len(want)-1] }
	defer r.close()
	if err := r.open(ctx, draft); err != nil {
		return err
	}
	var h hypothesis
	for i, token := range want {
		logits, err := r.logits(want[:i], draft)
		if err != nil {
			return err
		}
		r.healing.distribution(*r.probs, logits, h.written)
		before := r.text(&h)
		h.written += s.lexicon.Pieces[token]
		step := Step{Cursor: r.cursor, Generated: want[:i:i], Want: token, Text: r.text(&h)[len(before):], Probs: *r.probs}
		if err := visit(step); err != nil {
			return err
		}
	}
	return nil
}

// truth returns the tokens that should follow the prompt: those of the finished file, where healing stepped back far
// enough for them.
func (r *run) truth(target string) []int32 {
	tokenizer, prefix := r.service.config.Model.Tokenizer, r.cursor.Prefix
	whole := r.typist.encode(tokenizer, r.buffer.prefix+target)
	if len(whole) >= len(prefix) && slices.Equal(whole[:len(prefix)], prefix) &&
		strings.HasPrefix(r.healing.Decode(whole[len(prefix):]), r.healing.typed) {
		return whole[len(prefix):]
	}
	return tokenizer.Encode(nil, r.healing.typed+target)
}
