package work

import (
	"fmt"
	"testing"
)

func TestCaptureKeepsUpToItsLimit(t *testing.T) {
	c := newCapture(4)
	fmt.Fprint(c, "ab")
	fmt.Fprint(c, "cd")
	if c.overflowed() || string(c.data) != "abcd" {
		t.Fatalf("at the limit: %q, overflowed %v", c.data, c.overflowed())
	}
	fmt.Fprint(c, "e")
	fmt.Fprint(c, "fghij")
	if !c.overflowed() || c.data != nil {
		t.Fatalf("past the limit: %q, overflowed %v", c.data, c.overflowed())
	}
}
