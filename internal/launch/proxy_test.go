package launch

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
)

// proxy returns another address of the one server. A request there is answered once around has returned.
func (r *fixture) proxy(around func(body []byte, forward func())) (addr string) {
	target := r.addr
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: target})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body) // the server refuses one that is cut short
		req.Body = io.NopCloser(bytes.NewReader(body))
		reply := httptest.NewRecorder()
		around(body, func() { proxy.ServeHTTP(reply, req) })
		w.WriteHeader(reply.Code)
		fmt.Fprint(w, strings.ReplaceAll(reply.Body.String(), target, req.Host)) // or the client would find the server
	}))
	r.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
