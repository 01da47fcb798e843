package session

import (
	"bytes"
	"context"
	"database/sql"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// commit applies an upload's edits in one transaction, and returns the session as they left it.
func (s *store) commit(ctx context.Context, k key, edits map[string]edit, limits Limits) (record, error) {
	c := commit{edits: edits, now: time.Now().UnixMilli()}
	err := s.write(ctx, func(tx *sql.Tx) error {
		c.tx = tx
		return c.run(ctx, k, limits)
	})
	return c.after, err
}

type commit struct {
	tx            *sql.Tx
	edits         map[string]edit
	now           int64
	before, after record
	// put and remove are the paths whose edits make a difference.
	put, remove []string
}

func (c *commit) run(ctx context.Context, k key, limits Limits) error {
	if err := c.lockSession(ctx, k); err != nil {
		return err
	}
	isNew := c.before.Generation == 0
	for paths := range slices.Chunk(slices.Sorted(maps.Keys(c.edits)), batchRows) {
		if err := c.compare(ctx, paths); err != nil {
			return err
		}
	}
	if !isNew && len(c.put)+len(c.remove) == 0 {
		return nil
	}
	if err := limits.admitSize(c.before.Info, c.after.Info); err != nil {
		return err
	}
	if err := c.apply(ctx); err != nil || !isNew {
		return err
	}
	return c.admitSession(ctx, k.tenant, limits) // Last, so that the tenant is locked briefly.
}

// lockSession finds the session's row, or adds it at generation 0. Other uploads to it wait from here on.
func (c *commit) lockSession(ctx context.Context, k key) (err error) {
	const query = `INSERT INTO sessions (id, tenant, name, generation, files, bytes, updated, used)
		VALUES ($1, $2, $3, 0, 0, 0, $4, $4)
		ON CONFLICT (tenant, name) DO UPDATE SET used = excluded.used RETURNING ` + recordColumns
	c.before, err = scanRecord(c.tx.QueryRowContext(ctx, query, rand.Int64(), k.tenant, k.name, c.now))
	c.after = c.before
	return err
}

// compare sorts the edits of some paths into put and remove, and totals the session as it would then be.
func (c *commit) compare(ctx context.Context, paths []string) error {
	stored := make(map[string][]byte, len(paths))
	args := arguments{c.before.id}
	query := "SELECT path, size, sha256 FROM files WHERE session_id = $1 AND path IN " + bind(&args, paths...)
	err := eachRow(ctx, c.tx, query, args, func(rows *sql.Rows) error {
		var file FileHash
		var size int64
		err := rows.Scan(&file.Path, &size, &file.SHA256)
		stored[file.Path] = file.SHA256
		c.after.Files, c.after.Bytes = c.after.Files-1, c.after.Bytes-size
		return err
	})
	for _, path := range paths {
		e := c.edits[path]
		if !e.deletes() {
			c.after.Files, c.after.Bytes = c.after.Files+1, c.after.Bytes+int64(len(e.content))
		}
		switch {
		case bytes.Equal(stored[path], e.sha256):
		case e.deletes():
			c.remove = append(c.remove, path)
		default:
			c.put = append(c.put, path)
		}
	}
	return err
}

func (c *commit) apply(ctx context.Context) error {
	c.after.Generation++
	c.after.Updated = time.UnixMilli(c.now)
	for paths := range slices.Chunk(c.remove, batchRows) {
		args := arguments{c.after.id}
		query := "DELETE FROM files WHERE session_id = $1 AND path IN " + bind(&args, paths...)
		if _, err := c.tx.ExecContext(ctx, query, args...); err != nil {
			return err
		}
	}
	for paths := range slices.Chunk(c.put, batchRows) {
		if err := c.putFiles(ctx, paths); err != nil {
			return err
		}
	}
	const query = "UPDATE sessions SET generation = $1, files = $2, bytes = $3, updated = $4 WHERE id = $5"
	_, err := c.tx.ExecContext(ctx, query, c.after.Generation, c.after.Files, c.after.Bytes, c.now, c.after.id)
	return err
}

func (c *commit) putFiles(ctx context.Context, paths []string) error {
	var args arguments
	rows := make([]string, len(paths))
	for i, path := range paths {
		e := c.edits[path]
		rows[i] = bind[any](&args, c.after.id, path, c.after.Generation, len(e.content), e.sha256, e.content)
	}
	query := "INSERT INTO files (session_id, path, generation, size, sha256, content) VALUES " + strings.Join(rows, ", ") + `
		ON CONFLICT (session_id, path) DO UPDATE SET
		generation = excluded.generation, size = excluded.size, sha256 = excluded.sha256, content = excluded.content`
	_, err := c.tx.ExecContext(ctx, query, args...)
	return err
}

// admitSession counts under the tenant's lock, so that replicas cannot both take its last place.
func (c *commit) admitSession(ctx context.Context, tenant string, limits Limits) error {
	const lock = "INSERT INTO tenants (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name"
	if _, err := c.tx.ExecContext(ctx, lock, tenant); err != nil {
		return err
	}
	var sessions int64
	if err := c.tx.QueryRowContext(ctx, "SELECT count(*) FROM sessions WHERE tenant = $1", tenant).Scan(&sessions); err != nil {
		return err
	}
	return limits.admitSessions(sessions)
}
