package browser

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/testkit/testcluster"
)

const (
	writeToken = "write-token"
	readToken  = "read-tökén"
)

type object = map[string]any

// A fixture is a cluster, and a browser that looks at its first node.
type fixture struct {
	*browser
	cluster *testcluster.Cluster
	node    *testcluster.Node
	ca      *testcluster.CA
	http    *http.Client
	token   string // of its writes
	writes  int
}

// newFixture starts no node.
func newFixture(t *testing.T, config testcluster.Config) *fixture {
	t.Parallel()
	b := newBrowser(t)
	var transport http.Transport
	if config.CA != nil {
		transport.TLSClientConfig = config.CA.ClientTLS()
	}
	cluster := testcluster.New(t, config)
	return &fixture{browser: b, cluster: cluster, node: cluster.Nodes[0], ca: config.CA, http: &http.Client{Transport: &transport}, token: config.Token}
}

func (s *fixture) start() {
	s.cluster.StartAll()
	s.cluster.WaitReady()
}

func tokenFile(t *testing.T, token string) string {
	file := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(file, []byte(token), 0o600))
	return file
}

type step struct {
	name string
	run  func(*fixture)
}

// follow runs steps until one fails, and then checks that the page had no error.
func (s *fixture) follow(steps []step) {
	t := s.t
	for _, step := range steps {
		passed := t.Run(step.name, func(t *testing.T) {
			s.t = t
			step.run(s)
		})
		if s.t = t; !passed {
			s.screenshot(t.Name())
			break
		}
	}
	_, pageErrors := s.seen()
	for _, message := range pageErrors {
		t.Error(message)
	}
}

func (s *fixture) logIn(token string) {
	s.sees("#login", "needs a token")
	s.types("#token", token)
	s.click("#login button")
}

// write sends a request such as "POST /v1/jobs", riding out elections, and decodes its reply.
func (s *fixture) write(line string, body, reply any) {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	sent, err := json.Marshal(body)
	check(s.t, err)
	s.writes++
	testcluster.Eventually(s.t, line, func() error {
		req, err := http.NewRequestWithContext(s.t.Context(), method, s.node.URL(path), bytes.NewReader(sent))
		check(s.t, err)
		req.Header.Set("Authorization", "Bearer "+s.token)
		req.Header.Set("Idempotency-Key", fmt.Sprint(s.writes))
		resp, err := s.http.Do(req)
		check(s.t, err)
		defer resp.Body.Close()
		got, err := io.ReadAll(resp.Body)
		check(s.t, err)
		switch {
		case resp.StatusCode >= http.StatusInternalServerError:
			return fmt.Errorf("%s", got)
		case bytes.Contains(got, []byte(`{"error":`)):
			s.t.Fatalf("%s: %.500s", line, got)
		case reply != nil:
			check(s.t, json.Unmarshal(got, reply))
		}
		return nil
	})
}

type member struct {
	ID          string
	Incarnation uint64
}

// each writes n operations in batches, and returns their results as members.
func (s *fixture) each(n int, op func(i int) object) (members []member) {
	s.t.Helper()
	var ops []object
	for i := range n {
		ops = append(ops, op(i))
	}
	for batch := range slices.Chunk(ops, api.MaxBatch) {
		var reply struct{ Results []member }
		s.write("POST /v1/batch", object{"ops": batch}, &reply)
		members = append(members, reply.Results...)
	}
	return members
}

// nsd starts a client command, which is killed when the test ends.
func (s *fixture) nsd(args ...string) *exec.Cmd {
	cmd := testcluster.Command(s.t, args...)
	cmd.Env = append(cmd.Env, "NSD_ADDR="+s.node.HTTP)
	check(s.t, cmd.Start())
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill() // fails only if it has ended
		_ = cmd.Wait()
	})
	return cmd
}
