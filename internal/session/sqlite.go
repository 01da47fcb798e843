package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// InMemory is the store that lasts as long as its Manager, and holds at most a gigabyte.
const InMemory = ":memory:"

// defaultFile returns the SQLite file in the user's data folder.
func defaultFile() (string, error) {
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

// patient makes a connection wait for another process's lock.
const patient = "busy_timeout(30000)"

// openSQLite makes a pool of n connections, each with the pragmas.
func openSQLite(file string, query url.Values, n int, pragmas ...string) (*sql.DB, error) {
	query.Set("_txlock", "immediate")
	query["_pragma"] = append(pragmas,
		"foreign_keys(on)", "synchronous(full)",
		"fullfsync(on)",      // On macOS, a plain fsync leaves the data in the drive's cache.
		"temp_store(memory)", // A statement's journal holds users' code, which would go to the system's temporary folder.
	)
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
		if file, err = defaultFile(); err != nil {
			return nil, err
		}
	}
	if file, err = filepath.Abs(file); err != nil {
		return nil, err
	}
	if err := createPrivate(file); err != nil {
		return nil, err
	}
	writes, writesErr := openSQLite(file, url.Values{}, 1, patient, "journal_mode(wal)", "secure_delete(on)", "journal_size_limit(16777216)")
	reads, readsErr := openSQLite(file, url.Values{}, connections, patient, "query_only(on)")
	scrubs, scrubsErr := openSQLite(file, url.Values{}, 1)
	return &store{reads: reads, writes: writes, scrubs: scrubs, dialect: goose.DialectSQLite3}, cmp.Or(writesErr, readsErr, scrubsErr)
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
	pin, pinErr := openSQLite(name, url.Values{"vfs": {"memdb"}}, 1)
	db, err := openSQLite(name, url.Values{"vfs": {"memdb"}}, 1, patient)
	if err := cmp.Or(pinErr, err); err != nil {
		return nil, err
	}
	return &store{reads: db, writes: db, pin: pin, dialect: goose.DialectSQLite3}, pin.PingContext(ctx)
}

// scrub empties the log after a deletion. With secure_delete, that leaves none of the deleted code in the files. It
// gives way to readers and is tried again, since a checkpoint that waits for them holds up every writer.
func (s *store) scrub(ctx context.Context) error {
	if s.scrubs == nil || !s.deleted.Swap(false) {
		return nil
	}
	var busy bool
	err := s.scrubs.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
	if err != nil || busy {
		s.deleted.Store(true)
	}
	return err
}

// lostMigration reports whether another process may have been migrating the same file. goose has no lock for SQLite,
// but a migration is one transaction, so the loser need only look again.
func lostMigration(err error) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (e.Code() == sqlite3.SQLITE_ERROR || e.Code()&0xff == sqlite3.SQLITE_BUSY)
}

func classifySQLite(e *sqlite.Error) error {
	switch code := e.Code(); {
	// A quota or a limit on file size shows as a failed write.
	case code == sqlite3.SQLITE_FULL, code == sqlite3.SQLITE_IOERR_WRITE, code == sqlite3.SQLITE_IOERR_SHMSIZE:
		return ErrStoreFull
	case code&0xff == sqlite3.SQLITE_BUSY:
		return ErrStoreDown
	}
	return nil
}
