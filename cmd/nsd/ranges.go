package main

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/nsd/nsd/api"
)

// A sizeRange is written as N or MIN:MAX.
type sizeRange api.Role

func (r *sizeRange) UnmarshalText(text []byte) (err error) {
	low, high, isRange := strings.Cut(string(text), ":")
	if !isRange {
		high = low
	}
	if r.Min, r.Max, err = parseBounds(low, high, api.HighestID); err != nil {
		return fmt.Errorf("%q is neither N nor MIN:MAX, with 1 <= MIN <= MAX", text)
	}
	return nil
}

// A portBlock is written as FIRST-LAST.
type portBlock api.PortBlock

func (p *portBlock) UnmarshalText(text []byte) error {
	low, high, _ := strings.Cut(string(text), "-")
	first, last, err := parseBounds(low, high, math.MaxUint16)
	if err != nil {
		return fmt.Errorf("%q is not a range of ports; give FIRST-LAST, such as 8118-12213", text)
	}
	*p = portBlock{First: first, Count: last - first + 1}
	return nil
}

// parseBounds reads the two ends of a range that lies within 1 to highest.
func parseBounds(low, high string, highest uint32) (first, last uint32, err error) {
	a, errLow := strconv.ParseUint(low, 10, 32)
	b, errHigh := strconv.ParseUint(high, 10, 32)
	if a == 0 || a > b || b > uint64(highest) {
		err = strconv.ErrRange
	}
	return uint32(a), uint32(b), cmp.Or(errLow, errHigh, err)
}
