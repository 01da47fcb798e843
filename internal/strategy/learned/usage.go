package learned

import "math"

// usage says how often and how lately something occurs near the cursor. Its counts stop at 255.
type usage struct {
	key uint32
	// last is its latest cell in the prefix, or 0.
	last                    int32
	prefix, project, suffix uint8
}

// The things whose usage is kept. Each is added to the thing's hash, to make its key.
const (
	aSymbol uint32 = iota*0x3b9aca07 + 1
	aNameStart
	aName
	aLine
)

// usages is a hash table of fixed size. It forgets what finds no room, which takes text with hardly a repeated word.
type usages struct {
	slots [1 << usageBits]usage
	spare usage
}

const usageBits = 13

// find returns a key's slot, or the empty one where it belongs.
func (u *usages) find(key uint32) *usage {
	const probes = 16
	first := key * 0x9e3779b1 >> (32 - usageBits)
	for i := range uint32(probes) {
		if slot := &u.slots[(first+i)%(1<<usageBits)]; slot.key == key || slot.key == 0 {
			return slot
		}
	}
	u.spare = usage{}
	return &u.spare
}

func (u *usages) of(thing, hash uint32) usage { return *u.find(thing + hash) }

func (u *usages) note(thing, hash uint32, from source, at int32) {
	slot := u.find(thing + hash)
	slot.key = thing + hash
	count := &slot.project
	switch from {
	case fromPrefix:
		count, slot.last = &slot.prefix, at
	case fromSuffix:
		count = &slot.suffix
	case fromProject, fromIndex:
	}
	*count = min(*count, math.MaxUint8-1) + 1
}

// fill replaces the table's contents with the usage in a text.
func (u *usages) fill(t *text) {
	clear(u.slots[:])
	for _, l := range t.lines {
		from := t.passages[l.passage].source
		u.note(aLine, l.hash, from, l.start)
		for at := l.start; at < l.end; at++ {
			if from == fromPrefix {
				u.note(aSymbol, uint32(t.keys[at].symbol), from, at)
			}
			if name := t.keys[at].name; name != 0 {
				u.note(aNameStart, name, from, at)
				if t.endsName(at) {
					u.note(aName, name, from, at)
				}
			}
		}
	}
}
