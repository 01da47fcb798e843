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
// An index holds about 19 bytes a token. Building it takes a little over linear time, since more contexts are frequent
// in more text. A query takes a binary search for each token of context in each segment, time in proportion to the
// distinct tokens in its answer, and a scan of the current file.
package ngram

import (
	"iter"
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

// New returns an empty index over a vocabulary, given as the bytes of each token.
func New(pieces []string) *Index { return &Index{vocabulary: newVocabulary(pieces)} }

// Empty returns an index of no files, over the same vocabulary.
func (x *Index) Empty() *Index { return &Index{vocabulary: x.vocabulary} }

// Vocabulary returns what the index knows about tokens.
func (x *Index) Vocabulary() *Vocabulary { return x.vocabulary }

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
