package access

import (
	"log/slog"
	"sync"
	"time"
)

const reloadEvery = time.Second

// reloaded is a value read from files, and at most reloadEvery old. Reading again, rather than watching, also follows
// the swapped links with which Kubernetes updates a secret.
type reloaded[T any] struct {
	// read returns the value to use from now on, also when it fails.
	read   func(old T) (T, error)
	logger *slog.Logger

	mu     sync.Mutex
	value  T
	readAt time.Time
	fault  string // the last error logged, so that it is not logged every second
}

func newReloaded[T any](read func(old T) (T, error), logger *slog.Logger) (*reloaded[T], error) {
	r := &reloaded[T]{read: read, logger: logger, readAt: time.Now()}
	var err error
	r.value, err = read(r.value)
	return r, err
}

func (r *reloaded[T]) get() T {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.readAt) < reloadEvery {
		return r.value
	}
	var err error
	r.value, err = r.read(r.value)
	r.readAt = time.Now()
	if err == nil {
		r.fault = ""
	} else if err.Error() != r.fault {
		r.fault = err.Error()
		r.logger.Error("reloading credentials", "error", err)
	}
	return r.value
}
