// Package ngram indexes a project's tokens, and says what follows a context and where.
//
// An Index is one immutable generation, safe for concurrent use. It is a few segments of falling size. Update builds
// a segment of the new files and shares the others; a file that is gone stays in its segment, and a small ghost
// segment takes it out of the counts, until enough have gone to rebuild. Every answer depends only on the set of
// files, never on the updates that led to it.
//
// A View is one request's picture of the project, for one goroutine: the stored copy of the current file is masked
// and the prefix is added. Its Match works on canonical tokens, where indentation does not break a match. Its Counter
// gives exact counts of the model's own tokens, over whole files, identifiers or invocations.
//
// Building takes time and memory in proportion to the tokens, about 19 bytes each. A query takes a binary search for
// each token of context in each segment, time in proportion to the distinct tokens in its answer, and a scan of the
// current file.
package ngram

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"sync/atomic"
)

// File is a project's file. Its tokens are ids of the index's vocabulary.
type File struct {
	Path   string
	Tokens []int32
}

// Index is one immutable generation of a project.
type Index struct {
	vocabulary *Vocabulary
	// parts rise in weight.
	parts []part
	// kept and near hold what was worked out on demand, for the few strategies that need it.
	kept keeper
	near atomic.Pointer[neighbourhood]
	// postponed is set if Patch left a merge or a rebuild undone.
	postponed bool
}

// part is a segment as one generation sees it.
type part struct {
	*segment
	// dead flags the files that are gone. It is nil if none is.
	dead []bool
	// ghosts index the dead files again.
	ghosts []part
	// live and lost are the weights of the files that are left, and gone.
	live, lost int
}

const (
	// growth is how many times larger each segment is than the one before. More means fewer segments to query, and
	// more rebuilding.
	growth = 4
	// A segment is rebuilt once it has lost more than one part in waste, which bounds the memory held by dead files.
	waste = 10
)

// New returns an empty index over a vocabulary, given as the bytes of each token.
func New(pieces []string) *Index { return &Index{vocabulary: newVocabulary(pieces)} }

// Vocabulary returns what the index knows about tokens.
func (x *Index) Vocabulary() *Vocabulary { return x.vocabulary }

// Update returns the generation with the paths in remove deleted, and then the files in put added or replaced in
// order. It copies their tokens. Averaged over many updates, it takes time in proportion to the tokens changed, times
// the number of segments.
func (x *Index) Update(put []File, remove []string) *Index {
	return x.update(put, remove, math.MaxInt/2)
}

// patchTokens is the size of segment that Patch builds whatever the change. It takes a few milliseconds, as
// `completer bench sync` shows. Tests lower it.
var patchTokens = 1 << 16

// Patch gives the same answers as Update, but every call takes time in proportion to the tokens changed, because it
// postpones merges and rebuilds that are much larger than they.
func (x *Index) Patch(put []File, remove []string) *Index { return x.update(put, remove, patchTokens) }

// Postponed reports whether Patch has left work that Update(nil, nil) would do. Until then, queries visit more
// segments, and files that are gone hold more memory.
func (x *Index) Postponed() bool { return x.postponed }

// updater makes one generation.
type updater struct {
	vocabulary *Vocabulary
	// allowance is the weight that a merge or a rebuild may have, beyond what the change that causes it pays for.
	allowance int
	postponed bool
}

// affords reports whether to build a segment of this weight now, for a change of that.
func (u *updater) affords(weight, change int) bool {
	if weight > u.allowance+(1+growth)*change {
		u.postponed = true
		return false
	}
	return true
}

func (x *Index) update(put []File, remove []string, allowance int) *Index {
	u := updater{vocabulary: x.vocabulary, allowance: allowance}
	added := make(map[string]File, len(put))
	for _, file := range put {
		added[file.Path] = file
	}
	gone := slices.AppendSeq(slices.Clone(remove), maps.Keys(added))
	batches := []batch{newBatch(slices.Collect(maps.Values(added)))}
	for _, p := range x.parts {
		batches = append(batches, u.without(p, gone))
	}
	parts := u.settle(batches, batches[0].weight)
	return &Index{vocabulary: x.vocabulary, parts: parts, postponed: u.postponed}
}

// batch is a set of files on its way into a generation: either a part that can stay as it is, or loose files.
type batch struct {
	part   part
	loose  []File
	weight int
}

func newBatch(files []File) batch { return batch{loose: files, weight: weight(files...)} }

