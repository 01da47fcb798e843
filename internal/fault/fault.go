// Package fault holds the errors that a caller can act on. Transports turn them into statuses and show their text,
// so they name causes and never quote source code. Any other error is internal.
package fault

import (
	"errors"
	"fmt"
	"time"
)

var (
	// ErrNoSession means that the caller's tenant has no session of that name.
	ErrNoSession = errors.New("no such session; sync the project first")
	// ErrUnavailable means that the server is loading its model or draining.
	ErrUnavailable = errors.New("the server is starting or stopping; try again")
	// ErrSuperseded means that a newer request with the same client id took this one's place.
	ErrSuperseded = errors.New("a newer request from the same client_id replaced this one")
)

// InvalidError reports a bad field of a request.
type InvalidError struct {
	Field, Reason string
}

// Invalid returns an InvalidError whose reason is formatted as by fmt.Sprintf.
func Invalid(field, format string, args ...any) error {
	return &InvalidError{Field: field, Reason: fmt.Sprintf(format, args...)}
}

func (e *InvalidError) Error() string { return e.Field + ": " + e.Reason }

// LimitError reports input or load past a configured limit.
type LimitError struct {
	// What is the quantity, such as "files in the session", and Flag the flag that sets its limit.
	What, Flag string
	Got, Limit int64
	// RetryAfter is how long to wait, if waiting can help.
	RetryAfter time.Duration
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s: %d is over the limit of %d (%s)", e.What, e.Got, e.Limit, e.Flag)
}
