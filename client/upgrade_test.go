package client

import (
	"net/http"
	"testing"

	"github.com/nsd/nsd/api"
)

func TestWhatAServerDoesNotKnowNamesTheUpgrade(t *testing.T) {
	for _, refusal := range []*api.Error{
		{Code: api.NotFound, Message: `there is no route "/v1/limits"; /openapi.yaml lists them`},
		{Code: api.BadRequest, Message: `unknown query parameter "stale"; it takes none`},
		{Code: api.BadRequest, Message: `unknown field "max_tag"; remove it`},
		{Code: api.BadRequest, Message: `unknown op "set_limits"; give one of assign_tag`},
	} {
		m := newCluster(t, 1)
		m.servers[0].on("/v1/limits", func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusBadRequest)
			reply(w, api.ErrorReply{Error: refusal})
		})
		m.servers[0].on("/v1/batch", func(w http.ResponseWriter, _ *http.Request) {
			reply(w, map[string]any{"results": []api.ErrorReply{{Error: refusal}}})
		})
		c := connect(t, Config{Addrs: []string{m.servers[0].addr}})
		_, err := c.Limits(t.Context())
		wantError(t, err, api.Conflict, "nsd cluster upgrade", refusal.Message)
		_, err = c.SetLimits(t.Context(), api.SetLimits{})
		wantError(t, err, api.Conflict, "nsd cluster upgrade", refusal.Message)
	}
}
