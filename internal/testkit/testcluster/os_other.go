//go:build !linux

package testcluster

import "syscall"

// Host is the loopback address of this process's nodes.
var Host = "127.0.0.1"

// Only Linux can tie a child to its parent. Elsewhere a test's cleanup ends it.
func dieWithParent() *syscall.SysProcAttr { return nil }
