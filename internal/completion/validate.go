package completion

import (
	"cmp"
	"math"

	"completer/internal/fault"
	"completer/internal/strategy/preset"
)

const (
	// lineTokens and blockTokens are the defaults for MaxTokens, and maxTokens is the most.
	lineTokens, blockTokens, maxTokens = 64, 256, 448

	// MaxCandidates is the widest beam.
	MaxCandidates = 8
	maxStops      = 64
	maxStopBytes  = 256
	maxNameBytes  = 4096
)

// job is a request that is valid, with its defaults filled in.
type job struct {
	Request
	preset preset.Preset
}

func (s *Service) validate(r Request) (job, error) {
	err := cmp.Or(
		within("max_tokens", float64(r.MaxTokens), math.MaxInt32),
		within("candidates", float64(r.Candidates), MaxCandidates),
		within("min_confidence", r.MinConfidence, 1),
		within("temperature", r.Temperature, 100),
		within("top_p", r.TopP, 1),
		atMost("path", len(r.Path), maxNameBytes, "bytes"),
		atMost("client_id", len(r.ClientID), maxNameBytes, "bytes"),
		atMost("stop", len(r.Stop), maxStops, "texts"),
		combination(r),
	)
	for _, stop := range r.Stop {
		err = cmp.Or(err, atMost("stop", len(stop), maxStopBytes, "bytes"))
	}
	if err != nil {
		return job{}, err
	}

	r.Stop = plainStops(r.Stop)
	if r.Block {
		r.MaxTokens = cmp.Or(r.MaxTokens, blockTokens)
	}
	r.MaxTokens = min(cmp.Or(r.MaxTokens, lineTokens), maxTokens)
	r.Candidates = max(1, r.Candidates)

	j := job{Request: r}
	if r.Strategy != nil {
		j.preset, err = s.config.Presets.Custom(*r.Strategy)
	} else {
		j.preset, err = s.config.Presets.Get(r.Preset)
	}
	return j, err
}

// plainStops returns the stop texts that are not empty, with plain line feeds.
func plainStops(given []string) (stops []string) {
	for _, stop := range given {
		if stop = plain(stop); stop != "" {
			stops = append(stops, stop)
		}
	}
	return stops
}

func combination(r Request) error {
	switch {
	case r.Preset != "" && r.Strategy != nil:
		return fault.Invalid("strategy", "give either a preset or a strategy, not both")
	case r.Candidates > 1 && r.Temperature > 0:
		return fault.Invalid("candidates", "beam search does not sample; leave out temperature, or ask for one candidate")
	case r.TimeBudget < 0:
		return fault.Invalid("time_budget", "%v is negative", r.TimeBudget)
	case r.PromptStart < 0 || r.PromptStart > len(r.Prefix):
		return fault.Invalid("prompt_start", "%d is outside the prefix", r.PromptStart)
	}
	return nil
}

// within refuses NaN too.
func within(field string, value, most float64) error {
	if value >= 0 && value <= most {
		return nil
	}
	return fault.Invalid(field, "%v is not between 0 and %.0f", value, most)
}

func atMost(field string, count, most int, unit string) error {
	if count <= most {
		return nil
	}
	return fault.Invalid(field, "%d %s are over the limit of %d", count, unit, most)
}
