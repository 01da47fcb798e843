package learned

import (
	"math"

	"completer/internal/similar"
)

// describePlaces fills in the features of each place. All lie between about -2 and 2.
func (r *Reader) describePlaces() {
	var nearest, farthest float32
	for _, place := range r.places {
		l := &r.lines[r.cells[place+1].line]
		nearest, farthest = max(nearest, l.near), max(farthest, l.far)
	}
	ours := r.lineUpTo(r.here)
	r.step.Places = r.step.Places[:0]
	for _, place := range r.places {
		l := &r.lines[r.cells[place+1].line]
		row := r.appendAlignment(append(r.step.Places, 2*l.near, 2*l.far, 2*(l.near-nearest), 2*(l.far-farthest)), place)
		row = r.appendLine(row, place, ours)
		row = r.appendOrigin(row, place)
		r.step.Places = r.appendOutlook(row, place)
	}
}

// appendAlignment compares the words before a place with those before the cursor, one by one. They are alike if they
// are equal or both names, so a match survives a renaming.
func (r *Reader) appendAlignment(row []float32, place int32) []float32 {
	var equal [8]float32
	var run, runRarity, alikeRun, aligned, alignedRarity, lineEqual, lineAlike float32
	exact, alike, weight := true, true, float32(0.25)
	for i, at := 0, place; i < len(r.recent) && at >= 0; i, at = i+1, r.cells[at].previous {
		ours, theirs := &r.recent[i], &r.cells[at]
		same := ours.word == theirs.word
		exact, alike = exact && same, alike && (same || ours.is(similar.Name) && theirs.is(similar.Name))
		if same {
			aligned, alignedRarity = aligned+weight, alignedRarity+2*weight*ours.rarity
			if i < len(equal) {
				equal[i] = 1
			}
		}
		run, runRarity, alikeRun = run+flag(exact), runRarity+flag(exact)*ours.rarity, alikeRun+flag(alike)
		if ours.is(similar.Break) {
			lineEqual, lineAlike = max(lineEqual, flag(exact)), max(lineAlike, flag(alike))
		}
		weight *= 0.9
	}
	return append(append(row, equal[:]...), logOf(run), logOf(2*runRarity), logOf(alikeRun), aligned, alignedRarity, lineEqual, lineAlike,
		flag(r.keys[place].symbol == r.keys[r.here].symbol), flag(r.cells[place].token == r.cells[r.here].token))
}

// bag is a set of symbols that may hold a few by mistake.
type bag [8]uint64

func (b *bag) add(symbol int32)      { b[symbol>>6&7] |= 1 << (symbol & 63) }
func (b *bag) has(symbol int32) bool { return b[symbol>>6&7]>>(symbol&63)&1 != 0 }

// linePart is the end of a line's cells up to a place.
type linePart struct {
	number, from, to int32
	symbols          bag
}

func (r *Reader) lineUpTo(at int32) linePart {
	const longest = 32
	part := linePart{number: r.cells[at].line, to: at + 1}
	if r.cells[at].is(similar.Break) && r.cells[at].previous >= 0 {
		part.number++
	}
	part.from = max(r.lines[part.number].start, part.to-longest)
	for _, k := range r.keys[part.from:part.to] {
		part.symbols.add(k.symbol)
	}
	return part
}

// shared returns the share of a part's rarity that lies in symbols of the other.
func (r *Reader) shared(part, other *linePart) float32 {
	var found, all float32
	for at := part.from; at < part.to; at++ {
		rarity := r.cells[at].rarity
		found, all = found+rarity*flag(other.symbols.has(r.keys[at].symbol)), all+rarity
	}
	return found / (all + 0.1)
}

