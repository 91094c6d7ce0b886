// Package connlimit keeps the connections that a process accepts within its limit
// on open files, so that its disk and its peers always find a descriptor.
package connlimit

import (
	"math"

	"golang.org/x/sys/unix"
)

// serverFiles is what one server needs for its data folder, its two ports and
// its connections to and from the others.
const serverFiles = 64

// OpenFiles returns the process's limit on open files. It is read anew each
// time, so that an operator can raise it on a running server.
func OpenFiles() int {
	limit := unix.Rlimit{Cur: math.MaxInt32}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it fails only on a bad argument
	return int(min(limit.Cur, math.MaxInt32))
}

// Handshakes returns how many connections to its raft port a server may hold
// before they have shown that they come from a peer.
func Handshakes(openFiles int) int { return min(max(openFiles/8, 4), 256) }

// Clients returns how many client connections the servers of one process may
// hold together. A sixteenth of the files is left to the rest of the program.
func Clients(openFiles, servers int) int {
	reserve := servers*(serverFiles+Handshakes(openFiles)) + openFiles/16
	return max(openFiles-reserve, openFiles/4, 4)
}
