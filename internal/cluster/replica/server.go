package replica

import (
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/cluster/peer"
)

// A server is a member of the cluster.
type server struct {
	ID         raft.ServerID // its name, "/", and its folder's instance ID
	Raft, HTTP string
	Voter      bool
}

func (s server) name() string {
	name, _, _ := strings.Cut(string(s.ID), "/")
	return name
}

// address is what Raft stores for the server and hands back when it dials. It
// has the ID, for the handshake, and the HTTP address, so that the configuration
// alone describes the cluster.
func (s server) address() raft.ServerAddress {
	return raft.ServerAddress(string(s.ID) + " " + s.Raft + " " + s.HTTP)
}

func serverAt(address raft.ServerAddress) server {
	id, rest, _ := strings.Cut(string(address), " ")
	raftAddr, httpAddr, _ := strings.Cut(rest, " ")
	return server{ID: raft.ServerID(id), Raft: raftAddr, HTTP: httpAddr}
}

func (s server) target() peer.Target { return peer.Target{ID: string(s.ID), Addr: s.Raft} }

// inRaft returns the server as a voter of a new cluster.
func (s server) inRaft() raft.Server {
	return raft.Server{ID: s.ID, Address: s.address(), Suffrage: raft.Voter}
}

func (s server) isIn(config raft.Configuration) bool {
	return slices.ContainsFunc(config.Servers, func(listed raft.Server) bool { return listed.ID == s.ID })
}

// header starts a message of Raft's from the server.
func (s server) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.ID), Addr: []byte(s.address())}
}

func (s server) reply() api.Server {
	return api.Server{ID: s.name(), HTTP: s.HTTP, Raft: s.Raft, Voter: s.Voter}
}

// A serverList is the servers of a configuration.
type serverList []server

// servers returns the latest configuration that this server has, by name.
func (r *Replica) servers() serverList {
	listed := r.raft.GetConfiguration().Configuration().Servers
	servers := make(serverList, len(listed))
	for i, s := range listed {
		servers[i] = serverAt(s.Address)
		servers[i].Voter = s.Suffrage == raft.Voter
	}
	slices.SortFunc(servers, func(a, b server) int { return strings.Compare(a.name(), b.name()) })
	return servers
}

func (servers serverList) find(match func(server) bool) (server, bool) {
	if i := slices.IndexFunc(servers, match); i >= 0 {
		return servers[i], true
	}
	return server{}, false
}

func (servers serverList) byID(id raft.ServerID) (server, bool) {
	return servers.find(func(s server) bool { return s.ID == id })
}

func (servers serverList) byName(name string) (server, error) {
	s, ok := servers.find(func(s server) bool { return s.name() == name })
	if !ok {
		return s, api.NotFound.Errorf("the cluster has no server %q; `nsd status` lists them", name)
	}
	return s, nil
}

func (servers serverList) without(id raft.ServerID) serverList {
	return slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return s.ID == id })
}

// margin returns by how many the voters for whom counts is true exceed a
// quorum. It is negative if they are too few.
func (servers serverList) margin(counts func(server) bool) int {
	var voters, counted int
	for _, s := range servers {
		if s.Voter {
			voters++
			if counts(s) {
				counted++
			}
		}
	}
	return counted - (voters/2 + 1)
}

// An answer is one server's reply, or why there is none.
type answer[Reply any] struct {
	reply Reply
	err   error
}

// gather asks all servers at once.
func gather[Reply any](servers serverList, ask func(server) (Reply, error)) map[raft.ServerID]answer[Reply] {
	var (
		mu      sync.Mutex
		asking  sync.WaitGroup
		answers = map[raft.ServerID]answer[Reply]{}
	)
	for _, s := range servers {
		asking.Go(func() {
			reply, err := ask(s)
			mu.Lock()
			defer mu.Unlock()
			answers[s.ID] = answer[Reply]{reply, err}
		})
	}
	asking.Wait()
	return answers
}

// isQuorum reports whether this server is the only voter.
func (r *Replica) isQuorum() bool {
	return r.servers().margin(func(s server) bool { return s.ID == r.self.ID }) >= 0
}
