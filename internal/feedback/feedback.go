// Package feedback counts the suggestions that users accept and dismiss, by preset. With a gateway that varies the
// preset, those counts are an A/B test.
//
// A suggestion's id spells its preset, so any replica can count a report, also after a restart, and nothing is stored
// when a suggestion is made. A replica counts only the first report of an id among its recent ones. Memory is bounded
// by that window. A Recorder is safe for concurrent use.
package feedback

import (
	"crypto/rand"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"completer/internal/fault"
)

// Outcome is what the user did with a suggestion.
type Outcome string

// The outcomes, as metric labels.
const (
	Accepted  Outcome = "accepted"
	Dismissed Outcome = "dismissed"
)

// window is how many reports are remembered at least: over ten minutes' worth at a hundred a second.
const window = 1 << 16

// Recorder issues ids and counts reports.
type Recorder struct {
	presets []string
	reports *prometheus.CounterVec
	seed    maphash.Seed

	mu            sync.Mutex
	recent, older map[uint64]bool
}

// New registers the counter. Only the given presets ever become labels, whatever callers send.
func New(registry prometheus.Registerer, presets []string) *Recorder {
	reports := promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "completer_feedback_total",
		Help: "Suggestions reported as accepted or dismissed.",
	}, []string{"preset", "outcome"})
	for _, preset := range presets {
		reports.WithLabelValues(preset, string(Accepted))
		reports.WithLabelValues(preset, string(Dismissed))
	}
	return &Recorder{presets: presets, reports: reports, seed: maphash.MakeSeed(), recent: map[uint64]bool{}}
}

// NewID returns the id for a suggestion that preset made.
func NewID(preset string) string {
	return rand.Text() + "-" + preset
}

// Report counts the outcome of a suggestion. A repeated report succeeds, and is not counted.
func (r *Recorder) Report(id string, outcome Outcome) error {
	_, preset, _ := strings.Cut(id, "-")
	if !slices.Contains(r.presets, preset) {
		return fault.Invalid("id", "not the id of a suggestion by one of this server's presets")
	}
	if r.isNew(id) {
		r.reports.WithLabelValues(preset, string(outcome)).Inc()
	}
	return nil
}

func (r *Recorder) isNew(id string) bool {
	key := maphash.String(r.seed, id)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.recent[key] || r.older[key] {
		return false
	}
	if len(r.recent) == window {
		r.older, r.recent = r.recent, map[uint64]bool{}
	}
	r.recent[key] = true
	return true
}
