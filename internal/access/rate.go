package access

import (
	"sync"
	"time"

	"completer/internal/fault"
)

// rateLimit counts each tenant's calls in windows of a second. Unlike a token bucket, it can tell a caller their own
// rate, and it forgets a tenant who has left.
type rateLimit struct {
	limit int64 // zero means none

	mu    sync.Mutex
	ends  time.Time
	calls map[string]int64
}

func (r *rateLimit) count(tenant string) error {
	if r.limit <= 0 {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if !now.Before(r.ends) {
		r.ends, r.calls = now.Add(time.Second), map[string]int64{}
	}
	r.calls[tenant]++
	if calls := r.calls[tenant]; calls > r.limit {
		return &fault.LimitError{
			What: "the tenant's calls in this second", Flag: "--max-rate",
			Got: calls, Limit: r.limit, RetryAfter: r.ends.Sub(now),
		}
	}
	return nil
}
