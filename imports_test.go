package completer_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers lists the packages from the bottom up. A package may import its own layer's packages under the same name, and
// any lower layer's.
var layers = [][]string{
	{"internal/fault", "internal/kernel", "internal/metrics", "internal/report", "internal/source", "proto"},
	{"internal/ngram", "internal/model", "internal/access", "internal/feedback", "client"},
	{"internal/similar"},
	{"internal/strategy", "internal/session"},
	{"internal/prompt"},
	{"internal/strategy/preset"},
	{"internal/completion"},
	{"internal/server", "internal/eval"},
	{"internal/editor", "internal/tune", "internal/lens", "internal/bench"},
	{"cmd", "deploy", "examples"},
}

// protobufUsers are the only packages that may see the API's generated types.
var protobufUsers = []string{"proto", "client", "internal/server", "internal/bench", "cmd", "deploy", "examples"}

// place returns the longest entry of layers that holds a package, and its layer.
func place(path string) (entry string, layer int) {
	for i, entries := range layers {
		for _, e := range entries {
			if strings.HasPrefix(path+"/", "completer/"+e+"/") && len(e) > len(entry) {
				entry, layer = e, i
			}
		}
	}
	return entry, layer
}

func TestImportsPointOneWay(t *testing.T) {
	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(listing)) {
		paths := strings.Fields(line)
		from, fromLayer := place(paths[0])
		if from == "" {
			t.Errorf("%s is in no layer", paths[0])
		}
		for _, path := range paths[1:] {
			to, toLayer := place(path)
			if to != "" && to != from && toLayer >= fromLayer || to == "proto" && !slices.Contains(protobufUsers, from) {
				t.Errorf("%s must not import %s", paths[0], path)
			}
		}
	}
}
