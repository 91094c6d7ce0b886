package api

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CheckName refuses what cannot be the name of a tag, job, node or anything
// else. Nothing is repaired: two inputs must never become one name. The error
// speaks of field.
func CheckName(field, name string) error {
	switch {
	case name == "":
		return BadRequest.Errorf("%s is empty or missing; give 1 to %d bytes", field, MaxNameBytes)
	case len(name) > MaxNameBytes:
		return BadRequest.Errorf("%s has %d bytes; the limit is %d", field, len(name), MaxNameBytes)
	case !utf8.ValidString(name):
		return BadRequest.Errorf("%s %q is not valid UTF-8", field, name)
	case strings.ContainsFunc(name, unicode.IsControl):
		return BadRequest.Errorf("%s %q has a control character; remove it", field, name)
	case name == "." || name == ".." || name == "/":
		return BadRequest.Errorf("%s %q cannot stand in a URL path; choose another", field, name)
	}
	return nil
}

func checkOptionalName(field string, name *string) error {
	if name == nil {
		return nil
	}
	return CheckName(field, *name)
}

func checkNames(names []string) error {
	if names == nil {
		return BadRequest.Errorf("names is missing; give a list of names")
	}
	for i, name := range names {
		if CheckName("", name) != nil {
			return CheckName(fmt.Sprintf("names[%d]", i), name)
		}
	}
	return nil
}
