package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"testing"

	"completer/client"
	"completer/internal/server"
	"completer/internal/server/servertest"
)

func TestSyncWaitsForAServerThatHasYetToOpenItsPort(t *testing.T) {
	running := servertest.Start(t, server.Config{})
	var attempts atomic.Int32
	c, err := client.Dial("late", client.Options{Dialer: func(ctx context.Context, address string) (net.Conn, error) {
		if attempts.Add(1) <= 2 {
			return nil, syscall.ECONNREFUSED
		}
		return running.DialLocal(ctx, address)
	}})
	must(t, err)
	defer c.Close()
	report, err := c.Sync(t.Context(), "s", newProject(t, running.Addr(), files{"a.py": "a = 1\n"}).dir)
	if err != nil || report.Files != 1 {
		t.Errorf("got %+v, %v", report, err)
	}
}
