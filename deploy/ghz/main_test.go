package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"

	completerv1 "completer/proto/completer/v1"
)

func TestTypistsTakeTurnsAndMoveForward(t *testing.T) {
	project := t.TempDir()
	text := strings.Repeat("total = {{price}} * quantité\n", 30)
	for _, name := range []string{"a.py", "b.py"} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	var file bytes.Buffer
	if err := (workload{Dir: project, Typists: 2, Visits: 1, Lines: 3}).write(&file); err != nil {
		t.Fatal(err)
	}
	typed, last, count := map[string]int{}, "", 0
	for ; file.Len() > 0; count++ {
		request := new(completerv1.CompleteRequest)
		if err := protodelim.UnmarshalFrom(&file, request); err != nil {
			t.Fatal(err)
		}
		path, prefix := request.GetPath(), request.GetPrefix()
		if path == last || len(prefix) <= typed[path] || !strings.HasPrefix(text, prefix) {
			t.Fatalf("request %d is %v", count, request)
		}
		typed[path], last = len(prefix), path
	}
	if want := 2 * 3 * 4; count != want {
		t.Errorf("%d requests, want %d", count, want)
	}
}
