//go:build !linux

package binding

import "errors"

func allowedCPUs() ([]cpu, error) { return nil, errors.New("that works only on Linux") }
