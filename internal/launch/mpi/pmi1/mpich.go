package pmi1

import (
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"regexp"
	"strings"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// sharedMemory returns a file that killed ranks of MPICH 5 leave on a node.
func sharedMemory(kind string, w *mpi.World) string {
	hash := fnv.New32a()
	hash.Write([]byte(w.Name))
	return fmt.Sprintf("/dev/shm/mpich_%s_%x_%d", kind, hash.Sum32(), w.Node)
}

var temporarySegment = regexp.MustCompile(`^/dev/shm/mpich_shar_tmp[[:alnum:]]{6}`)

// segmentIn returns the file that a put's value names, if any. MPICH 4 tells the
// node's other ranks of its shared memory in this way, and leaves the file behind
// if it is killed before they have opened it.
func segmentIn(value string) string {
	decoded, _ := hex.DecodeString(value) // most values are something else
	return string(temporarySegment.Find(decoded))
}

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
