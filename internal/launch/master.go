package launch

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"syscall"

	"github.com/nsd/nsd/api"
)

// A heldPort is the master port that this node offers, should it get rank 0. It
// stays bound until the children start, so that nobody else picks it meanwhile.
type heldPort struct {
	*os.File
	number string
}

// reservePort binds without listening. A peer's child that comes early must be
// refused and try again, not be let in and then reset.
func reservePort() (heldPort, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return heldPort{}, fmt.Errorf("cannot find a free master port: %w", err)
	}
	syscall.CloseOnExec(fd)
	socket := os.NewFile(uintptr(fd), "master port")
	var bound syscall.Sockaddr
	if err = syscall.Bind(fd, &syscall.SockaddrInet4{}); err == nil {
		bound, err = syscall.Getsockname(fd)
	}
	if err != nil {
		socket.Close()
		return heldPort{}, fmt.Errorf("cannot find a free master port: %w", err)
	}
	return heldPort{socket, strconv.Itoa(bound.(*syscall.SockaddrInet4).Port)}, nil
}

func master(m api.Member) string { return net.JoinHostPort(m.Root.IP, m.Root.Data) }

// checkRoot refuses a master address at which m's children would wait in vain.
func checkRoot(m api.Member) error {
	if net.ParseIP(m.Root.IP).IsLoopback() && !net.ParseIP(m.IP).IsLoopback() {
		return fmt.Errorf("rank 0 on %s has the loopback address %s, which the node at %s cannot reach; pass --ip on %[1]s",
			m.Root.Host, m.Root.IP, m.IP)
	}
	return nil
}
