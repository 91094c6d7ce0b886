package transport

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/nsd/nsd/api"
)

// A route is one row of the table.
type route struct {
	pattern   string // a method and a path, as for http.ServeMux
	needs     audience
	heartbeat bool // it may use the reserve of a limiter
	// handle either sends a reply or returns an error.
	handle func(*call) error
	input  *shape   // nil if the route ignores its query and body
	op     *batchOp // nil if it cannot be part of a batch
}

// allow opens a route to more than admins.
func (rt route) allow(who audience) route {
	rt.needs = who
	return rt
}

// keepsAlive marks a route whose refusal could make its caller time out.
func (rt route) keepsAlive() route {
	rt.heartbeat = true
	return rt
}

// inNamespace opens routes to the tokens of the request's namespace: a GET to all of
// them, and the rest to those that may write.
func inNamespace(groups ...[]route) []route {
	routes := slices.Concat(groups...)
	for i, rt := range routes {
		routes[i].needs = writers
		if strings.HasPrefix(rt.pattern, http.MethodGet) {
			routes[i].needs = readers
		}
	}
	return routes
}

// router returns the handler of all routes. ServeMux gets only clean paths and
// no methods, so that it never answers by itself, in text or with a redirect.
func (s *Server) router(routes []route) http.Handler {
	unmatched := s.metrics.meter("unmatched")
	refuse := func(w http.ResponseWriter, r *http.Request, err error) {
		s.serve(w, r, &route{needs: readers, handle: func(*call) error { return err }}, unmatched)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, r, api.NotFound.Errorf("there is no route %q; /openapi.yaml lists them", clip(r.URL.EscapedPath())))
	})
	for path, methods := range s.byPathAndMethod(slices.Concat(routes, pageRoutes(), profileRoutes())) {
		allow := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if handle := methods[r.Method]; handle != nil {
				handle(w, r)
				return
			}
			w.Header().Set("Allow", allow)
			refuse(w, r, api.MethodNotAllowed.Errorf("%s does not take %s; use one of %s", path, clip(r.Method), allow))
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if clientConns.Crowded() {
			w.Header().Set("Connection", "close")
		}
		if err := checkPath(r.URL); err != nil {
			refuse(w, r, err)
			return
		}
		mux.ServeHTTP(w, r)
	})
}

func (s *Server) byPathAndMethod(routes []route) map[string]map[string]http.HandlerFunc {
	paths := map[string]map[string]http.HandlerFunc{}
	for _, rt := range routes {
		method, path, _ := strings.Cut(rt.pattern, " ")
		if paths[path] == nil {
			paths[path] = map[string]http.HandlerFunc{}
		}
		meter := s.metrics.meter(rt.pattern)
		rt.handle = withinConnLimit(rt)
		paths[path][method] = func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, &rt, meter) }
		if method == http.MethodGet {
			paths[path][http.MethodHead] = paths[path][method]
		}
	}
	return paths
}

// checkPath refuses a path that has an empty or dot segment, however it is spelt.
func checkPath(u *url.URL) error {
	if u.RawPath == "" && (u.Path == "/" || u.Path == pagePath || u.Path == profilesPath) {
		return nil
	}
	if !strings.HasPrefix(u.Path, "/") {
		return api.BadRequest.Errorf("the path must begin with /")
	}
	if u.RawPath == "" {
		return checkSegments(strings.Split(u.Path[1:], "/"))
	}
	segments := strings.Split(u.RawPath[1:], "/")
	for i, segment := range segments {
		segments[i], _ = url.PathUnescape(segment) // net/http has refused bad escapes
	}
	if err := checkSegments(segments); err != nil {
		return err
	}
	// net/url drops a raw path that leaves any odd byte unescaped, as curl does,
	// and a %2F in it would then split a name in two.
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment)
	}
	u.RawPath = "/" + strings.Join(segments, "/")
	return nil
}

func checkSegments(segments []string) error {
	for _, segment := range segments {
		switch segment {
		case "":
			return api.BadRequest.Errorf("the path has an empty segment; remove the extra / or give the missing name")
		case ".", "..", "/":
			return api.BadRequest.Errorf("the path has the segment %q, which is not a name; remove it", segment)
		}
	}
	return nil
}
