package mpi

import (
	"fmt"
	"strings"
)

// mappingKey is where ranks ask which of them share a node.
const mappingKey = "PMI_process_mapping"

// maxMappingBytes is the most that MPICH 4.0 reads without a crash.
const maxMappingBytes = 673

// mapping describes nodes that hold so many consecutive ranks each. It returns
// nothing if that takes too long a text, and MPICH then compares host names.
func mapping(ranks []int) string {
	var text strings.Builder
	text.WriteString("(vector")
	for first, next := 0, 0; first < len(ranks); first = next {
		for next < len(ranks) && ranks[next] == ranks[first] {
			next++
		}
		fmt.Fprintf(&text, ",(%d,%d,%d)", first, next-first, ranks[first])
	}
	if text.WriteString(")"); text.Len() > maxMappingBytes {
		return ""
	}
	return text.String()
}
