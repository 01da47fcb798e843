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
	// tokens are in the KV cache. The first prompt of them were the last lease's prompt.
	tokens []int32
	prompt int
	// rows holds the logits after each of the last len(rows) tokens, and spare the rows that are free for reuse.
	rows, spare [][]float32
}

func (s *slot) assign(lease *Lease) {
	if s.owner.Tenant != lease.owner.Tenant {
		s.truncate(0)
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
func (s *slot) row(tokens []int32) []float32 {
	later := len(s.tokens) - len(tokens)
	if later < 0 || later >= len(s.rows) || !slices.Equal(s.tokens[:len(tokens)], tokens) {
		return nil
	}
	return s.rows[len(s.rows)-1-later]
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
