package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/client"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

func TestOneTeamCannotCrowdOutTheOthers(t *testing.T) {
	t.Parallel()
	for name, flood := range map[string]struct {
		line, rest string
		count      int
	}{
		"waits":              {"GET /v1/tags/never?wait=5m", "\r\n", 520},
		"endless bodies":     {"POST /v1/tags", "Content-Length: 99\r\n\r\n{", 700},
		"endless heartbeats": {"POST /v1/jobs/0/members/m/heartbeat", "Content-Length: 99\r\n\r\n{", 700},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, file := t.Context(), filepath.Join(t.TempDir(), "token")
			must(t, os.WriteFile(file, []byte("admin"), 0o600))
			c := testcluster.Start(t, 1, "--token-file", file)
			limitFiles(t, c.Nodes[0].Pid(), 1024)
			as := func(token string) *client.Client {
				cl, err := client.New(client.Config{Addrs: c.Addrs(), Token: token, Patience: 10 * time.Second})
				must(t, err)
				t.Cleanup(cl.Close)
				return cl
			}
			admin := as("admin")
			team := func(name string) (secret string) {
				_, err := admin.PutNamespace(ctx, api.PutNamespace{Name: name})
				must(t, err)
				secret, _, err = admin.CreateToken(ctx, name, api.WriteAccess, name)
				must(t, err)
				return secret
			}
			a, b := team("a"), as(team("b"))

			var refused atomic.Int64
			for range flood.count {
				conn := say(t, c.Nodes[0].HTTP, flood.line+" HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer "+a+"\r\n"+flood.rest)
				go func() {
					if line, _ := bufio.NewReader(conn).ReadString('\n'); strings.Contains(line, fmt.Sprint(http.StatusTooManyRequests)) {
						refused.Add(1)
					}
				}()
			}
			testcluster.Eventually(t, "all past the team's share to be refused", func() error {
				if n := refused.Load(); n < int64(flood.count/4) {
					return fmt.Errorf("only %d are", n)
				}
				return nil
			})

			_, err := b.AssignTag(ctx, "tag")
			must(t, err)
			_, err = b.Tag(ctx, "tag", client.Wait(time.Minute))
			must(t, err)
			job, err := b.CreateJob(ctx, api.CreateJob{Roles: map[string]api.Role{"worker": {Min: 1}}})
			must(t, err)
			_, err = b.Register(ctx, api.Register{Job: job.Job, ID: "m"}, client.Wait(time.Minute))
			must(t, err)
			team("c")
		})
	}
}
