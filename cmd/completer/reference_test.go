package main

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/google/go-cmp/cmp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	prommodel "github.com/prometheus/common/model"

	"completer/internal/server"
	"completer/internal/server/servertest"
	completerv1 "completer/proto/completer/v1"
)

const (
	referenceFile    = "../../docs/reference.md"
	referenceCommand = "go test ./cmd/completer -run Reference -update"
)

var update = flag.Bool("update", false, "rewrite docs/reference.md")

func TestReferenceIsFresh(t *testing.T) {
	var page strings.Builder
	fmt.Fprintf(&page, "# Reference\n\nEvery flag and metric. `%s` writes this page.\n\n", referenceCommand)
	page.WriteString("A flag also reads a variable: `--max-queue` reads `COMPLETER_MAX_QUEUE`. The command line wins. The exit code is 1\n" +
		"after a failure, 2 for a wrong command line and 130 after an interrupt.\n")
	writeCommands(&page, newParser().Model.Leaves(true))
	writeMetrics(&page, scrapeAfterUse(t))

	if *update {
		check(t, os.WriteFile(referenceFile, []byte(page.String()), 0o644))
	}
	committed, err := os.ReadFile(referenceFile)
	check(t, err)
	if diff := cmp.Diff(strings.ReplaceAll(string(committed), "\r\n", "\n"), page.String()); diff != "" {
		t.Errorf("docs/reference.md is stale; run: %s\n%s", referenceCommand, diff)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeCommands gives a flag in full once, and only names it for the later commands that have the same.
func writeCommands(page *strings.Builder, commands []*kong.Node) {
	described := map[string]bool{}
	for _, command := range commands {
		fmt.Fprintf(page, "\n## completer %s\n\n%s\n", command.Path(), command.Help)
		var rows, repeated []string
		for _, argument := range command.Positional {
			if !argument.Tag.Hidden {
				rows = append(rows, row("`"+argument.Summary()+"`", "", argument.Help))
			}
		}
		for _, flag := range slices.Concat(command.AllFlags(true)[1:]...) {
			if line := flagRow(flag); described[line] {
				repeated = append(repeated, "`--"+flag.Name+"`")
			} else {
				described[line] = true
				rows = append(rows, line)
			}
		}
		if len(rows) > 0 {
			fmt.Fprintf(page, "\n| Argument or flag | Default | Meaning |\n|---|---|---|\n%s", strings.Join(rows, ""))
		}
		if len(repeated) > 0 {
			fmt.Fprintf(page, "\nAs above: %s.\n", strings.Join(repeated, ", "))
		}
	}
}

func flagRow(flag *kong.Flag) string {
	name, byDefault, help := "`--"+flag.Name+"`", "", flag.Help
	if flag.Tag.Negatable != "" {
		name = "`--[no-]" + flag.Name + "`"
	}
	if flag.Default != "" {
		byDefault = "`" + flag.Default + "`"
	}
	if len(flag.Envs) == 0 {
		help += " It reads no variable."
	}
	return row(name, byDefault, help)
}

func row(cells ...string) string {
	for i, cell := range cells {
		cells[i] = strings.ReplaceAll(cell, "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

// scrapeAfterUse makes one call on each transport first, because a family with no series is not shown.
func scrapeAfterUse(t *testing.T) map[string]*dto.MetricFamily {
	running := servertest.Start(t, server.Config{})
	connection, err := dialLocal(running.Server, 0)
	check(t, err)
	defer connection.Close()
	_, err = connection.Complete(t.Context(), &completerv1.CompleteRequest{MaxTokens: 1})
	check(t, err)
	response, err := http.Head("http://" + running.HTTPAddr())
	check(t, err)
	check(t, response.Body.Close())

	response, err = http.Get("http://" + running.HTTPAddr() + "/metrics")
	check(t, err)
	defer response.Body.Close()
	parser := expfmt.NewTextParser(prommodel.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	check(t, err)
	return families
}

func writeMetrics(page *strings.Builder, families map[string]*dto.MetricFamily) {
	page.WriteString("\n## Metrics\n\n`/metrics` on `--http` has these, and the usual `go_*` and `process_*`.\n\n" +
		"| Name | Type | Labels | Meaning |\n|---|---|---|---|\n")
	for _, name := range slices.Sorted(maps.Keys(families)) {
		family := families[name]
		if strings.HasPrefix(name, "go_") || strings.HasPrefix(name, "process_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+label.GetName()+"`")
		}
		page.WriteString(row("`"+name+"`", strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp()))
	}
}
