package tokenizer

// trie finds added tokens, such as CodeGen's runs of spaces. Its zero value is empty, and node 0 is the root.
type trie struct {
	// first marks the bytes that start a token, so that most text never reaches the maps.
	first [256]bool
	// edges maps a node and a byte to the next node, and ids maps a node to the token that ends there.
	edges map[pair]int32
	ids   map[int32]int32
}

func (t *trie) add(text string, id int32) {
	if t.edges == nil {
		t.edges, t.ids = map[pair]int32{}, map[int32]int32{}
	}
	t.first[text[0]] = true
	var node int32
	for _, b := range []byte(text) {
		edge := pairOf(node, int32(b))
		if t.edges[edge] == 0 {
			t.edges[edge] = int32(len(t.edges) + 1)
		}
		node = t.edges[edge]
	}
	t.ids[node] = id
}

// find returns the leftmost token in text, the longest if several start there. Without one, it returns none at the
// end of the text.
func (t *trie) find(text string) (start, end int, id int32) {
	for start := 0; t.edges != nil && start < len(text); start++ {
		if !t.first[text[start]] {
			continue
		}
		if length, id := t.longest(text[start:]); id != none {
			return start, start + length, id
		}
	}
	return len(text), len(text), none
}

func (t *trie) longest(text string) (length int, id int32) {
	id = none
	var node int32
	for i := range len(text) {
		if node = t.edges[pairOf(node, int32(text[i]))]; node == 0 {
			break
		}
		if found, ok := t.ids[node]; ok {
			length, id = i+1, found
		}
	}
	return length, id
}
