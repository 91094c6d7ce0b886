//go:build !linux

package pmix

import "net"

func acknowledgeAtOnce(net.Conn) {}
