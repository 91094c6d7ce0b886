package transport

import (
	"net/http"

	"github.com/nsd/nsd/api"
)

type serverRef struct {
	ID string `json:"id" in:"path"`
}

func status(c *call, _ none) (api.Status, error) { return c.backend.Status(), nil }
func health(c *call, _ none) (api.Health, error) { return c.backend.Health(c.r.Context()), nil }

func removeServer(c *call, p serverRef) (api.Empty, error) {
	err := c.backend.Remove(c.r.Context(), p.ID)
	c.audit(err, "remove_server", "server", p.ID)
	return api.Empty{}, err
}

func transfer(c *call, req api.Transfer) (api.Leadership, error) {
	leader, err := c.backend.Transfer(c.r.Context(), req.ID)
	c.audit(err, "transfer", "leader", leader)
	return api.Leadership{Leader: leader}, err
}

func upgrade(c *call, _ none) (api.Upgraded, error) {
	format, err := c.backend.Upgrade(c.r.Context())
	c.audit(err, "upgrade", "format", format)
	return api.Upgraded{Format: format}, err
}

func verify(c *call, _ none) (api.Verification, error) {
	if err := c.take(c.audits, 1); err != nil {
		return api.Verification{}, err
	}
	defer c.release(c.audits, 1)
	return c.backend.Verify(c.r.Context())
}

func live(c *call) error {
	c.send(http.StatusOK, textType, []byte("ok\n"))
	return nil
}

func ready(c *call) error {
	if err := c.backend.Ready(); err != nil {
		return api.Unavailable.Errorf("%s", api.AsError(err).Message)
	}
	return live(c)
}

func metricsPage(c *call) error {
	c.metrics.page.ServeHTTP(c.w, c.r)
	return nil
}

func openAPI(c *call) error {
	c.send(http.StatusOK, yamlType, []byte(api.OpenAPI()))
	return nil
}
