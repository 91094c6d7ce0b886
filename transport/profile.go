package transport

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"runtime/pprof"
	"time"

	"github.com/nsd/nsd/api"
)

const (
	profilesPath          = "/debug/pprof/"
	defaultProfileSeconds = 30
)

// profileRoutes serve Go's profiles to admins. Importing net/http/pprof would also
// put them, unguarded, on the default mux of every program that embeds a server.
func profileRoutes() []route {
	return []route{
		{pattern: "GET /debug/pprof", handle: listProfiles},
		{pattern: "GET /debug/pprof/{$}", handle: listProfiles},
		endpoint("GET /debug/pprof/profile", profileCPU),
		endpoint("GET /debug/pprof/{name}", getProfile),
	}
}

func listProfiles(c *call) error {
	page := fmt.Appendf(nil, "%sprofile?seconds=%d\n", profilesPath, defaultProfileSeconds)
	for _, p := range pprof.Profiles() {
		page = fmt.Appendln(page, profilesPath+p.Name())
	}
	c.send(http.StatusOK, textType, page)
	return nil
}

type profileRef struct {
	Name  string `json:"name"  in:"path"`
	Debug uint32 `json:"debug" in:"query"`
	GC    uint32 `json:"gc"    in:"query"`
}

func getProfile(c *call, ref profileRef) error {
	profile, contentType := pprof.Lookup(ref.Name), binaryType
	if profile == nil {
		return api.NotFound.Errorf("there is no profile %q; %s lists them", clip(ref.Name), profilesPath)
	}
	if ref.GC > 0 {
		runtime.GC()
	}
	if ref.Debug > 0 {
		contentType = textType
	}
	return c.stream(contentType, func(w io.Writer) error { return profile.WriteTo(w, int(ref.Debug)) })
}

type profileSpan struct {
	Seconds uint32 `json:"seconds" in:"query"`
}

func profileCPU(c *call, span profileSpan) error {
	length := time.Duration(cmp.Or(span.Seconds, defaultProfileSeconds)) * time.Second
	if length > api.MaxWait {
		return api.BadRequest.Errorf(`the query parameter "seconds" is %d; give up to %.0f`, span.Seconds, api.MaxWait.Seconds())
	}
	var profile bytes.Buffer
	if pprof.StartCPUProfile(&profile) != nil {
		return api.Conflict.Errorf("a profile of the CPU is being taken already; try again when it ends")
	}
	_, err := c.block(patience{Wait: length, Stale: true}, func(w *wait) (bool, error) { return false, c.sleep(w, nil, nil) })
	if pprof.StopCPUProfile(); err != nil {
		return err
	}
	return c.replyRaw(profile.Bytes())
}
