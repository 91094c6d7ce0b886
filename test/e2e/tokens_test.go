package e2e

import (
	"errors"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestTheServersTokenIsReplacedWithNoRestart(t *testing.T) {
	t.Parallel()
	with := func(token string) func(*client.Config) { return func(cfg *client.Config) { cfg.Token = token } }
	configs := founders(t)
	for i := range configs {
		configs[i].Token, configs[i].OtherTokens = "old", []string{"new"}
	}
	servers := start(t, configs...)
	wantLine(t, servers[0].SetTokens(nil, nil), "only a restart")
	wantLine(t, servers[0].SetTokens([]string{"old", "new"}, []string{"new"}), "make them differ")
	for _, tokens := range [][]string{{"new", "old"}, {"new"}} {
		for _, s := range servers {
			must(t, s.SetTokens(tokens, nil))
			assigns(t, connect(t, s, with("new")), "x", 0)
			_, err := connect(t, s, with("new")).NewTag(t.Context())
			must(t, err)
		}
	}
	for _, s := range servers {
		old := connect(t, s, with("old"))
		testcluster.Eventually(t, "a refusal of the old token", func() error {
			if _, err := old.Status(t.Context()); !errors.Is(err, api.Unauthorized) {
				return errors.Join(errors.New("it was not refused"), err)
			}
			return nil
		})
	}
	wantEqual(t, connect(t, servers[0], with("new")), 3)
}
