// Package hostlist expands Slurm's short form of a list of hosts, such as gpu[01-04,7],login.
package hostlist

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Split cuts a list at the commas that are outside brackets.
func Split(list string) (entries []string) {
	start, inside := 0, false
	for i, c := range list {
		switch {
		case c == '[' || c == ']':
			inside = c == '['
		case c == ',' && !inside:
			entries, start = append(entries, list[start:i]), i+1
		}
	}
	return append(entries, list[start:])
}

// numbers matches a bracket of ranges, and not one that holds an IPv6 address.
var numbers = regexp.MustCompile(`\[[\d,-]*\]`)

// Expand returns the names that one entry stands for, if they are at most limit.
// The last bracket varies fastest.
func Expand(entry string, limit int) ([]string, error) {
	at := numbers.FindStringIndex(entry)
	if at == nil {
		return []string{entry}, nil
	}
	ends, err := Expand(entry[at[1]:], limit)
	if err != nil {
		return nil, err
	}
	var names []string
	for span := range strings.SplitSeq(entry[at[0]+1:at[1]-1], ",") {
		low, high, isRange := strings.Cut(span, "-")
		if !isRange {
			high = low
		}
		first, errLow := strconv.ParseUint(low, 10, 32)
		last, errHigh := strconv.ParseUint(high, 10, 32)
		switch {
		case errLow != nil || errHigh != nil || first > last:
			return nil, fmt.Errorf("%.100q is not a range of hosts; write one as gpu[01-04,7]", entry)
		case uint64(len(names))+(last-first+1)*uint64(len(ends)) > uint64(limit):
			return nil, fmt.Errorf("%.100q stands for more than %d hosts", entry, limit)
		}
		for n := first; n <= last; n++ {
			for _, end := range ends {
				names = append(names, fmt.Sprintf("%s%0*d%s", entry[:at[0]], len(low), n, end))
			}
		}
	}
	return names, nil
}
