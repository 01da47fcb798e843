package scheduler

import "slices"

// maxRows bounds the rows of logits that a slot remembers. It covers a whole suggestion for a line.
const maxRows = 72

// slot mirrors one of the engine's sequences.
type slot struct {
	sequence int
	owner    Owner
	lease    *Lease
	used     uint64
	// running is set while the last tokens are still on their way into the KV cache.
	running bool
	// The memo's tokens are in the KV cache. The first prompt of them were the last lease's prompt.
	memo
	prompt int
	// aside is a memo that outlasts changes to the KV cache, and spare holds the rows that are free for reuse.
	aside memo
	spare [][]float32
}

// memo holds the logits after each of the last len(rows) tokens.
type memo struct {
	tokens []int32
	rows   [][]float32
}

func (s *slot) assign(lease *Lease) {
	if s.owner.Tenant != lease.owner.Tenant {
		s.truncate(0)
		s.setAside()
	}
	s.owner, s.lease, s.prompt = lease.owner, lease, len(lease.prompt)
	lease.slots = append(lease.slots, s)
}

// shared returns how many leading tokens the slot can give to a tenant.
func (s *slot) shared(tenant string, tokens []int32) int {
	if s.owner.Tenant != tenant {
		return 0
	}
	n := min(len(s.tokens), len(tokens))
	for i, token := range s.tokens[:n] {
		if token != tokens[i] {
			return i
		}
	}
	return n
}

// row returns the remembered logits after tokens, or nil.
func (m *memo) row(tokens []int32) []float32 {
	later := len(m.tokens) - len(tokens)
	if later < 0 || later >= len(m.rows) || !slices.Equal(m.tokens[:len(tokens)], tokens) {
		return nil
	}
	return m.rows[len(m.rows)-1-later]
}

// setAside moves the rows aside, in place of those that were there.
func (s *slot) setAside() {
	s.spare = append(s.spare, s.aside.rows...)
	s.aside, s.rows = memo{tokens: slices.Clone(s.tokens), rows: s.rows}, nil
}

// truncate keeps the first n tokens.
func (s *slot) truncate(n int) {
	keep := max(0, len(s.rows)-(len(s.tokens)-n))
	s.spare = append(s.spare, s.rows[keep:]...)
	s.tokens, s.rows = s.tokens[:n], s.rows[:keep]
}

// forget drops all but the last n rows.
func (s *slot) forget(n int) {
	drop := max(0, len(s.rows)-n)
	s.spare = append(s.spare, s.rows[:drop]...)
	s.rows = slices.Delete(s.rows, 0, drop)
}

// extend appends tokens, and returns the rows to fill for the last wanted of them.
func (s *slot) extend(tokens []int32, wanted, outputs int) [][]float32 {
	if wanted < len(tokens) {
		s.forget(0)
	}
	s.forget(min(maxRows-wanted, max(0, len(s.tokens)-s.prompt+1)))
	s.tokens = append(s.tokens, tokens...)
	for range wanted {
		if last := len(s.spare) - 1; last >= 0 {
			s.rows, s.spare = append(s.rows, s.spare[last]), s.spare[:last]
		} else {
			s.rows = append(s.rows, make([]float32, outputs))
		}
	}
	return s.rows[len(s.rows)-wanted:]
}
