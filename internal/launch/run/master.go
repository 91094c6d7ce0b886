package run

import (
	"fmt"
	"net"
	"os"
	"slices"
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

// offerPort holds no fixed port, which several launchers on a host may offer at once.
func (s NodeSpec) offerPort() (heldPort, error) {
	if s.MasterPort != 0 {
		return heldPort{number: fmt.Sprint(s.MasterPort)}, nil
	}
	return reservePort()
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
// ipGiven says that m's IP is the user's word, and not just what the server saw.
func checkRoot(m api.Member, ipGiven bool) error {
	root, own := net.ParseIP(m.Root.IP), net.ParseIP(m.IP)
	elsewhere := m.Host != m.Root.Host && !ipGiven
	switch {
	case root.IsLoopback() && (!own.IsLoopback() || elsewhere):
		return fmt.Errorf("rank 0 on %s has the loopback address %s, which the node on %s cannot reach; pass --ip on %[1]s",
			m.Root.Host, m.Root.IP, m.Host)
	case elsewhere && root.Equal(own) && !isLocal(own):
		return fmt.Errorf("nsd sees both %s and %s at %s, which must be a proxy or a NAT; pass --ip on every node",
			m.Root.Host, m.Host, m.IP)
	}
	return nil
}

// isLocal reports whether ip is this machine's. Containers with host names of their own may share it.
func isLocal(ip net.IP) bool {
	addrs, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addrs, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}
