package nsd

import "context"

// Handle makes POST /v1/handlers/{name} on this server call h with the request's
// body, and answer with the bytes that h returns. It may be called at any time,
// once for each name.
//
// A handler is not replicated: it runs on the node that was asked, for callers
// with an admin token, and concurrently. Its context ends when the caller hangs
// up. An *api.Error reaches the caller as it is; any other error, or a panic,
// becomes handler_failed.
func (s *Server) Handle(name string, h func(ctx context.Context, body []byte) ([]byte, error)) error {
	return s.http.Handle(name, h)
}

// HandleWriters is [Server.Handle] for a handler that every token that may write can
// call, such as a job's. h is given the caller's namespace, and must keep teams apart itself.
func (s *Server) HandleWriters(name string, h func(ctx context.Context, namespace string, body []byte) ([]byte, error)) error {
	return s.http.HandleWriters(name, h)
}
