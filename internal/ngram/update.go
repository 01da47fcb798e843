package ngram

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

const (
	// growth is how many times larger each segment is than the one before. More means fewer segments to query, and
	// more rebuilding.
	growth = 4
	// A segment is rebuilt once it has lost more than one part in waste, which bounds the memory held by dead files.
	waste = 10
)

// Update returns the generation with the paths in remove deleted, and then the files in put added or replaced in
// order. It copies their tokens. Averaged over many updates, it takes time in proportion to the tokens changed, times
// the number of segments.
func (x *Index) Update(put []File, remove []string) *Index {
	return x.update(put, remove, updater{allowance: unlimited})
}

const unlimited = math.MaxInt / 2

// patchTokens is the size of segment that Patch builds whatever the change. `completer bench sync` shows the
// effect. Tests lower it.
var patchTokens = 1 << 14

// Patch gives the same answers as Update, but every call takes time in proportion to the tokens changed, because it
// postpones merges and rebuilds that are larger than they.
func (x *Index) Patch(put []File, remove []string) *Index {
	return x.update(put, remove, updater{allowance: patchTokens})
}

// Postponed reports whether Patch has left work for Compact. Until then, queries visit more segments, and files that
// are gone hold more memory.
func (x *Index) Postponed() bool { return x.postponed }

// Compact returns the same files with nothing postponed. Nobody waits for it, so it takes only one core.
func (x *Index) Compact() *Index {
	return x.update(nil, nil, updater{allowance: unlimited, oneCore: true})
}

// updater makes one generation.
type updater struct {
	vocabulary *Vocabulary
	// allowance is the weight that a merge or a rebuild may have, beyond what the change that causes it pays for.
	allowance          int
	oneCore, postponed bool
}

// affords reports whether to build a segment of this weight now, for a change of that.
func (u *updater) affords(weight, change int) bool {
	if weight > u.allowance+change {
		u.postponed = true
		return false
	}
	return true
}

func (x *Index) update(put []File, remove []string, u updater) *Index {
	u.vocabulary = x.vocabulary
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
			parts = append(parts, part{segment: newSegment(u.vocabulary, b.loose, u.oneCore), live: b.weight})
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
