package sockowner

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The messages of sock_diag(7). A request for one socket is a lookup in a hash table,
// where /proc/net/tcp would list them all.
type (
	socketID struct {
		Port, PeerPort [2]byte
		IP, PeerIP     [16]byte
		Interface      uint32
		Cookie         uint64
	}
	request struct {
		Header           unix.NlMsghdr
		Family, Protocol uint8
		_                [6]byte
		ID               socketID
	}
	reply struct {
		Family, State uint8
		_             [2]byte
		_             socketID
		_             [3]uint32
		UID, Inode    uint32
	}
)

const anyCookie = ^uint64(0)

// owner returns the user whose process holds the other end of conn.
func owner(conn net.Conn) (uid int, err error) {
	near, isTCP := conn.LocalAddr().(*net.TCPAddr)
	far, _ := conn.RemoteAddr().(*net.TCPAddr)
	if !isTCP || far == nil {
		return 0, errElsewhere
	}
	socket, err := lookUp(far, near)
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return 0, fmt.Errorf("ask the kernel who owns a socket: %w", err)
	}
	// After a reset, the addresses may have passed to another connection.
	if err := checkConnected(conn); err != nil {
		return 0, err
	}
	// A socket that no process holds has no inode, and is listed as root's.
	switch held := socket.Inode != 0; {
	case err != nil:
		return 0, errElsewhere
	case socket.State == unix.BPF_TCP_LISTEN, // the kernel's answer if it has no better
		socket.State == unix.BPF_TCP_SYN_RECV,
		socket.State == unix.BPF_TCP_ESTABLISHED && !held:
		return 0, errUnaccepted
	case socket.State == unix.BPF_TCP_SYN_SENT, !held:
		return 0, errClosed
	}
	return int(socket.UID), nil
}

// lookUp returns the socket at addr that is connected to peer.
func lookUp(addr, peer *net.TCPAddr) (socket reply, err error) {
	req := request{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, ID: socketID{Cookie: anyCookie}}
	req.Header = unix.NlMsghdr{Len: uint32(binary.Size(req)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	ip, peerIP := addr.IP, peer.IP
	if ip.To4() != nil {
		req.Family, ip, peerIP = unix.AF_INET, ip.To4(), peerIP.To4()
	}
	copy(req.ID.IP[:], ip)
	copy(req.ID.PeerIP[:], peerIP)
	binary.BigEndian.PutUint16(req.ID.Port[:], uint16(addr.Port))
	binary.BigEndian.PutUint16(req.ID.PeerPort[:], uint16(peer.Port))

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return socket, err
	}
	defer unix.Close(fd)
	message, _ := binary.Append(nil, binary.NativeEndian, req) // its size is fixed
	if _, err := unix.Write(fd, message); err != nil {
		return socket, err
	}
	message = make([]byte, 512)
	if _, err := unix.Read(fd, message); err != nil { // the write has queued the answer
		return socket, err
	}
	kind, body := binary.NativeEndian.Uint16(message[4:]), message[unix.SizeofNlMsghdr:]
	if kind == unix.NLMSG_ERROR {
		return socket, unix.Errno(-int32(binary.NativeEndian.Uint32(body)))
	}
	_, err = binary.Decode(body, binary.NativeEndian, &socket)
	return socket, err
}

func checkConnected(conn net.Conn) error {
	file, ok := conn.(syscall.Conn)
	if !ok {
		return fmt.Errorf("a %T does not show its socket", conn)
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	var peerErr error
	err = raw.Control(func(fd uintptr) { _, peerErr = unix.Getpeername(int(fd)) })
	if errors.Is(peerErr, unix.ENOTCONN) {
		peerErr = unix.ECONNRESET
	}
	return cmp.Or(err, os.NewSyscallError("getpeername", peerErr))
}
