package testcluster

import (
	"fmt"
	"math/rand/v2"
	"syscall"
)

// Host is the loopback address of this process's nodes. All of 127/8 is local
// on Linux, so each test process has an address, and all its ports, to itself.
var Host = fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))

func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
