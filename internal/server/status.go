package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"completer/internal/access"
	"completer/internal/fault"
	"completer/internal/session"
)

// The domain and reasons of the ErrorInfo details, which docs/api.md lists.
const (
	errorDomain        = "completer"
	reasonNoSession    = "SESSION_NOT_FOUND"
	reasonOverLimit    = "LIMIT_EXCEEDED"
	reasonBodyTooLarge = "BODY_TOO_LARGE"
	reasonStoreFull    = "STORE_FULL"
	reasonStoreDown    = "STORE_DOWN"
	reasonSuperseded   = "SUPERSEDED"
)

// maxMessageBytes keeps an error that quotes a huge field within what proxies allow for a header.
const maxMessageBytes = 1000

// sentinels lists the errors whose own text is all that a caller sees. What wraps them may name the database's host.
var sentinels = []struct {
	err    error
	code   codes.Code
	reason string
	logged bool // the operator has to act
}{
	{err: fault.ErrNoSession, code: codes.NotFound, reason: reasonNoSession},
	{err: fault.ErrUnavailable, code: codes.Unavailable},
	{err: fault.ErrSuperseded, code: codes.Aborted, reason: reasonSuperseded},
	{err: access.ErrUnauthenticated, code: codes.Unauthenticated},
	{err: access.ErrForeignSite, code: codes.PermissionDenied},
	{err: session.ErrStoreFull, code: codes.ResourceExhausted, reason: reasonStoreFull, logged: true},
	{err: session.ErrStoreDown, code: codes.Unavailable, reason: reasonStoreDown, logged: true},
	{err: context.Canceled, code: codes.Canceled},
	{err: context.DeadlineExceeded, code: codes.DeadlineExceeded},
}

// toStatus decides what a caller learns of err. What they do not learn is logged.
func toStatus(err error, logger *slog.Logger) *status.Status {
	if invalid, ok := errors.AsType[*fault.InvalidError](err); ok {
		violation := &errdetails.BadRequest_FieldViolation{Field: invalid.Field, Description: clip(invalid.Reason)}
		return newStatus(codes.InvalidArgument, invalid.Error(),
			&errdetails.BadRequest{FieldViolations: []*errdetails.BadRequest_FieldViolation{violation}})
	}
	if limit, ok := errors.AsType[*fault.LimitError](err); ok {
		return limitStatus(limit, reasonOverLimit)
	}
	if tooLarge, ok := errors.AsType[*bodyTooLargeError](err); ok {
		return limitStatus(&tooLarge.LimitError, reasonBodyTooLarge)
	}
	for _, sentinel := range sentinels {
		if !errors.Is(err, sentinel.err) {
			continue
		}
		if sentinel.logged {
			logger.Error("the store failed", "error", err)
		}
		if sentinel.reason == "" {
			return newStatus(sentinel.code, sentinel.err.Error())
		}
		return newStatus(sentinel.code, sentinel.err.Error(),
			&errdetails.ErrorInfo{Domain: errorDomain, Reason: sentinel.reason})
	}
	// A stream's own failure, such as an oversized message, is a status already.
	if failure, ok := errors.AsType[statusError](err); ok {
		return failure.GRPCStatus()
	}
	logger.Error("a call failed", "error", err)
	return status.New(codes.Internal, "internal error; the server's log has the cause")
}

type statusError interface {
	error
	GRPCStatus() *status.Status
}

// bodyTooLargeError is the one limit for which HTTP has a code of its own.
type bodyTooLargeError struct{ fault.LimitError }

func limitStatus(limit *fault.LimitError, reason string) *status.Status {
	details := []protoadapt.MessageV1{&errdetails.ErrorInfo{
		Domain: errorDomain, Reason: reason, Metadata: map[string]string{
			"flag": limit.Flag, "got": strconv.FormatInt(limit.Got, 10), "limit": strconv.FormatInt(limit.Limit, 10),
		},
	}}
	if limit.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(limit.RetryAfter)})
	}
	return newStatus(codes.ResourceExhausted, limit.Error(), details...)
}

func newStatus(code codes.Code, message string, details ...protoadapt.MessageV1) *status.Status {
	plain := status.New(code, clip(message))
	if detailed, err := plain.WithDetails(details...); err == nil {
		return detailed
	}
	return plain
}

// clip cuts out the middle of a long message, because the field comes first and the advice last.
func clip(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes/2] + "…" + message[len(message)-maxMessageBytes/2:]
	}
	return validText(message)
}

// panicError describes a recovered panic for the log. It leaves out a value that might quote source code.
func panicError(value any) error {
	if failure, ok := value.(runtime.Error); ok {
		return fmt.Errorf("panic: %w\n%s", failure, debug.Stack())
	}
	return fmt.Errorf("panic with a %T\n%s", value, debug.Stack())
}

// statusClientClosedRequest is the code that proxies log when the caller has left.
const statusClientClosedRequest = 499

// httpErrors gives each code its HTTP status, and the type that llama.cpp's server would report.
var httpErrors = map[codes.Code]struct {
	status int
	kind   string
}{
	codes.InvalidArgument:   {http.StatusBadRequest, "invalid_request_error"},
	codes.Unauthenticated:   {http.StatusUnauthorized, "authentication_error"},
	codes.PermissionDenied:  {http.StatusForbidden, "permission_error"},
	codes.NotFound:          {http.StatusNotFound, "not_found_error"},
	codes.Aborted:           {http.StatusConflict, "conflict_error"},
	codes.ResourceExhausted: {http.StatusTooManyRequests, "rate_limit_error"},
	codes.Canceled:          {statusClientClosedRequest, "cancelled_error"},
	codes.Internal:          {http.StatusInternalServerError, "server_error"},
	codes.Unavailable:       {http.StatusServiceUnavailable, "unavailable_error"},
	codes.DeadlineExceeded:  {http.StatusGatewayTimeout, "timeout_error"},
}

func writeError(w http.ResponseWriter, failure *status.Status) {
	answer, ok := httpErrors[failure.Code()]
	if !ok {
		answer = httpErrors[codes.Internal]
	}
	for _, detail := range failure.Details() {
		switch detail := detail.(type) {
		case *errdetails.RetryInfo:
			w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(detail.GetRetryDelay().AsDuration().Seconds())))
		case *errdetails.ErrorInfo:
			if detail.GetReason() == reasonBodyTooLarge {
				answer.status, answer.kind = http.StatusRequestEntityTooLarge, httpErrors[codes.InvalidArgument].kind
			}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.status)
	// Writing fails only if the caller has left.
	_ = json.NewEncoder(w).Encode(map[string]any{
		"error": map[string]any{"code": answer.status, "type": answer.kind, "message": failure.Message()},
	})
}

// validText mends text that protobuf would refuse as a string.
func validText(text string) string {
	return strings.ToValidUTF8(text, "\uFFFD")
}
