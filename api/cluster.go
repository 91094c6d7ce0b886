package api

// A NodeState is the part that a server plays in its cluster.
type NodeState string

// The states of a server.
const (
	Leader    NodeState = "leader"
	Follower  NodeState = "follower"
	Candidate NodeState = "candidate"
	Joining   NodeState = "joining" // not yet a voter of a founded cluster
)

// Status is one server's own view of its cluster.
type Status struct {
	ID           string    `json:"id"`
	State        NodeState `json:"state"`
	Leader       string    `json:"leader"` // a server's ID, or empty if none is known
	Term         uint64    `json:"term"`
	ClusterID    string    `json:"cluster_id"`
	Version      string    `json:"version"`
	AppliedIndex uint64    `json:"applied_index"`
	Servers      []Server  `json:"servers"`
	// Format is the cluster's, and MaxFormat the highest that this server reads.
	Format    int `json:"format,omitzero"`
	MaxFormat int `json:"max_format,omitzero"`
}

// Upgraded is the reply to an upgrade: the cluster's format.
type Upgraded struct {
	Format int `json:"format"`
}

// A Server is one node of the cluster. Its addresses are host:port.
type Server struct {
	ID    string `json:"id"`
	HTTP  string `json:"http"`
	Raft  string `json:"raft"`
	Voter bool   `json:"voter"`
}

// Hash is a digest of a server's whole state. Equal indexes give equal hashes.
type Hash struct {
	Index uint64 `json:"index"`
	Hash  string `json:"hash"`
}

// Health is what one server finds when it asks all of them how they are.
type Health struct {
	Leader  string         `json:"leader"`
	Servers []ServerHealth `json:"servers"`
	// Quorum says whether a leader and a majority of the voters answered.
	Quorum bool `json:"quorum"`
	// MayFail is how many more voters can be lost with the quorum kept.
	MayFail int `json:"may_fail"`
}

// ServerHealth is one server's part of a [Health].
type ServerHealth struct {
	Server
	// Error says why the server did not answer. The other fields are then zero.
	Error        string    `json:"error,omitzero"`
	State        NodeState `json:"state,omitzero"`
	Version      string    `json:"version,omitzero"`
	AppliedIndex uint64    `json:"applied_index"`
	Lag          uint64    `json:"lag"`                 // log entries behind the most advanced server
	MaxFormat    int       `json:"max_format,omitzero"` // the highest format that it reads
}

// Verification holds every server's hash at one index of the log.
type Verification struct {
	Index uint64 `json:"index"`
	// Equal says whether every server answered, and with the same hash.
	Equal   bool         `json:"equal"`
	Servers []ServerHash `json:"servers"`
}

// ServerHash is one server's part of a [Verification].
type ServerHash struct {
	ID    string `json:"id"`
	Hash  string `json:"hash,omitzero"`
	Error string `json:"error,omitzero"`
}

// Transfer asks the leader to hand over to the server ID or, if that is empty,
// to the one that is best placed.
type Transfer struct {
	ID string `json:"id,omitzero"`
}

// Leadership is the reply to a [Transfer].
type Leadership struct {
	Leader string `json:"leader"`
}
