// Package metrics defines the service's Prometheus series. No label holds code, a path or a session's name.
// Everything here is safe for concurrent use.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Stage is a timed part of the work. The first eight are those of figure 7.1 in van Dam's thesis.
type Stage int

// The stages. NgramInputs and NgramBuild are observed per upload, Queue, Tokenize, Prefill and Request per request,
// Decode per forward pass after the prompt, and the rest per token.
const (
	Softmax Stage = iota
	NgramInputs
	NgramBuild
	NgramAdjust
	NgramQuery
	Mix
	AdaptiveTotal
	Overall
	Queue
	Tokenize
	Prefill
	Decode
	Request
	StageCount
)

var stageNames = [StageCount]string{
	"softmax", "ngram_inputs", "ngram_build", "ngram_adjust", "ngram_query", "mix", "adaptive_total", "overall",
	"queue", "tokenize", "prefill", "decode", "request",
}

// String returns the stage's label value.
func (s Stage) String() string { return stageNames[s] }

// Timings is the time that one request spent in each stage.
type Timings [StageCount]time.Duration

// Stages is the histogram of stage durations. A nil *Stages observes nothing.
type Stages struct {
	observers [StageCount]prometheus.Observer
}

// NewStages registers the histogram, with buckets that double from a microsecond to half a minute.
func NewStages(registry prometheus.Registerer) *Stages {
	histogram := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "completer_stage_duration_seconds",
		Help:    "Time spent in each stage of indexing and completion.",
		Buckets: prometheus.ExponentialBuckets(1e-6, 2, 26),
	}, []string{"stage"})
	registry.MustRegister(histogram)
	stages := new(Stages)
	for stage, name := range stageNames {
		stages.observers[stage] = histogram.WithLabelValues(name)
	}
	return stages
}

// Observe records one duration.
func (s *Stages) Observe(stage Stage, took time.Duration) {
	if s != nil {
		s.observers[stage].Observe(took.Seconds())
	}
}
