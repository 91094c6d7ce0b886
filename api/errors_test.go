package api_test

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestErrorsMatchOnlyTheirCode(t *testing.T) {
	statuses := map[api.Code]int{
		"bad_request": 400, "unauthorized": 401, "forbidden": 403, "not_found": 404, "method_not_allowed": 405,
		"conflict": 409, "exhausted": 409, "fenced": 409, "precondition_failed": 412, "too_large": 413,
		"key_reused": 422, "overloaded": 429, "unavailable": 503, "outcome_unknown": 504, "no_space": 507,
		"of_a_later_release": 500,
	}
	for code, status := range statuses {
		err := fmt.Errorf("wrapped: %w", code.Errorf("job %d", 7))
		if got := api.AsError(err); *got != (api.Error{Code: code, Message: "job 7"}) || code.Status() != status {
			t.Errorf("%s: got %v with status %d", code, got, code.Status())
		}
		for other := range statuses {
			if errors.Is(err, other) != (other == code) {
				t.Errorf("errors.Is(%v, %s) is wrong", err, other)
			}
		}
	}
}

func TestOtherErrorsPromiseNothing(t *testing.T) {
	if got := api.AsError(io.EOF); got.Code != api.OutcomeUnknown {
		t.Errorf("AsError(io.EOF) = %v", got)
	}
	if got := api.AsError(nil); got != nil {
		t.Errorf("AsError(nil) = %v", got)
	}
}
