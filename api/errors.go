package api

import (
	"errors"
	"fmt"
	"net/http"
)

// A Code says what kind of failure an [Error] is. It is an error itself, so
// that errors.Is(err, api.NotFound) works.
type Code string

// The error codes. A later release may add more.
const (
	BadRequest         Code = "bad_request"
	Unauthorized       Code = "unauthorized"
	Forbidden          Code = "forbidden"
	NotFound           Code = "not_found"
	MethodNotAllowed   Code = "method_not_allowed"
	Conflict           Code = "conflict"
	Exhausted          Code = "exhausted"
	Fenced             Code = "fenced"
	PreconditionFailed Code = "precondition_failed"
	TooLarge           Code = "too_large"
	KeyReused          Code = "key_reused"
	Overloaded         Code = "overloaded"      // not applied
	Unavailable        Code = "unavailable"     // not applied
	OutcomeUnknown     Code = "outcome_unknown" // may have been applied
	NoSpace            Code = "no_space"        // not applied
	HandlerFailed      Code = "handler_failed"  // the function of an embedding program did
)

var statuses = map[Code]int{
	BadRequest:         http.StatusBadRequest,
	Unauthorized:       http.StatusUnauthorized,
	Forbidden:          http.StatusForbidden,
	NotFound:           http.StatusNotFound,
	MethodNotAllowed:   http.StatusMethodNotAllowed,
	Conflict:           http.StatusConflict,
	Exhausted:          http.StatusConflict,
	Fenced:             http.StatusConflict,
	PreconditionFailed: http.StatusPreconditionFailed,
	TooLarge:           http.StatusRequestEntityTooLarge,
	KeyReused:          http.StatusUnprocessableEntity,
	Overloaded:         http.StatusTooManyRequests,
	Unavailable:        http.StatusServiceUnavailable,
	OutcomeUnknown:     http.StatusGatewayTimeout,
	NoSpace:            http.StatusInsufficientStorage,
	HandlerFailed:      http.StatusInternalServerError,
}

func (c Code) Error() string { return string(c) }

// Status returns the HTTP status that goes with the code.
func (c Code) Status() int {
	if status, ok := statuses[c]; ok {
		return status
	}
	return http.StatusInternalServerError
}

// Errorf returns an [*Error] with this code.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// An Error is a refusal or failure. Its message names the cause and what to do.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// AsError returns the [*Error] in err, or nil if err is nil. Any other failure
// promises nothing about what happened, so it becomes [OutcomeUnknown].
func AsError(err error) *Error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: OutcomeUnknown, Message: err.Error()}
}

// ErrorReply is the body of every reply whose status is not 200, and the result
// of an operation that failed in a batch.
type ErrorReply struct {
	Error *Error `json:"error"`
}