// appendLine compares a place's line, and the lines around it, with the cursor's.
func (r *Reader) appendLine(row []float32, place int32, ours linePart) []float32 {
	theirs := r.lineUpTo(place)
	above, ourAbove := r.neighbour(theirs.number, -1), r.neighbour(ours.number, -1)
	below := r.neighbour(theirs.number, 1)
	return append(row, r.shared(&ours, &theirs), r.shared(&theirs, &ours), flag(ours.from == ours.to),
		agree(r.firstWord(r.lines[theirs.number]), r.firstWord(r.lines[ours.number])),
		agree(r.firstWord(above), r.firstWord(ourAbove)), agree(above.hash, ourAbove.hash),
		agree(r.neighbour(theirs.number, -2).hash, r.neighbour(ours.number, -2).hash),
		flag(r.cells[place].depth == r.cells[r.here].depth && r.cells[place].quoted == r.cells[r.here].quoted),
		(agree(below.hash, r.below.hash)+agree(r.firstWord(below), r.firstWord(r.below)))/2,
		agree(r.lines[theirs.number].hash, r.below.hash))
}

// appendOrigin says where a place is.
func (r *Reader) appendOrigin(row []float32, place int32) []float32 {
	p, nearness := r.passageOf(place), float32(0)
	switch p.source {
	case fromPrefix:
		nearness = recency(r.here - place)
	case fromSuffix:
		nearness = recency(max(0, place-r.below.start))
	case fromProject, fromIndex:
	}
	return append(row, flag(p.source == fromPrefix), flag(p.source == fromSuffix), flag(p.source == fromIndex), nearness,
		flag(p.source == fromPrefix && r.cells[place].line+1 == r.cells[r.here].line), p.closeness, p.namesake)
}

// appendOutlook describes the rest of a place's line: whether it uses names that the current file knows, and whether
// the file has that very line already. A suggestion is right only as a whole, so this counts from its first token on.
func (r *Reader) appendOutlook(row []float32, place int32) []float32 {
	const longest = 24
	next, l := &r.cells[place+1], &r.lines[r.cells[place+1].line]
	var unknown, known, firstName float32
	names := float32(0.1)
	for at := place + 1; at < min(l.end, place+longest); at++ {
		if !r.endsName(at) {
			continue
		}
		use, rarity := r.usages.of(aName, r.keys[at].name), r.cells[at].rarity
		if r.cells[at].previous <= place {
			firstName = r.recencyOf(use)
		}
		unknown += rarity * flag(use.prefix == 0 && use.suffix == 0)
		known, names = known+rarity*r.recencyOf(use), names+rarity
	}
	twins := r.usages.of(aLine, l.hash)
	symbol := r.keys[place+1].symbol
	return append(row, next.rarity, flag(next.is(similar.Break)), firstName,
		r.lately(place, symbol), r.recencyOf(r.usages.of(aSymbol, uint32(symbol))), logOf(float32(l.end-place-2)),
		logOf(2*unknown), known/names, r.recencyOf(twins), logOf(float32(twins.prefix)+float32(twins.project)))
}

// lately says how recently a symbol occurs in the few lines up to a cell, or is 0.
func (r *Reader) lately(at, symbol int32) float32 {
	const reach = 32
	for i := at; i > at-reach && r.keys[i].symbol >= 0; i-- {
		if r.keys[i].symbol == symbol {
			return recency(at - i)
		}
	}
	return 0
}

func (r *Reader) recencyOf(u usage) float32 {
	if u.last == 0 {
		return 0
	}
	return recency(r.here - u.last)
}

// recency falls from 2 at no distance to about 0.3 at the start of the prefix's window.
func recency(tokens int32) float32 { return 2 - 0.4*logOf(float32(tokens)) }

// logOf is about half the natural logarithm of 1+x, for x of at least 0. Read as an integer, a float is close enough
// to its own logarithm, at a tenth of the cost.
func logOf(x float32) float32 {
	return float32(int32(math.Float32bits(1+x))-127<<23) * (math.Ln2 / 2 / (1 << 23))
}

func flag(holds bool) float32 {
	var n uint8
	if holds {
		n = 1
	}
	return float32(n)
}

// agree is 1 for equal hashes of something.
func agree(a, b uint32) float32 { return flag(a == b && a != 0) }
