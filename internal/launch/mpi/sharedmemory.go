package mpi

import (
	"encoding/hex"
	"fmt"
	"hash/fnv"
	"regexp"
)

// SharedMemory returns the files that killed ranks of MPICH 5 leave on a node.
func (w World) SharedMemory(node int) []string {
	hash := fnv.New32a()
	hash.Write([]byte(w.Name))
	suffix := fmt.Sprintf("%x_%d", hash.Sum32(), node)
	return []string{"/dev/shm/mpich_shm_" + suffix, "/dev/shm/mpich_vci_" + suffix}
}

var temporarySegment = regexp.MustCompile(`^/dev/shm/mpich_shar_tmp[[:alnum:]]{6}`)

// segmentIn returns the file that a put's value names, if any. MPICH 4 tells the
// node's other ranks of its shared memory in this way, and leaves the file behind
// if it is killed before they have opened it.
func segmentIn(value string) string {
	decoded, _ := hex.DecodeString(value) // most values are something else
	return string(temporarySegment.Find(decoded))
}
