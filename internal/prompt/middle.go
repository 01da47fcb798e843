package prompt

import "completer/internal/model"

const (
	// middleMarkers is how many markers a prompt that fills in the middle has.
	middleMarkers = 3
	// The suffix gets at most one part in suffixShare of the budget.
	suffixShare = 6
	// openTokens is how much of the prefix follows the middle marker at most. A change within it costs no prefill.
	openTokens = 64
)

// markers are the special tokens of a model that was trained to fill in the middle.
type markers struct {
	present                bool
	prefix, suffix, middle int32
	// file holds the token that comes before each file's path, if there is one.
	file []int32
}

func markersOf(vocabulary *model.Vocabulary) markers {
	const qwen, starCoder = "|", ""
	for _, bar := range []string{qwen, starCoder} {
		find := func(name string) (int32, bool) {
			id, ok := vocabulary.Special["<"+bar+name+bar+">"]
			return id, ok
		}
		prefix, hasPrefix := find("fim_prefix")
		suffix, hasSuffix := find("fim_suffix")
		middle, hasMiddle := find("fim_middle")
		if hasPrefix && hasSuffix && hasMiddle {
			m := markers{present: true, prefix: prefix, suffix: suffix, middle: middle}
			if file, ok := find("file_sep"); ok {
				m.file = []int32{file}
			}
			return m
		}
	}
	return markers{}
}

// quotedSuffix returns the part of the suffix that the prompt holds, or nil if the prompt runs from left to right.
func (b *Builder) quotedSuffix(suffix []int32, budget int) []int32 {
	room := budget/suffixShare - middleMarkers
	if !b.markers.present || len(suffix) == 0 || room <= 0 {
		return nil
	}
	if len(suffix) <= room {
		return suffix
	}
	if end := b.lexicon.LineStart(suffix, room); end > 0 {
		return suffix[:end]
	}
	return suffix[:room]
}

// fillMiddle moves the prefix, up to the cursor's line, into the head and before the suffix. The model reads the
// rest, and whatever is typed later, as the start of the middle. So typing appends to the prompt here too.
func (b *Builder) fillMiddle(frame *Frame, prefix, suffix []int32) {
	split := max(frame.Start, len(prefix)-openTokens, b.lexicon.LineStart(prefix, len(prefix)))
	frame.Head = append(append(frame.Head, b.markers.prefix), prefix[frame.Start:split]...)
	frame.Head = append(append(frame.Head, b.markers.suffix), suffix...)
	frame.Head = append(frame.Head, b.markers.middle)
	frame.Start, frame.FillsMiddle = split, true
}
