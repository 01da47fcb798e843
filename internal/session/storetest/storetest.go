// Package storetest runs a test against each kind of store.
//
// PostgreSQL is the database at $COMPLETER_TEST_POSTGRES, which .ci/postgres.sh starts. Each test gets a schema of its
// own there, so tests may run at once.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Each runs test with the name of an empty SQLite store, and then of an empty PostgreSQL one.
func Each(t *testing.T, test func(t *testing.T, store string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "sessions.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns the URL of an empty store, or skips the test.
func Postgres(t *testing.T) string {
	address := os.Getenv("COMPLETER_TEST_POSTGRES")
	if address == "" {
		t.Skip("COMPLETER_TEST_POSTGRES is not set")
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, address, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, address, "DROP SCHEMA "+schema+" CASCADE") })
	store, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	query := store.Query()
	query.Set("search_path", schema)
	store.RawQuery = query.Encode()
	return store.String()
}

// execute also runs in clean-ups, when the test's context has ended.
func execute(t *testing.T, address, statement string) {
	ctx := context.WithoutCancel(t.Context())
	conn, err := pgx.Connect(ctx, address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatal(err)
	}
}
