package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"strings"

	"completer/internal/source"
)

// minTokenBytes keeps out passwords that could be guessed, and most lines whose two columns are swapped.
const minTokenBytes = 16

// tokenTable holds digests rather than tokens, so that every comparison has the same length.
type tokenTable []tokenEntry

type tokenEntry struct {
	digest [sha256.Size]byte
	tenant string
}

// tenant returns the tenant that token names, or "". It compares with every entry, in constant time.
func (t tokenTable) tenant(token string) string {
	digest := sha256.Sum256([]byte(token))
	tenant := ""
	for i := range t {
		if subtle.ConstantTimeCompare(digest[:], t[i].digest[:]) == 1 {
			tenant = t[i].tenant
		}
	}
	return tenant
}

// readTokens returns the file's good lines even if it also returns an error.
func readTokens(path string) (tokenTable, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--tokens-file: %w", err)
	}
	table, err := parseTokens(source.Text(content))
	if err != nil {
		err = fmt.Errorf("--tokens-file %s: %w", path, err)
	}
	return table, err
}

// parseTokens never quotes a line in an error, because either column may be a secret.
func parseTokens(text string) (tokenTable, error) {
	var table tokenTable
	var faults []error
	firstLine := map[string]int{}
	for i, line := range strings.Split(text, "\n") {
		switch fields := strings.Fields(line); {
		case len(fields) == 0 || strings.HasPrefix(fields[0], "#"):
		case len(fields) == 1 || len(fields) > 2 && !strings.HasPrefix(fields[2], "#"):
			faults = append(faults, fmt.Errorf("line %d: want a tenant, a space and a token", i+1))
		case len(fields[1]) < minTokenBytes:
			faults = append(faults, fmt.Errorf("line %d: the token has %d bytes and needs %d; try `openssl rand -hex 24`",
				i+1, len(fields[1]), minTokenBytes))
		case firstLine[fields[1]] != 0:
			faults = append(faults, fmt.Errorf("line %d: the token is also on line %d", i+1, firstLine[fields[1]]))
		default:
			firstLine[fields[1]] = i + 1
			table = append(table, tokenEntry{sha256.Sum256([]byte(fields[1])), fields[0]})
		}
	}
	return table, errors.Join(faults...)
}
