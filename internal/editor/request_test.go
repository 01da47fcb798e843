package editor

import (
	"testing"

	"completer/internal/completion"
)

func TestContinuesTemperatureDoesNotSample(t *testing.T) {
	for sent, want := range map[float64]float64{0.01: 0, 0.8: 0.8, -1: -1} {
		var request completion.Request
		if (sampling{Temperature: sent}).apply(&request); request.Temperature != want {
			t.Errorf("%v became %v", sent, request.Temperature)
		}
	}
}

func TestTabbysPathsAreUnescaped(t *testing.T) {
	for sent, want := range map[string]string{
		"app/%5Bid%5D/caf%C3%A9%20menu.ts": "app/[id]/café menu.ts", "c++/a.cc": "c++/a.cc", "100%.py": "100%.py",
	} {
		if got := (&tabbySegments{Filepath: sent}).path(); got != want {
			t.Errorf("%q became %q", sent, got)
		}
	}
}
