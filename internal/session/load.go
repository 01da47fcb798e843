package session

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"completer/internal/fault"
	"completer/internal/metrics"
	"completer/internal/ngram"
	"completer/internal/source"
)

// start begins to bring a session's index up to date, unless that is under way.
func (m *Manager) start(k key) <-chan singleflight.Result {
	return m.loads.DoChan(k.name+"\x00"+k.tenant, func() (loaded any, err error) {
		defer func() { // This goroutine is out of reach of the transports' recovery.
			if cause := recover(); cause != nil {
				err = fmt.Errorf("building an index: %v\n%s", cause, debug.Stack())
			}
		}()
		return m.load(m.life, k)
	})
}

func (m *Manager) await(ctx context.Context, k key) (*generation, error) {
	select {
	case result := <-m.start(k):
		loaded, _ := result.Val.(*generation)
		return loaded, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// catchUp returns once memory reflects a write that has just been committed, and the version that it left, if any. The
// load that it joins may have read the store before the write; the next one cannot have.
func (m *Manager) catchUp(ctx context.Context, k key, written version) error {
	loaded, err := m.await(ctx, k)
	if err != nil || !loaded.follows(written) {
		_, err = m.await(ctx, k)
	}
	if errors.Is(err, fault.ErrNoSession) {
		return nil
	}
	return err
}

// load makes the cache agree with the store about one session. Loads of one session never overlap.
func (m *Manager) load(ctx context.Context, k key) (*generation, error) {
	held, compacted := m.cache.peek(k), m.compacted.Load()
	if held != nil && compacted != nil && compacted.id == held.id {
		held = compacted
	}
	if held == nil {
		found, err := findSession(ctx, m.store.reads, k)
		if err != nil {
			return nil, err
		}
		if found.Bytes > largeBuildBytes {
			m.builds <- struct{}{}
			defer func() { <-m.builds }()
		}
	}
	loaded, err := m.advance(ctx, k, held)
	if errors.Is(err, fault.ErrNoSession) {
		m.cache.drop(k)
	}
	if err != nil {
		return nil, err
	}
	m.cache.put(loaded)
	if compacted != nil && compacted.key == k {
		m.compacted.CompareAndSwap(compacted, nil)
	}
	return loaded, nil
}

// advance returns a session's current generation, built on an earlier one, which may be nil.
func (m *Manager) advance(ctx context.Context, k key, from *generation) (*generation, error) {
	start := time.Now()
	var d delta
	err := m.store.read(ctx, k, func(now snapshot) (err error) {
		if from == nil || !now.version().follows(from.version) {
			from = &generation{index: m.config.Empty}
		}
		d, err = m.readDelta(ctx, from, now)
		return err
	})
	if err != nil || d.to.Generation == from.number {
		return from, err
	}
	m.config.Stages.Observe(metrics.NgramInputs, time.Since(start))
	return m.build(k, from.index, d), nil
}

// A delta takes an index to a later generation.
type delta struct {
	to     record
	put    []ngram.File
	remove []string
}

// readDelta needs no record of deletions: files were deleted exactly if the index would otherwise have too many.
func (m *Manager) readDelta(ctx context.Context, held *generation, now snapshot) (d delta, err error) {
	d.to = now.record
	if held.number == now.Generation {
		return d, nil
	}
	if d.put, err = m.tokenize(ctx, now, held.number); err != nil {
		return d, err
	}
	files := int64(held.index.Len())
	for _, file := range d.put {
		if _, replaced := held.index.File(file.Path); !replaced {
			files++
		}
	}
	if files == now.Files {
		return d, nil
	}
	stored, err := now.paths(ctx)
	for file := range held.index.Files() {
		if !stored[file.Path] {
			d.remove = append(d.remove, file.Path)
		}
	}
	return d, err
}

// tokenize encodes the files changed after a generation, on all cores while they are read.
func (m *Manager) tokenize(ctx context.Context, now snapshot, since int64) ([]ngram.File, error) {
	cores := runtime.GOMAXPROCS(0)
	unread := make(chan source.File, 4*cores)
	encoded := make([][]ngram.File, cores)
	var workers sync.WaitGroup
	for i := range cores {
		workers.Go(func() {
			var tokens []int32
			for file := range unread {
				tokens = m.config.Tokenizer.Encode(tokens[:0], source.Lines(file.Content))
				encoded[i] = append(encoded[i], ngram.File{Path: file.Path, Tokens: slices.Clone(tokens)})
			}
		})
	}
	err := now.filesAfter(ctx, since, func(path string, content []byte) {
		unread <- source.File{Path: path, Content: content}
	})
	close(unread)
	workers.Wait()
	return slices.Concat(encoded...), err
}

const (
	// tokenBytes is about what a token takes in an index; `completer bench sync` shows the memory held.
	tokenBytes = 19
	// hugeBytes is the size of index from which room is made before it is built, and not only after.
	hugeBytes = 64 << 20
)

func (m *Manager) build(k key, from *ngram.Index, d delta) *generation {
	var expected int64
	for _, file := range d.put {
		expected += tokenBytes * int64(len(file.Tokens))
	}
	if expected > hugeBytes && m.cache.makeRoom(k, expected) {
		runtime.GC() // Otherwise the heap grows as if the evicted were still in use.
	}
	start := time.Now()
	index := from.Patch(d.put, d.remove)
	m.config.Stages.Observe(metrics.NgramBuild, time.Since(start))
	return &generation{key: k, version: d.to.version(), index: index}
}
