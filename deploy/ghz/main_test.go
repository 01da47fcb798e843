package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	completerv1 "completer/proto/completer/v1"
)

func TestTypistsTakeTurnsAndMoveForward(t *testing.T) {
	project := t.TempDir()
	text := strings.Repeat("total = {{{price}}} * quantité\n", 30)
	for _, name := range []string{"a.py", "b.py"} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	if err := (workload{Dir: project, Typists: 2, Visits: 1, Lines: 3}).write(&file); err != nil {
		t.Fatal(err)
	}
	if strings.Contains(file.String(), "{{") {
		t.Error("ghz would find a template")
	}
	var requests []*completerv1.CompleteRequest
	if err := json.Unmarshal(file.Bytes(), &requests); err != nil {
		t.Fatal(err)
	}
	typed, last := map[string]int{}, ""
	for i, request := range requests {
		path, prefix := request.GetPath(), request.GetPrefix()
		if path == last || len(prefix) <= typed[path] || !strings.HasPrefix(text, prefix) {
			t.Fatalf("request %d is %v", i, request)
		}
		typed[path], last = len(prefix), path
	}
	if want := 2 * 3 * 4; len(requests) != want {
		t.Errorf("%d requests, want %d", len(requests), want)
	}
}
