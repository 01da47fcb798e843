package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// InMemory is the store that lasts as long as its Manager, and holds at most a gigabyte.
const InMemory = ":memory:"

// DefaultStore returns the SQLite file in the user's data folder.
func DefaultStore() (string, error) {
	dir := os.Getenv("XDG_DATA_HOME")
	if dir == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		switch runtime.GOOS {
		case "windows":
			dir = cmp.Or(os.Getenv("LOCALAPPDATA"), home)
		case "darwin":
			dir = filepath.Join(home, "Library", "Application Support")
		default:
			dir = filepath.Join(home, ".local", "share")
		}
	}
	return filepath.Join(dir, "completer", "sessions.db"), nil
}

// store is a database of either kind. What differs between them is in this file; the queries are shared.
type store struct {
	reads, writes *sql.DB
	// beforeWrite starts each writing transaction, and afterDelete follows the deletion of sessions. Either may be empty.
	beforeWrite, afterDelete string
	// pin keeps an in-memory database alive when the pool drops its connection, as it does on cancellation.
	pin *sql.DB

	dialect   goose.Dialect
	migration []goose.ProviderOption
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

func (s *store) close() error {
	if s.pin != nil {
		defer s.pin.Close()
	}
	return errors.Join(s.reads.Close(), s.writes.Close())
}

func limit(db *sql.DB, n int) *sql.DB {
	db.SetMaxOpenConns(n)
	db.SetMaxIdleConns(n)
	return db
}

func openPostgres(address string) (*store, error) {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return nil, err
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	// Pinging finds the connections that a restart of the database closed before a caller's query does.
	always := stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true })
	db := limit(stdlib.OpenDB(*config, always), connections)
	return &store{
		reads: db, writes: db,
		// Otherwise a replica whose machine vanished would hold its session's lock until TCP gave up.
		beforeWrite: "SET LOCAL idle_in_transaction_session_timeout = '60s'",
		dialect:     goose.DialectPostgres, migration: []goose.ProviderOption{goose.WithSessionLocker(locker)},
	}, nil
}

// openSQLite makes a pool of n connections, each with the pragmas.
func openSQLite(file string, query url.Values, n int, pragmas ...string) (*sql.DB, error) {
	query["_pragma"] = append(pragmas, "busy_timeout(30000)", "foreign_keys(on)")
	query.Set("_txlock", "immediate")
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"), RawQuery: query.Encode()}
	db, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	return limit(db, n), nil
}

// openFile queues writers on one connection, since SQLite's own way to wait for its lock is to sleep and retry.
func openFile(file string) (_ *store, err error) {
	if file == "" {
		if file, err = DefaultStore(); err != nil {
			return nil, err
		}
	}
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	if err := createPrivate(file); err != nil {
		return nil, err
	}
	// With secure_delete and an emptied log, a deleted session's code does not linger in the files.
	s := &store{dialect: goose.DialectSQLite3, afterDelete: "PRAGMA wal_checkpoint(TRUNCATE)"}
	s.writes, err = openSQLite(file, url.Values{}, 1,
		"journal_mode(wal)", "synchronous(full)", "secure_delete(on)", "journal_size_limit(16777216)")
	if err != nil {
		return nil, err
	}
	s.reads, err = openSQLite(file, url.Values{}, connections, "query_only(on)")
	return s, err
}

// createPrivate makes a missing or empty store the user's alone. SQLite gives its log the same mode. An existing file
// is not opened here, because closing it would release the locks that SQLite holds on it in this process.
func createPrivate(file string) error {
	if info, err := os.Stat(file); err == nil {
		switch {
		case info.IsDir():
			return fmt.Errorf("%s is a folder; name a file in it", file)
		case info.Size() == 0 && info.Mode().IsRegular():
			return os.Chmod(file, 0o600)
		}
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	created, err := os.OpenFile(file, os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return created.Close()
}

func openMemory(ctx context.Context) (*store, error) {
	name := rand.Text()
	pin, err := openSQLite(name, url.Values{"vfs": {"memdb"}}, 1)
	if err != nil {
		return nil, err
	}
	if err := pin.PingContext(ctx); err != nil {
		return nil, err
	}
	db, err := openSQLite(name, url.Values{"vfs": {"memdb"}}, 1, "temp_store(memory)")
	return &store{reads: db, writes: db, pin: pin, dialect: goose.DialectSQLite3}, err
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

// lostMigration reports whether another process may have been migrating the same file. goose has no lock for SQLite,
// but a migration is one transaction, so the loser need only look again.
func lostMigration(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code() == sqlite3.SQLITE_ERROR || e.Code()&0xff == sqlite3.SQLITE_BUSY)
}

// classify returns ErrStoreFull or ErrStoreDown if a driver's error is one of those, and otherwise nil.
func classify(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch code := e.Code(); {
		// A quota or a limit on file size shows as a failed write.
		case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_WRITE, code == sqlite3.SQLITE_IOERR_SHMSIZE:
			return ErrStoreFull
		case code&0xff == sqlite3.SQLITE_BUSY:
			return ErrStoreDown
		}
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case e.Code == "53100": // disk_full
			return ErrStoreFull
		// A connection exception, a shutdown or start, too many connections, or a standby after a failover.
		case strings.HasPrefix(e.Code, "08"), strings.HasPrefix(e.Code, "57P"), e.Code == "53300", e.Code == "25006":
			return ErrStoreDown
		}
	}
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	if unreached || broken || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, driver.ErrBadConn) {
		return ErrStoreDown
	}
	return nil
}
