package session

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync/atomic"
	"time"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

// store is a database of either kind. What differs between them is in sqlite.go and postgres.go; the queries are shared.
type store struct {
	reads, writes *sql.DB
	dialect       goose.Dialect
	migration     []goose.ProviderOption

	// On PostgreSQL, beforeWrite starts each writing transaction, and skipLocked ends a SELECT that locks rows.
	beforeWrite, skipLocked string

	// scrubs is a connection to a SQLite file that never waits for a lock. deleted is set while it has work.
	scrubs  *sql.DB
	deleted atomic.Bool
	// pin keeps an in-memory database alive when the pool drops its connection, as it does on cancellation.
	pin *sql.DB
}

// connections bounds a pool. Five replicas fit PostgreSQL's default of 100.
const connections = 16

func openStore(ctx context.Context, name string) (s *store, err error) {
	scheme, _, isURL := strings.Cut(name, "://")
	switch {
	case name == InMemory:
		s, err = openMemory(ctx)
	case !isURL:
		s, err = openFile(name)
	case scheme == "postgres" || scheme == "postgresql":
		s, err = openPostgres(name)
	default:
		err = fmt.Errorf("%s:// is not supported; give the path of a SQLite file, or a postgres:// URL", scheme)
	}
	if err != nil {
		return nil, err
	}
	err = s.migrate(ctx)
	for attempt := 0; attempt < 10 && lostMigration(err); attempt++ {
		time.Sleep(20 * time.Millisecond)
		err = s.migrate(ctx)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *store) close() (err error) {
	for _, db := range []*sql.DB{s.scrubs, s.reads, s.writes, s.pin} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

func limit(db *sql.DB, n int) *sql.DB {
	db.SetMaxOpenConns(n)
	db.SetMaxIdleConns(n)
	return db
}

//go:embed migrations/*.sql
var embedded embed.FS

func (s *store) migrate(ctx context.Context) error {
	migrations, err := fs.Sub(embedded, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.dialect, s.writes, migrations, s.migration...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		err = fmt.Errorf("its format is version %d and this completer knows up to %d; upgrade completer", stored, known)
	}
	return err
}

// classify returns ErrStoreFull or ErrStoreDown if a driver's error is one of those, and otherwise nil.
func classify(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return classifySQLite(e)
	}
	return classifyPostgres(err)
}
