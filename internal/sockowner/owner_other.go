//go:build !linux

package sockowner

import (
	"net"
	"os"
)

func owner(net.Conn) (uid int, err error) { return os.Geteuid(), nil }
