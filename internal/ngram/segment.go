package ngram

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/cespare/xxhash/v2"
)

// segment is an immutable set of files with two tables: of the model's own tokens, and of canonical ones.
type segment struct {
	// files is sorted by path.
	files          []stored
	raw, canonical table
	// blocks[b] is the file that holds the first canonical position of block b.
	blocks []int32
	// tiers[k] lists, rising, the slots of canonical.order whose lot begins with tierBits*(k+1) zeros. Each is a
	// uniform sample of the one before.
	tiers [][]int32
	bytes int64
	kept  keeper
}

const (
	blockBits = 7
	tierBits  = 3
)

// stored is a file in a segment. Its tokens are part of the raw table's text.
type stored struct {
	File
	// rawStart, start and end are positions in the raw and the canonical table.
	rawStart, start, end int32
	pathHash             uint64
}

// weight measures the work of indexing files.
func weight(files ...File) int {
	total := 0
	for _, file := range files {
		total += len(file.Tokens) + 1
	}
	return total
}

// newSegment copies files, whose paths differ, and sorts the slice.
func newSegment(v *Vocabulary, files []File, oneCore bool) *segment {
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	s := &segment{files: make([]stored, len(files))}
	var other sync.WaitGroup
	other.Go(func() { s.buildRaw(v, files) })
	if oneCore {
		other.Wait()
	}
	s.buildCanonical(v, files)
	other.Wait()
	s.bytes = s.raw.size() + s.canonical.size() + int64(4*cap(s.blocks))
	for _, tier := range s.tiers {
		s.bytes += int64(4 * cap(tier))
	}
	for _, file := range files {
		s.bytes += int64(unsafe.Sizeof(stored{})) + int64(len(file.Path))
	}
	return s
}

func (s *segment) buildRaw(v *Vocabulary, files []File) {
	size := weight(files...) + 1
	text, marks := append(make([]int32, 0, size), separator), make([]mark, size)
	for i, file := range files {
		at := len(text)
		text = append(append(text, file.Tokens...), separator)
		s.files[i].File, s.files[i].rawStart = File{file.Path, slices.Clip(text[at : len(text)-1])}, int32(at)
		for unit := Identifiers; unit < unitCount; unit++ {
			for start, end := range v.Spans(unit, file.Tokens) {
				markSpan(marks[at+start:at+end], unit)
			}
		}
	}
	s.raw = table{text: text, marks: marks, end: v.End()}
	s.raw.sort(v, MaxContext)
}

func (s *segment) buildCanonical(v *Vocabulary, files []File) {
	text := append(make([]int32, 0, weight(files...)+1), separator)
	for i, file := range files {
		f := &s.files[i]
		f.start, f.pathHash = int32(len(text)), xxhash.Sum64String(file.Path)
		text = append(v.AppendCanonical(text, file.Tokens), separator)
		f.end = int32(len(text) - 1)
		for len(s.blocks)<<blockBits < len(text) {
			s.blocks = append(s.blocks, int32(i))
		}
	}
	s.canonical = table{text: slices.Clone(text)} // without the room that dropped indentation left
	s.canonical.sort(v, MaxMatch)
	s.buildTiers()
}

func (s *segment) buildTiers() {
	heights := make([]uint8, len(s.canonical.text))
	var sizes [64/tierBits + 1]int
	for i := range s.files {
		f := &s.files[i]
		for at := f.start; at < f.end; at++ {
			heights[at] = uint8(bits.LeadingZeros64(f.lot(at)|1) / tierBits)
			sizes[heights[at]]++
		}
	}
	for k := len(sizes) - 1; k > 0; k-- {
		if sizes[k-1] += sizes[k]; sizes[k] > 0 {
			s.tiers = slices.Insert(s.tiers, 0, make([]int32, 0, sizes[k]))
		}
	}
	for slot, at := range s.canonical.order {
		for k := range heights[at] {
			s.tiers[k] = append(s.tiers[k], int32(slot))
		}
	}
}

// lot is a canonical position's place in the draw among equally good matches, lowest first. It looks random, but
// depends only on the path and the offset in the file, so every layout of the same files draws the same sample.
func (f *stored) lot(at int32) uint64 {
	x := (f.pathHash + uint64(at-f.start)) * 0x9e3779b97f4a7c15
	return (x ^ x>>32) * 0xd6e8feb86659fd93
}

// fileAt returns the number of the file that holds a canonical position, or whose separator it is.
func (s *segment) fileAt(at int32) int {
	i := int(s.blocks[at>>blockBits])
	for s.files[i].end < at {
		i++
	}
	return i
}

// search returns the number of the first file whose path is not below path, and whether it is that file.
func (s *segment) search(path string) (int, bool) {
	return slices.BinarySearchFunc(s.files, path, func(f stored, path string) int { return strings.Compare(f.Path, path) })
}

// rawOf and canonicalOf return tables, to be scanned, of one file.
func (s *segment) rawOf(f *stored) *table {
	lo, hi := f.rawStart-1, int(f.rawStart)+len(f.Tokens)+1
	return &table{text: s.raw.text[lo:hi], marks: s.raw.marks[lo:hi], end: s.raw.end}
}

func (s *segment) canonicalOf(f *stored) *table {
	return &table{text: s.canonical.text[f.start-1 : f.end+1]}
}
