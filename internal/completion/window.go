package completion

import (
	"slices"

	"completer/internal/prompt"
	"completer/internal/strategy"
)

// If the prompt were always the last tokens before the cursor, each keystroke would shift it and void the KV cache.
// So a typist gets a frame that is smaller than the budget, and keeps it while the prompt grows into the slack.

const (
	// editTokens before the cursor may change without voiding a window.
	editTokens = 48
	// edgeTokens at the start of a prefix are not compared, since a plugin may have cut the file there.
	edgeTokens = 4
	// anchorTokens must agree to recognise a window in a prefix that starts elsewhere.
	anchorTokens = 16
)

// slack returns the room to grow, about twenty lines of a 1,024-token budget. It leaves three quarters in use.
func slack(budget int) int { return budget * 7 / 32 }

// window is a frame with the cursor that it was built for. It is immutable.
type window struct {
	frame          prompt.Frame
	prefix, suffix []int32
	// sources has a fingerprint of each quoted file. The tokens themselves would keep their whole generation in memory.
	sources map[string]uint64
	// number tells a typist's windows apart, so that each keeps to a slot of its own.
	number int
}

func (s *Service) newWindow(style prompt.Style, cursor strategy.Cursor, budget, number int) *window {
	frame := s.prompts.Build(style, cursor, budget-slack(budget))
	sources := map[string]uint64{}
	for _, file := range frame.Sources {
		sources[file.Path] = fingerprint(file.Tokens)
	}
	frame.Sources = nil
	return &window{frame: frame, prefix: cursor.Prefix, suffix: cursor.Suffix, sources: sources, number: number}
}

// settled returns the part of the window's prefix that must stay as it is.
func (w *window) settled() []int32 {
	return w.prefix[:max(w.frame.Start, len(w.prefix)-min(editTokens, len(w.prefix)/4))]
}

// behind reports whether the cursor is the window's own, moved on a little.
func (w *window) behind(cursor strategy.Cursor, budget int) bool {
	_, ok := align(w.settled(), cursor.Prefix, len(cursor.Prefix)-len(w.prefix)-2*slack(budget))
	return ok
}

// fit returns the window's frame for another cursor, and how many tokens were typed since it was built. It fails if
// the cursor has left the window, or the frame quotes text that has changed.
func (w *window) fit(cursor strategy.Cursor, budget int) (frame prompt.Frame, typed int, ok bool) {
	if w == nil || w.frame.FillsMiddle && !slices.Equal(w.suffix, cursor.Suffix) {
		return frame, 0, false
	}
	// Snippets that were chosen for the first words of a file say little about the rest.
	room := min(slack(budget), len(w.prefix)+anchorTokens, budget-len(w.frame.Head)-len(w.prefix)+w.frame.Start)
	shift, ok := align(w.settled(), cursor.Prefix, len(cursor.Prefix)-len(w.prefix)-room)
	if !ok || w.frame.Start+shift < 0 || w.stale(cursor) {
		return frame, 0, false
	}
	frame = w.frame
	frame.Start += shift
	return frame, len(cursor.Prefix) - len(w.prefix) - shift, true
}

// stale reports whether a quoted file has changed or gone, or has turned out to be the stored copy of the current one.
func (w *window) stale(cursor strategy.Cursor) bool {
	for path, quoted := range w.sources {
		if file, ok := cursor.Index.File(path); !ok || path == cursor.Path || fingerprint(file.Tokens) != quoted {
			return true
		}
	}
	return false
}

// fingerprint is FNV-1a, a token at a time.
func fingerprint(tokens []int32) uint64 {
	hash := uint64(14695981039346656037)
	for _, token := range tokens {
		hash = (hash ^ uint64(token)) * 1099511628211
	}
	return hash
}

// align returns how far old has moved in now, and at least least. Plugins that send a fixed number of lines drop the
// first as the cursor moves down.
func align(old, now []int32, least int) (shift int, ok bool) {
	if least <= 0 && len(old) <= len(now) && slices.Equal(old, now[:len(old)]) {
		return 0, true
	}
	for shift := least; len(old)+shift <= len(now); shift++ {
		n := min(len(old), len(old)+shift) - edgeTokens
		if n < anchorTokens {
			continue
		}
		a, b := old[len(old)-n:], now[len(old)+shift-n:len(old)+shift]
		if slices.Equal(a[n-anchorTokens:], b[n-anchorTokens:]) {
			return shift, slices.Equal(a, b)
		}
	}
	return 0, false
}
