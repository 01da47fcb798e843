package session

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"completer/internal/fault"
)

// batchRows is how many rows one statement names. It spares PostgreSQL round trips, and SQLite's driver binds
// parameters in quadratic time.
const batchRows = 32

// record is a row of the sessions table.
type record struct {
	id int64
	Info
}

// version identifies a generation. Its number alone would not: a database that is restored from a backup, or fails over
// to a standby that was behind, gives the same number again.
type version struct{ id, number, updated int64 }

func (r record) version() version { return version{r.id, r.Generation, r.Updated.UnixMilli()} }

// follows reports whether v is the earlier version, or can have come from it.
func (v version) follows(earlier version) bool {
	return v == earlier || v.id == earlier.id && v.number > earlier.number
}

const recordColumns = "id, name, generation, files, bytes, updated"

func scanRecord(row interface{ Scan(...any) error }) (r record, err error) {
	var updated int64
	err = row.Scan(&r.id, &r.Name, &r.Generation, &r.Files, &r.Bytes, &updated)
	if errors.Is(err, sql.ErrNoRows) {
		err = fault.ErrNoSession
	}
	r.Updated = time.UnixMilli(updated)
	return r, err
}

// querier is a pool or a transaction.
type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func eachRow(ctx context.Context, q querier, query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// arguments collects a statement's parameters.
type arguments []any

// bind adds the values, and returns their placeholders as a list in parentheses.
func bind[T any](args *arguments, values ...T) string {
	marks := make([]string, len(values))
	for i, value := range values {
		*args = append(*args, value)
		marks[i] = fmt.Sprint("$", len(*args))
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

// write runs change in a transaction, which is on disk when write returns nil.
func (s *store) write(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := s.writes.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It only matters after a failure, which is the error to return.
	if s.beforeWrite != "" {
		if _, err := tx.ExecContext(ctx, s.beforeWrite); err != nil {
			return err
		}
	}
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// snapshot is one generation of a session, whatever is uploaded while it is read.
type snapshot struct {
	record
	tx *sql.Tx
}

func (s *store) read(ctx context.Context, k key, visit func(snapshot) error) error {
	tx, err := s.reads.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	found, err := findSession(ctx, tx, k)
	if err != nil {
		return err
	}
	return visit(snapshot{found, tx})
}

func findSession(ctx context.Context, q querier, k key) (record, error) {
	const query = "SELECT " + recordColumns + " FROM sessions WHERE tenant = $1 AND name = $2"
	return scanRecord(q.QueryRowContext(ctx, query, k.tenant, k.name))
}

// filesAfter visits the files that were changed by a generation after since.
func (s snapshot) filesAfter(ctx context.Context, since int64, visit func(path string, content []byte)) error {
	const query = "SELECT path, content FROM files WHERE session_id = $1 AND generation > $2"
	return eachRow(ctx, s.tx, query, []any{s.id, since}, func(rows *sql.Rows) error {
		var path string
		var content []byte
		if err := rows.Scan(&path, &content); err != nil {
			return err
		}
		visit(path, content)
		return nil
	})
}

func (s snapshot) paths(ctx context.Context) (map[string]bool, error) {
	paths := make(map[string]bool, s.Files)
	err := eachRow(ctx, s.tx, "SELECT path FROM files WHERE session_id = $1", []any{s.id}, func(rows *sql.Rows) error {
		var path string
		err := rows.Scan(&path)
		paths[path] = true
		return err
	})
	return paths, err
}

// hashes and list sort in Go, since the two databases collate differently.
func (s *store) hashes(ctx context.Context, k key) (hashes []FileHash, err error) {
	err = s.read(ctx, k, func(now snapshot) error {
		const query = "SELECT path, sha256 FROM files WHERE session_id = $1"
		return eachRow(ctx, now.tx, query, []any{now.id}, func(rows *sql.Rows) error {
			var file FileHash
			err := rows.Scan(&file.Path, &file.SHA256)
			hashes = append(hashes, file)
			return err
		})
	})
	slices.SortFunc(hashes, func(a, b FileHash) int { return strings.Compare(a.Path, b.Path) })
	return hashes, err
}

func (s *store) list(ctx context.Context, tenant string) (infos []Info, err error) {
	const query = "SELECT " + recordColumns + " FROM sessions WHERE tenant = $1"
	err = eachRow(ctx, s.reads, query, []any{tenant}, func(rows *sql.Rows) error {
		found, err := scanRecord(rows)
		infos = append(infos, found.Info)
		return err
	})
	slices.SortFunc(infos, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return infos, err
}

// versions returns the current version of each of the sessions that still exists.
func (s *store) versions(ctx context.Context, ids []int64) (map[version]bool, error) {
	current := make(map[version]bool, len(ids))
	for batch := range slices.Chunk(ids, 4*batchRows) {
		var args arguments
		query := "SELECT " + recordColumns + " FROM sessions WHERE id IN " + bind(&args, batch...)
		err := eachRow(ctx, s.reads, query, args, func(rows *sql.Rows) error {
			found, err := scanRecord(rows)
			current[found.version()] = true
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return current, nil
}

// markUsed passes over the sessions that another transaction has locked, which marks or deletes them itself. Waiting for
// one would hold up uploads to all those that it had locked so far, and two replicas could deadlock.
func (s *store) markUsed(ctx context.Context, ids []int64, now time.Time) error {
	for batch := range slices.Chunk(ids, 4*batchRows) {
		args := arguments{now.UnixMilli()}
		query := "UPDATE sessions SET used = $1 WHERE id IN (SELECT id FROM sessions WHERE id IN " + bind(&args, batch...) + s.skipLocked + ")"
		if _, err := s.writes.ExecContext(ctx, query, args...); err != nil {
			return err
		}
	}
	return nil
}

// expire deletes the sessions last used before a time, and returns how many. One that is locked is in use.
func (s *store) expire(ctx context.Context, before time.Time) (int64, error) {
	return s.deleteWhere(ctx, "id IN (SELECT id FROM sessions WHERE used < $1"+s.skipLocked+")", before.UnixMilli())
}

func (s *store) delete(ctx context.Context, k key) error {
	deleted, err := s.deleteWhere(ctx, "tenant = $1 AND name = $2", k.tenant, k.name)
	if err == nil && deleted == 0 {
		return fault.ErrNoSession
	}
	return err
}

func (s *store) deleteWhere(ctx context.Context, condition string, args ...any) (int64, error) {
	result, err := s.writes.ExecContext(ctx, "DELETE FROM sessions WHERE "+condition, args...)
	if err != nil {
		return 0, err
	}
	deleted, err := result.RowsAffected()
	if deleted > 0 {
		s.deleted.Store(true)
	}
	return deleted, err
}
