package nsd

import (
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/nsd/nsd"

// version is set by the linker in a release's archives.
var version string

// Version returns the release of nsd in this program, or "devel".
func Version() string { return findVersion() }

var findVersion = sync.OnceValue(func() string {
	if version != "" {
		return version
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(build.Deps, &build.Main) {
			if module.Path == modulePath && module.Version != "" && module.Version != "(devel)" {
				return module.Version
			}
		}
	}
	return "devel"
})
