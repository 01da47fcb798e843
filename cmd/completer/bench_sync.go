package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"completer/internal/bench"
	"completer/internal/report"
)

type benchSyncCmd struct {
	Corpus    string    `arg:"" type:"existingdir" help:"A folder of source code at least as large as the largest project."`
	Megabytes []float64 `default:"10,100" help:"The sizes of the projects to draw from it."`
	Store     string    `env:"-" help:"The store to measure. By default, a temporary SQLite file."`
	JSON      bool      `help:"Print JSON, with durations in nanoseconds."`
	serviceFlags
}

func (*benchSyncCmd) Help() string {
	return `It starts its own servers, and times them through gRPC on loopback. An update is the upload of one edited file, a save the same through --watch, and replica the time until a second server has it.

Example:

	completer bench sync "$(go env GOROOT)/src" --model HuggingFaceTB/SmolLM2-135M`
}

func (c *benchSyncCmd) Run(ctx context.Context) error {
	config := c.serverConfig()
	config.Store = c.Store
	var results []bench.SyncResult
	for _, megabytes := range c.Megabytes {
		fmt.Fprintf(os.Stderr, "measuring %g MB\n", megabytes)
		result, err := bench.Sync(ctx, config, c.Corpus, int64(megabytes*1e6))
		if err != nil {
			return err
		}
		results = append(results, result)
	}
	if c.JSON {
		return printJSON(results)
	}
	return printSyncResults(results)
}

func printSyncResults(results []bench.SyncResult) error {
	table := report.Table{Header: []string{
		"Project", "Files", "First sync", "Unchanged", "After restart", "Update", "p95", "max", "its file", "Save", "Replica, max", "Memory held",
	}}
	megabytes := func(bytes int64) string { return fmt.Sprintf("%.1f MB", float64(bytes)/1e6) }
	ms := func(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1e3) }
	for _, r := range results {
		table.Add(megabytes(r.Bytes), fmt.Sprint(r.Files), ms(r.First), ms(r.Unchanged), ms(r.Restarted),
			ms(r.Update.Median), ms(r.Update.P95), ms(r.Update.Max), fmt.Sprint(r.SlowestBytes/1000, " KB"),
			ms(r.Save.Median), ms(r.Replica.Max), megabytes(r.HeldBytes))
	}
	return table.WriteText(os.Stdout)
}
