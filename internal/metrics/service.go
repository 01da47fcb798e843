package metrics

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// CallBuckets are the bounds, in seconds, for the durations of whole calls.
var CallBuckets = []float64{.001, .0025, .005, .01, .025, .05, .1, .2, .3, .5, .75, 1, 2, 5, 10, 30}

// Load is what a replica holds at one moment.
type Load struct {
	Ready           bool
	Queued, Running int
	Indexes         int
	IndexBytes      int64
}

// RegisterLoad registers gauges that call read whenever they are scraped.
func RegisterLoad(registry prometheus.Registerer, read func() Load) {
	gauge := func(name, help string, value func(Load) float64) {
		options := prometheus.GaugeOpts{Name: name, Help: help}
		promauto.With(registry).NewGaugeFunc(options, func() float64 { return value(read()) })
	}
	gauge("completer_ready", "1 while health says SERVING, and 0 while loading or draining.", func(l Load) float64 {
		if l.Ready {
			return 1
		}
		return 0
	})
	gauge("completer_queued_requests", "Completions that wait for the model.",
		func(l Load) float64 { return float64(l.Queued) })
	gauge("completer_running_requests", "Completions that the model works on.",
		func(l Load) float64 { return float64(l.Running) })
	gauge("completer_indexes", "Sessions whose index is in memory.",
		func(l Load) float64 { return float64(l.Indexes) })
	gauge("completer_index_bytes", "Memory that the indexes hold.",
		func(l Load) float64 { return float64(l.IndexBytes) })
}

// Completions counts finished completions and their tokens, whichever transport asked.
type Completions struct {
	completions, suggestions, tokens *prometheus.CounterVec
}

// Tokens counts one completion's tokens.
type Tokens struct {
	Prompt, Cached, Generated, Drafted, Accepted int
}

// NewCompletions registers the counters.
func NewCompletions(registry prometheus.Registerer) *Completions {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return promauto.With(registry).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	return &Completions{
		completions: counter("completer_completions_total", "Completions that finished without an error.", "preset"),
		suggestions: counter("completer_suggestions_total", "Completions whose text was not empty.", "preset"),
		tokens: counter("completer_tokens_total",
			"Tokens of finished completions: prompt (of which cached), generated, and drafted (of which accepted).", "kind"),
	}
}

// Observe counts one completion.
func (c *Completions) Observe(preset string, suggested bool, tokens Tokens) {
	c.completions.WithLabelValues(preset).Inc()
	if suggestions := c.suggestions.WithLabelValues(preset); suggested {
		suggestions.Inc()
	}
	c.tokens.WithLabelValues("prompt").Add(float64(tokens.Prompt))
	c.tokens.WithLabelValues("cached").Add(float64(tokens.Cached))
	c.tokens.WithLabelValues("generated").Add(float64(tokens.Generated))
	c.tokens.WithLabelValues("drafted").Add(float64(tokens.Drafted))
	c.tokens.WithLabelValues("accepted").Add(float64(tokens.Accepted))
}

// InstrumentHTTP times the calls of handler. The route is no label, because it may hold a session's name.
func InstrumentHTTP(registry prometheus.Registerer, handler http.Handler) http.Handler {
	durations := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "completer_http_duration_seconds",
		Help:    "Time taken by HTTP calls other than health and metrics, by status code.",
		Buckets: CallBuckets,
	}, []string{"code"})
	return promhttp.InstrumentHandlerDuration(durations, handler)
}
