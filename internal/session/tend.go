package session

import (
	"context"
	"errors"
	"time"

	"completer/internal/fault"
)

const (
	// pollInterval leaves most of a second for indexing what another replica stored.
	pollInterval = 250 * time.Millisecond
	// pollTimeout gives up on a connection whose other end has vanished.
	pollTimeout = 5 * time.Second
)

// every runs a task until Close. It logs when the task starts to fail and when it recovers, not each attempt.
func (m *Manager) every(interval time.Duration, what string, task func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-m.life.Done():
			return
		case <-ticker.C:
		}
		err := task(m.life)
		switch {
		case m.life.Err() != nil:
		case err != nil && !failing:
			m.config.Logger.Warn("the store failed; sessions in memory still answer", "task", what, "error", err)
		case err == nil && failing:
			m.config.Logger.Info("the store is back", "task", what)
		}
		failing = err != nil
	}
}

// poll starts a load for each index in memory that the store has moved past. Until it ends, the old index answers.
func (m *Manager) poll(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	m.cache.remeasure()
	held := m.cache.versions()
	var ids []int64
	for _, v := range held {
		ids = append(ids, v.id)
	}
	current, err := m.store.versions(ctx, ids)
	if err != nil {
		return err
	}
	for k, v := range held {
		if !current[v] {
			m.start(k)
		}
	}
	return nil
}

// compact does the merges and rebuilds that uploads have postponed, one session at a time. Uploads go on meanwhile, so
// it leaves the result to a load, which adds the last of theirs.
func (m *Manager) compact(ctx context.Context) error {
	for ctx.Err() == nil {
		compacted := m.compacted.Load()
		if compacted == nil {
			held := m.cache.postponed()
			if held == nil {
				return nil
			}
			compacted = m.rebuild(ctx, held)
			m.compacted.Store(compacted)
		}
		if m.cache.peek(compacted.key) == nil {
			m.compacted.Store(nil)
		} else if _, err := m.await(ctx, compacted.key); err != nil && !errors.Is(err, fault.ErrNoSession) {
			return err
		}
	}
	return nil
}

// rebuild compacts a generation, and adds what was uploaded meanwhile, which would otherwise fall to a load that an
// upload waits for. Each round has only the uploads that came during the one before.
func (m *Manager) rebuild(ctx context.Context, held *generation) *generation {
	const rounds = 3
	g := &generation{key: held.key, version: held.version, index: held.index.Compact()}
	for range rounds {
		next, err := m.advance(ctx, g.key, g)
		if err != nil {
			break // The load will meet it too.
		}
		g = next
	}
	return g
}

// sweepInterval is short enough that every replica records a use well before another could expire the session.
func (m *Manager) sweepInterval() time.Duration {
	if expiry := m.config.Limits.Expiry; expiry > 0 {
		return min(time.Minute, max(time.Millisecond, expiry/4))
	}
	return time.Minute
}

// sweep records use even without an expiry, so that setting one later deletes only what is really unused.
func (m *Manager) sweep(ctx context.Context) error {
	if err := m.recordUse(ctx); err != nil || m.config.Limits.Expiry == 0 {
		return err
	}
	expired, err := m.store.expire(ctx, time.Now().Add(-m.config.Limits.Expiry))
	if expired > 0 {
		m.config.Logger.Info("deleted unused sessions", "sessions", expired)
	}
	return err
}

func (m *Manager) recordUse(ctx context.Context) error {
	used := m.cache.takeUsed()
	err := m.store.markUsed(ctx, used, time.Now())
	if err != nil {
		m.cache.restoreUsed(used)
	}
	return err
}
