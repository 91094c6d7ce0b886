package transport

import (
	"context"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/sockowner"
)

// pageReads is all that the status page asks of the API.
var pageReads = []string{
	"status", "cluster", "whoami", "namespaces", "usage", "spaces", "locks", "tags", "tags/{name}", "types", "types/{name}",
	"jobs", "jobs/{job}", "jobs/{job}/queue", "jobs/{job}/tasks", "jobs/{job}/members", "jobs/{job}/barriers", "jobs/{job}/events", "jobs/{job}/meta",
}

// A Getter returns a cluster's reply to a GET, which is JSON. The path is escaped.
type Getter func(ctx context.Context, path string, query url.Values) ([]byte, error)

// NewRelay returns a server for loopback that has the status page under /secret/, and answers
// the page's reads with get. The kernel keeps this machine's other users out. The secret keeps
// out those whom it cannot tell from this user, such as others at the far end of an ssh tunnel.
func NewRelay(secret string, get Getter) *http.Server {
	mux := http.NewServeMux()
	mux.Handle("/", relayed(func(http.ResponseWriter, *http.Request) error {
		return api.Forbidden.Errorf("nsd ui only reads, and only what the status page shows")
	}))
	for _, pattern := range []string{"GET /{$}", "GET /ui"} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/"+secret+pagePath, http.StatusFound) // the mux's own would lose the secret
		})
	}
	mux.Handle("GET /ui/{$}", relayed(relayFile))
	mux.Handle("GET /ui/{file}", relayed(relayFile))
	mux.HandleFunc("GET /livez", func(http.ResponseWriter, *http.Request) {})
	for _, path := range pageReads {
		mux.Handle("GET /v1/"+path, relayed(get.relay))
	}
	return &http.Server{
		Handler:           admitOwner(secret, mux),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		BaseContext:       listenerContext,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, refusalKey{}, sockowner.Check(conn))
		},
	}
}

// admitOwner hands next the requests that it lets in, without the secret.
func admitOwner(secret string, next http.Handler) relayed {
	sites := &guard{open: true, hosts: []string{"localhost"}}
	admitted := http.StripPrefix("/"+secret, relayed(func(w http.ResponseWriter, r *http.Request) error {
		if err := sites.checkSite(r); err != nil {
			return err
		}
		next.ServeHTTP(w, r)
		return nil
	}))
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header()["X-Content-Type-Options"] = noSniff
		if err, refused := r.Context().Value(refusalKey{}).(error); refused {
			return api.Forbidden.Errorf("nsd ui admits only the user who started it: %v", err)
		}
		given, _, more := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
		if !more || subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 0 {
			return api.Forbidden.Errorf("open the whole address that nsd ui printed; it is new at each start")
		}
		admitted.ServeHTTP(w, r)
		return nil
	}
}

func relayFile(w http.ResponseWriter, r *http.Request) error {
	contentType, body, err := readPageFile(w, r)
	if err == nil {
		w.Header()["Content-Type"] = contentType
		_, _ = w.Write(body) // the browser may have gone
	}
	return err
}

func (get Getter) relay(w http.ResponseWriter, r *http.Request) error {
	reply, err := get(r.Context(), r.URL.EscapedPath(), r.URL.Query())
	switch {
	case err == nil:
		w.Header()["Content-Type"] = jsonType
		_, _ = w.Write(reply) // the browser may have gone
	case errors.Is(err, api.Unauthorized): // the page would ask for a token, which is not passed on
		return api.Forbidden.Errorf("the cluster refuses the token of nsd ui: %v", err)
	case !errors.As(err, new(*api.Error)): // a state folder that cannot be read, say
		return api.Unavailable.Errorf("%v", err)
	}
	return err
}

// relayed is a handler that either sends a reply or returns an error.
type relayed func(http.ResponseWriter, *http.Request) error

func (handle relayed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if failure := api.AsError(handle(w, r)); failure != nil {
		w.Header()["Content-Type"] = jsonType
		w.WriteHeader(failure.Code.Status())
		_ = json.MarshalWrite(w, api.ErrorReply{Error: failure}, anyText) // the browser may have gone
	}
}
