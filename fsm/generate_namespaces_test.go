package fsm

import (
	"strings"

	"pgregory.net/rapid"

	"github.com/nsd/nsd/api"
)

var (
	aNamespace = rapid.SampledFrom([]string{"a", "a", "b", api.DefaultNamespace})
	aTokenName = rapid.SampledFrom([]string{"t", "u"})
)

var namespaceOps = []maker{
	func(t *rapid.T) api.Op {
		return api.PutNamespace{Name: draw(t, aNamespace), QuotaBytes: maybe(t, rapid.SampledFrom([]int64{0, 1 << 20}))}
	},
	func(t *rapid.T) api.Op { return api.DeleteNamespace{Name: draw(t, aNamespace)} },
	func(t *rapid.T) api.Op {
		return api.PutToken{
			Name:      draw(t, aTokenName),
			SHA256:    strings.Repeat(draw(t, rapid.SampledFrom([]string{"0", "f"})), 64),
			Access:    draw(t, rapid.SampledFrom([]api.Access{api.ReadAccess, api.WriteAccess, api.AdminAccess})),
			Namespace: or(maybe(t, aNamespace), ""),
		}
	},
	func(t *rapid.T) api.Op { return api.DeleteToken{Name: draw(t, aTokenName)} },
	func(t *rapid.T) api.Op { return api.ResumeToken{Name: draw(t, aTokenName)} },
}
