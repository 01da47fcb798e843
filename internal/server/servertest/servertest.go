// Package servertest starts the real server for tests.
package servertest

import (
	"cmp"
	"context"
	"testing"

	"completer/internal/model"
	"completer/internal/model/load"
	"completer/internal/model/modeltest"
	"completer/internal/server"
	"completer/internal/session"
)

// Config fills in what config leaves empty: free loopback ports, a store in memory and a tiny model.
func Config(tb testing.TB, config server.Config) server.Config {
	tb.Helper()
	config.Listen = cmp.Or(config.Listen, "127.0.0.1:0")
	config.HTTP = cmp.Or(config.HTTP, "127.0.0.1:0")
	config.Store = cmp.Or(config.Store, session.InMemory)
	if config.LoadModel == nil {
		options := load.Options{Name: modeltest.TinyPath(tb, "llama"), Limits: model.Limits{Threads: 1, CacheBytes: 32 << 20}}
		config.LoadModel = func(ctx context.Context) (*model.Model, error) { return load.Model(ctx, options) }
	}
	return config
}

// Start runs a server with Config's defaults until the test ends, and returns when it is ready.
func Start(tb testing.TB, config server.Config) *server.Running {
	tb.Helper()
	running, err := server.Start(context.Background(), Config(tb, config))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := running.Close(); err != nil {
			tb.Errorf("stopping the server: %v", err)
		}
	})
	return running
}
