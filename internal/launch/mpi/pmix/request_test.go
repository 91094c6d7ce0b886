package pmix

import (
	"errors"
	"strings"
	"testing"

	"github.com/nsd/nsd/internal/launch/mpi"
)

// option is a publish whose one info has yet to get its value.
func option(k kind) encoder { return command(cmdPublish).field().uint32(0).list(1).info("a", k) }

func TestMalformedRequestsAreRefused(t *testing.T) {
	nested := option(kindArray)
	for range 1000 {
		nested = nested.kind(kindArray).size(1)
	}
	for want, body := range map[string]encoder{
		"ends too soon":            option(kindString).uint32(1 << 30),
		"has 2 items in place":     encoder{}.uint32(2),
		"a size is no number":      command(cmdFence).field().kind(kindString),
		"longer than its message":  command(cmdFence).list(1 << 30),
		"nested more than":         nested,
		"a spawn has no program":   command(cmdSpawn).none().none(),
		"and 1 rank or more":       spawn("secret", -1),
		"a spawn needs a program,": spawn("", 1),
	} {
		_, err := parseRequest(body)
		if !errors.Is(err, errMalformed) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	p := mpi.Proc{World: "w", Rank: mpi.AllRanks}
	for _, seed := range []encoder{
		greeting(p, "v3")[headerBytes:], commit("a", "b"), get(p, "key"), publish("name", 1), awaitName("name", 1), spawn("program", 2),
		command(cmdMakeGroup).field().string("g").procs(p, p), option(kindArray).kind(kindInfo).size(1).info("b", kindProc).proc(p),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if h, err := parseHandshake(body); err == nil && h.Rank < mpi.AllRanks {
			t.Fatalf("a handshake is of rank %d", h.Rank)
		}
		req, err := parseRequest(body)
		if errors.Is(err, errMalformed) || errors.Is(err, errUnsupported) {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		if items := len(req.procs) + len(req.keys) + len(req.infos); items > len(body) || req.cmd == cmdGet && len(req.procs) != 1 {
			t.Fatalf("%d bytes have become %+v", len(body), req)
		}
		for _, p := range req.spawn.Programs {
			if p.Ranks < 1 || p.Args[0] == "" {
				t.Fatalf("the program %+v cannot be started", p)
			}
		}
	})
}
