package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"completer/internal/server"
	"completer/internal/server/servertest"
)

func TestSyncMeasuresAProjectOfTheAskedSize(t *testing.T) {
	corpus := t.TempDir()
	for i := range 10 {
		if err := os.WriteFile(filepath.Join(corpus, fmt.Sprint(i)), fmt.Appendf(nil, "name_%d=1\n", i), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	config := servertest.Config(t, server.Config{Store: filepath.Join(t.TempDir(), "sessions.db")})
	result, err := Sync(t.Context(), config, corpus, 45)
	if err != nil {
		t.Fatal(err)
	}
	if result.Files != 5 || min(result.First, result.Unchanged, result.Restarted, result.Update.Median, result.Save.Median, result.Replica.Median) <= 0 {
		t.Errorf("got %+v", result)
	}
	if _, err := Sync(t.Context(), config, corpus, 91); err == nil || !strings.Contains(err.Error(), "has 90 bytes") {
		t.Errorf("with too small a corpus, got %v", err)
	}
}
