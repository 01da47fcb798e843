package completion

import (
	"slices"
	"strings"

	"completer/internal/ngram"
)

// openingTokens of a prefix are compared with the start of a stored file.
const openingTokens = 16

// locate returns the path under which the index holds the current file, or else path.
func locate(index *ngram.Index, path string, prefix []int32) string {
	if path == "" {
		stored, _ := index.Identify(prefix)
		return stored
	}
	stored, ok := index.Resolve(path)
	if !ok {
		return path
	}
	if absolute := strings.HasPrefix(path, "/") || strings.Contains(path, ":/"); absolute || stored == path {
		return stored
	}
	// "pkg/util.py" may be the stored "util.py" as seen from another folder, or a new file. Only the text can tell.
	file, _ := index.File(stored)
	n := min(len(prefix), len(file.Tokens), openingTokens)
	if found, _ := index.Identify(prefix); found == stored || slices.Equal(prefix[:n], file.Tokens[:n]) {
		return stored
	}
	return path
}
