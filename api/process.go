package api

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

// Values of a [ProcessName]'s fields that are not IDs.
const (
	Wildcard uint32 = math.MaxUint32     // written "*"; matches any value
	Invalid  uint32 = math.MaxUint32 - 1 // written "$"
)

// A ProcessName identifies a process as cell.job.vpid.
type ProcessName struct {
	Cell, Job, Vpid uint32
}

// Fields is a set of a [ProcessName]'s fields.
type Fields uint8

// The fields, to be combined with |.
const (
	CellField Fields = 1 << iota
	JobField
	VpidField
	AllFields = CellField | JobField | VpidField
)

// ParseProcessName reads a name such as "0.3.7" or "0.3.*". Each name has one
// spelling, so signs and leading zeros are refused.
func ParseProcessName(s string) (ProcessName, error) {
	parts := strings.SplitN(s, ".", 4)
	if len(parts) != 3 {
		return ProcessName{}, BadRequest.Errorf("process name %q is not of the form cell.job.vpid", s)
	}
	var fields [3]uint32
	for i, part := range parts {
		var ok bool
		if fields[i], ok = parseField(part); !ok {
			return ProcessName{}, BadRequest.Errorf(
				"process name %q has the field %q; give *, $ or a plain number up to %d", s, part, HighestID)
		}
	}
	return ProcessName{fields[0], fields[1], fields[2]}, nil
}

func parseField(s string) (uint32, bool) {
	switch s {
	case "*":
		return Wildcard, true
	case "$":
		return Invalid, true
	}
	n, err := strconv.ParseUint(s, 10, 32)
	return uint32(n), err == nil && n <= uint64(HighestID) && (s == "0" || s[0] != '0')
}

func formatField(n uint32) string {
	switch {
	case n == Wildcard:
		return "*"
	case n > HighestID:
		return "$"
	}
	return strconv.FormatUint(uint64(n), 10)
}

func (n ProcessName) String() string {
	return formatField(n.Cell) + "." + formatField(n.Job) + "." + formatField(n.Vpid)
}

// MarshalText implements [encoding.TextMarshaler].
func (n ProcessName) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *ProcessName) UnmarshalText(text []byte) (err error) {
	*n, err = ParseProcessName(string(text))
	return err
}

// Compare orders names on the chosen fields: by cell, then job, then vpid. The
// order is total: "$" follows every ID and "*" follows "$".
func (n ProcessName) Compare(other ProcessName, on Fields) int {
	a, b := n.only(on), other.only(on)
	return cmp.Or(cmp.Compare(a.Cell, b.Cell), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Vpid, b.Vpid))
}

// Match reports whether the names agree on the chosen fields, where a wildcard
// on either side agrees with anything.
func (n ProcessName) Match(other ProcessName, on Fields) bool {
	agree := func(x, y uint32) bool { return x == y || x == Wildcard || y == Wildcard }
	a, b := n.only(on), other.only(on)
	return agree(a.Cell, b.Cell) && agree(a.Job, b.Job) && agree(a.Vpid, b.Vpid)
}

// only zeroes the fields that are not chosen.
func (n ProcessName) only(on Fields) ProcessName {
	keep := func(f Fields, value uint32) uint32 {
		if on&f == 0 {
			return 0
		}
		return value
	}
	return ProcessName{keep(CellField, n.Cell), keep(JobField, n.Job), keep(VpidField, n.Vpid)}
}
