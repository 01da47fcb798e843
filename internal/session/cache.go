package session

import (
	"container/list"
	"maps"
	"slices"
	"sync"

	"completer/internal/ngram"
)

// A generation is a session's index as one upload left it. Its index is never replaced.
type generation struct {
	key key
	version
	index *ngram.Index
	// charged is the memory that the cache counts for it, under the cache's lock.
	charged int64
}

// generationBytes is about what holding a session costs beside its index.
const generationBytes = 512

// cache holds the latest generation of the most recently used sessions. The very latest stays even if it alone is
// over the budget, or its every completion would rebuild it.
type cache struct {
	budget int64

	mu    sync.Mutex
	bytes int64
	// recent holds each *generation, the most recently used first.
	recent list.List
	byKey  map[key]*list.Element
	// used holds the ids of the sessions used since takeUsed.
	used map[int64]bool
}

func newCache(budget int64) *cache {
	return &cache{budget: budget, byKey: map[key]*list.Element{}, used: map[int64]bool{}}
}

// use returns a session's generation, or nil, and notes that a caller wanted it.
func (c *cache) use(k key) *generation {
	c.mu.Lock()
	defer c.mu.Unlock()
	element := c.byKey[k]
	if element == nil {
		return nil
	}
	c.recent.MoveToFront(element)
	held := element.Value.(*generation)
	c.used[held.id] = true
	return held
}

// peek is like use, but does not count as one.
func (c *cache) peek(k key) *generation {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.byKey[k]; element != nil {
		return element.Value.(*generation)
	}
	return nil
}

// put keeps a session's place, so that uploads to other replicas do not hold an unused index here.
func (c *cache) put(g *generation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.byKey[g.key]; element != nil {
		c.bytes -= element.Value.(*generation).charged
		element.Value = g
	} else {
		c.byKey[g.key] = c.recent.PushFront(g)
	}
	g.charged = generationBytes + g.index.Size()
	c.bytes += g.charged
	c.evict()
}

// remeasure applies the budget again, since an index grows by the tables that queries derive from it.
func (c *cache) remeasure() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.bytes = 0
	for _, element := range c.byKey {
		held := element.Value.(*generation)
		held.charged = generationBytes + held.index.Size()
		c.bytes += held.charged
	}
	c.evict()
}

func (c *cache) evict() {
	for c.bytes > c.budget && c.recent.Len() > 1 {
		c.remove(c.recent.Back().Value.(*generation).key)
	}
}

// makeRoom evicts other sessions until so many more bytes fit, and reports whether it evicted any.
func (c *cache) makeRoom(k key, bytes int64) (evicted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for element := c.recent.Back(); element != nil && c.bytes+bytes > c.budget; {
		held := element.Value.(*generation)
		if element = element.Prev(); held.key != k {
			c.remove(held.key)
			evicted = true
		}
	}
	return evicted
}

func (c *cache) drop(k key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(k)
}

func (c *cache) remove(k key) {
	if element := c.byKey[k]; element != nil {
		c.bytes -= c.recent.Remove(element).(*generation).charged
		delete(c.byKey, k)
	}
}

// postponed returns any generation whose index has postponed work, or nil.
func (c *cache) postponed() *generation {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, element := range c.byKey {
		if held := element.Value.(*generation); held.index.Postponed() {
			return held
		}
	}
	return nil
}

// versions says what is held, without keeping its indexes alive.
func (c *cache) versions() map[key]version {
	c.mu.Lock()
	defer c.mu.Unlock()
	versions := make(map[key]version, len(c.byKey))
	for k, element := range c.byKey {
		versions[k] = element.Value.(*generation).version
	}
	return versions
}

func (c *cache) takeUsed() []int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := slices.Sorted(maps.Keys(c.used))
	clear(c.used)
	return ids
}

// restoreUsed undoes takeUsed.
func (c *cache) restoreUsed(ids []int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		c.used[id] = true
	}
}

func (c *cache) usage() (indexes int, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.byKey), c.bytes
}
