// Package session keeps each tenant's projects: their files in SQLite or PostgreSQL, and their indexes in memory.
//
// The store is the truth. An upload is gathered in memory and applied in one transaction, so it is stored whole or not
// at all, and a slow client holds no lock. Each upload that changes something starts a generation. An index is always
// that of one whole generation, and is never changed. Indexes are derived by reading the files that are newer than
// the index at hand, which is the same work after an upload here, after one on another replica, and after an eviction.
//
// Finding an index that is in memory takes a map lookup and no query. An upload costs in proportion to what it
// changes, plus a listing of the session's paths if it deletes. A Manager is safe for concurrent use.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sync/singleflight"

	"completer/internal/fault"
	"completer/internal/metrics"
	"completer/internal/model"
	"completer/internal/ngram"
)

var (
	// ErrStoreFull means that the store could not write.
	ErrStoreFull = errors.New("the server's disk is full or refuses writes, so nothing was changed; free space and try again")
	// ErrStoreDown means that the database cannot be reached for now.
	ErrStoreDown = errors.New("the server's database is not answering; try again")
)

// Config is what a Manager needs. Stages and Logger may be nil.
type Config struct {
	// Store is the path of a SQLite file, a postgres:// URL or InMemory. Empty means a file in the user's data folder.
	Store     string
	Tokenizer model.Tokenizer
	// Empty is the index of no files, for the tokenizer's vocabulary.
	Empty  *ngram.Index
	Stages *metrics.Stages
	Logger *slog.Logger
	Limits Limits
}

// Info describes a session.
type Info struct {
	Name string
	// Generation counts the uploads that changed the session. The first, which made it, is 1.
	Generation   int64
	Files, Bytes int64
	Updated      time.Time
}

// FileHash is a stored file and the hash of its bytes as they were uploaded.
type FileHash struct {
	Path   string
	SHA256 []byte
}

// key names a session.
type key struct{ tenant, name string }

const maxNameBytes = 200

func newKey(tenant, name string) (key, error) {
	switch {
	case name == "":
		return key{}, fault.Invalid("session", "is empty; name the session")
	case len(name) > maxNameBytes:
		return key{}, fault.Invalid("session", "%d bytes is over the limit of %d", len(name), maxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return key{}, fault.Invalid("session", "must be UTF-8 without control characters")
	}
	return key{tenant, name}, nil
}

// Manager holds the sessions of one store.
type Manager struct {
	config  Config
	store   *store
	cache   *cache
	pending pending
	// loads has at most one load running for each session, and builds a slot for each large one from nothing.
	loads  singleflight.Group
	builds chan struct{}
	// compacted is a generation that compact has rebuilt, until a load of its session has gone on from it.
	compacted atomic.Pointer[generation]

	// life ends at Close. Loads run under it, so one caller leaving does not fail the others.
	life    context.Context
	end     context.CancelFunc
	tenders sync.WaitGroup
}

// Only so many large indexes are built at once. That bounds the memory in half-built ones when many sessions are
// wanted, as after a restart, and a small session never waits behind them.
const (
	largeBuilds     = 2
	largeBuildBytes = 4 << 20
)

// Check fails as Open would with this store and these limits. It needs no tokenizer, so a mistake can show before a
// model is downloaded.
func Check(ctx context.Context, store string, limits Limits) error {
	m, err := Open(ctx, Config{Store: store, Limits: limits})
	if err != nil {
		return err
	}
	return m.Close()
}

// Open opens the store, creating or migrating it as needed. It builds no index.
func Open(ctx context.Context, config Config) (*Manager, error) {
	if err := config.Limits.complete(); err != nil {
		return nil, err
	}
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	store, err := openStore(ctx, config.Store)
	if err != nil {
		return nil, fmt.Errorf("opening the store (--store): %w", err)
	}
	m := &Manager{
		config: config, store: store, cache: newCache(config.Limits.IndexBytes),
		pending: pending{limit: config.Limits.PendingBytes, held: map[string]int64{}},
		builds:  make(chan struct{}, largeBuilds),
	}
	m.life, m.end = context.WithCancel(context.WithoutCancel(ctx))
	m.tenders.Go(func() { m.every(pollInterval, "looking for other replicas' uploads", m.poll) })
	m.tenders.Go(func() { m.every(pollInterval, "compacting an index", m.compact) })
	m.tenders.Go(func() { m.every(pollInterval, "overwriting deleted sessions", store.scrub) })
	m.tenders.Go(func() { m.every(m.sweepInterval(), "recording use and expiring sessions", m.sweep) })
	return m, nil
}

// Close stops the Manager's work and closes the store. Indexes that it returned stay usable.
func (m *Manager) Close() error {
	m.end()
	m.tenders.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if err := m.recordUse(ctx); err != nil {
		m.config.Logger.Warn("recording the last use of sessions", "error", err)
	}
	return m.store.close()
}

// Index returns the index of a session's current generation, building it if it is not in memory.
func (m *Manager) Index(ctx context.Context, tenant, name string) (*ngram.Index, error) {
	if held := m.cache.use(key{tenant, name}); held != nil {
		return held.index, nil
	}
	k, err := newKey(tenant, name)
	if err != nil {
		return nil, err
	}
	loaded, err := m.await(ctx, k)
	if err != nil {
		return nil, m.explain(ctx, err)
	}
	m.cache.use(k)
	return loaded.index, nil
}

// Get describes a session.
func (m *Manager) Get(ctx context.Context, tenant, name string) (Info, error) {
	k, err := newKey(tenant, name)
	if err != nil {
		return Info{}, err
	}
	found, err := findSession(ctx, m.store.reads, k)
	return found.Info, m.explain(ctx, err)
}

// List describes a tenant's sessions, in the order of their names.
func (m *Manager) List(ctx context.Context, tenant string) ([]Info, error) {
	infos, err := m.store.list(ctx, tenant)
	return infos, m.explain(ctx, err)
}

// Files returns the files of a session's current generation, in the order of their paths.
func (m *Manager) Files(ctx context.Context, tenant, name string) ([]FileHash, error) {
	k, err := newKey(tenant, name)
	if err != nil {
		return nil, err
	}
	hashes, err := m.store.hashes(ctx, k)
	return hashes, m.explain(ctx, err)
}

// Delete removes a session and its files.
func (m *Manager) Delete(ctx context.Context, tenant, name string) error {
	k, err := newKey(tenant, name)
	if err != nil {
		return err
	}
	if err := m.store.delete(ctx, k); err != nil {
		return m.explain(ctx, err)
	}
	m.cache.drop(k)
	return m.explain(ctx, m.catchUp(ctx, k, version{}))
}

// Usage returns how many indexes are in memory, and their size.
func (m *Manager) Usage() (indexes int, bytes int64) { return m.cache.usage() }

// explain turns a driver's error into one that a caller can act on. The cause may name hosts, so it is only logged.
func (m *Manager) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case m.life.Err() != nil:
		return fault.ErrUnavailable
	}
	if known := classify(err); known != nil {
		m.config.Logger.Warn("the store failed", "error", err)
		return known
	}
	return err
}
