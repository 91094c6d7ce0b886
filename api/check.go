package api

import (
	"cmp"
	"unicode/utf8"
)

// checkRange refuses a value that is given and outside lowest..highest.
func checkRange[T cmp.Ordered](field string, value *T, lowest, highest T) error {
	if value != nil && (*value < lowest || *value > highest) {
		return BadRequest.Errorf("%s is %v; give %v to %v", field, *value, lowest, highest)
	}
	return nil
}

// checkGiven refuses a missing incarnation, generation or attempt. They count from 1.
func checkGiven(field string, value uint64) error {
	if value == 0 {
		return BadRequest.Errorf("%s is 0 or missing; give the one from the server's reply", field)
	}
	return nil
}

func checkSize(field string, bytes, limit int) error {
	if bytes > limit {
		return TooLarge.Errorf("%s has %d bytes; the limit is %d", field, bytes, limit)
	}
	return nil
}

func checkText(field, text string, limit int) error {
	if !utf8.ValidString(text) {
		return BadRequest.Errorf("%s is not valid UTF-8", field)
	}
	return checkSize(field, len(text), limit)
}
