package feedback

import (
	"errors"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"completer/internal/fault"
)

func newRecorder() *Recorder {
	return New(prometheus.NewRegistry(), []string{"tic", "my-own"})
}

func report(t *testing.T, recorder *Recorder, id string, outcome Outcome) {
	t.Helper()
	if err := recorder.Report(id, outcome); err != nil {
		t.Fatal(err)
	}
}

func TestEachSuggestionCountsOnceForItsPreset(t *testing.T) {
	recorder := newRecorder()
	twice := NewID("tic")
	report(t, recorder, twice, Accepted)
	report(t, recorder, twice, Dismissed)
	report(t, recorder, NewID("tic"), Accepted)
	report(t, recorder, NewID("my-own"), Dismissed)

	for labels, want := range map[[2]string]float64{
		{"tic", "accepted"}: 2, {"tic", "dismissed"}: 0, {"my-own", "accepted"}: 0, {"my-own", "dismissed"}: 1,
	} {
		if got := testutil.ToFloat64(recorder.reports.WithLabelValues(labels[:]...)); got != want {
			t.Errorf("%v = %v, want %v", labels, got, want)
		}
	}
}

func TestCallersCannotMakeLabels(t *testing.T) {
	recorder := newRecorder()
	for _, id := range []string{"", "tic", "-", NewID("secret/path.py"), NewID("\xff")} {
		if _, ok := errors.AsType[*fault.InvalidError](recorder.Report(id, Accepted)); !ok {
			t.Errorf("id %q was not refused as invalid", id)
		}
	}
	if got := testutil.CollectAndCount(recorder.reports); got != 4 {
		t.Errorf("%d series, want 4", got)
	}
}

func TestMemoryIsBounded(t *testing.T) {
	recorder := newRecorder()
	for range 2*window + 10 {
		report(t, recorder, NewID("tic"), Accepted)
	}
	if held := len(recorder.recent) + len(recorder.older); held != window+10 {
		t.Errorf("%d ids are held, want %d", held, window+10)
	}
}