func (b batch) files() []File {
	if b.part.segment == nil {
		return b.loose
	}
	var files []File
	for i := range b.part.files {
		if b.part.isLive(i) {
			files = append(files, b.part.files[i].File)
		}
	}
	return files
}

// settle merges batches of similar weight, and builds a segment for each that needs one.
func (u *updater) settle(batches []batch, change int) (parts []part) {
	batches = slices.DeleteFunc(batches, func(b batch) bool { return b.weight == 0 })
	slices.SortFunc(batches, func(a, b batch) int { return cmp.Compare(a.weight, b.weight) })
	for i, b := range batches {
		switch {
		case i+1 < len(batches) && batches[i+1].weight <= growth*b.weight && u.affords(b.weight+batches[i+1].weight, change):
			batches[i+1] = newBatch(append(b.files(), batches[i+1].files()...))
		case b.part.segment == nil:
			parts = append(parts, part{segment: newSegment(u.vocabulary, b.loose), live: b.weight})
		default:
			parts = append(parts, b.part)
		}
	}
	return parts
}

// without returns what is left of a part when paths are gone.
func (u *updater) without(p part, paths []string) batch {
	var died []File
	for _, path := range paths {
		if i, ok := p.search(path); ok && p.isLive(i) {
			if died == nil {
				p.dead = append(make([]bool, 0, len(p.files)), p.dead...)[:len(p.files)]
			}
			p.dead[i], died = true, append(died, p.files[i].File)
		}
	}
	change := weight(died...)
	p.live, p.lost = p.live-change, p.lost+change
	if p.lost*waste > p.live+p.lost && u.affords(p.live, change) {
		return newBatch(batch{part: p}.files())
	}
	ghosts := []batch{newBatch(died)}
	for _, ghost := range p.ghosts {
		ghosts = append(ghosts, batch{part: ghost, weight: ghost.live})
	}
	p.ghosts = u.settle(ghosts, change)
	return batch{part: p, weight: p.live}
}

func (p *part) isLive(file int) bool { return p.dead == nil || !p.dead[file] }

// find returns a live file and its segment, or nils.
func (x *Index) find(path string) (*segment, *stored) {
	for _, p := range x.parts {
		if i, ok := p.search(path); ok && p.isLive(i) {
			return p.segment, &p.files[i]
		}
	}
	return nil, nil
}

// File returns the file with exactly this path. The caller must not change its tokens.
func (x *Index) File(path string) (File, bool) {
	if _, f := x.find(path); f != nil {
		return f.File, true
	}
	return File{}, false
}

// Files yields the files in order of their paths. The caller must not change their tokens.
func (x *Index) Files() iter.Seq[File] {
	return func(yield func(File) bool) {
		next := make([]int, len(x.parts))
		for {
			first := -1
			for i := range x.parts {
				p := &x.parts[i]
				for next[i] < len(p.files) && !p.isLive(next[i]) {
					next[i]++
				}
				if next[i] < len(p.files) && (first < 0 || p.files[next[i]].Path < x.parts[first].files[next[first]].Path) {
					first = i
				}
			}
			if first < 0 || !yield(x.parts[first].files[next[first]].File) {
				return
			}
			next[first]++
		}
	}
}

// Len returns the number of files.
func (x *Index) Len() int {
	files := 0
	for _, p := range x.parts {
		files += len(p.files)
		for _, ghost := range p.ghosts {
			files -= len(ghost.files)
		}
	}
	return files
}

// Size returns the bytes that the generation holds, without the vocabulary. It grows when Near or
// Counter.Continuations keeps a result.
func (x *Index) Size() int64 {
	size := x.kept.bytes.Load()
	if near := x.near.Load(); near != nil {
		size += near.index.Size()
	}
	for _, p := range x.parts {
		size += p.bytes + p.kept.bytes.Load() + int64(len(p.dead))
		for _, ghost := range p.ghosts {
			size += ghost.bytes
		}
	}
	return size
}

// trails returns a trail for one table of each part, in order, and then of each ghost.
func (x *Index) trails(tableOf func(*segment) *table) trails {
	var ts trails
	for _, p := range x.parts {
		ts = append(ts, trail{table: tableOf(p.segment), sign: 1})
	}
	for _, p := range x.parts {
		for _, ghost := range p.ghosts {
			ts = append(ts, trail{table: tableOf(ghost.segment), sign: -1})
		}
	}
	return ts
}
