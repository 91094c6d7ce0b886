package api

// A Change is what became of a key or, in a watch of members, of a member.
type Change struct {
	Key     string  `json:"key,omitzero"`
	Value   []byte  `json:"value,omitzero"`
	Version uint64  `json:"version,omitzero"`
	Member  *Member `json:"member,omitzero"`
	// Deleted says that the key is gone, or that the job no longer lists the member.
	Deleted bool `json:"deleted,omitzero"`
}

// Name returns the key, or the member's ID.
func (c Change) Name() string {
	if c.Member != nil {
		return c.Member.ID
	}
	return c.Key
}

// Changes is the reply to a watch.
type Changes struct {
	Changes []Change `json:"changes"`
	// Cursor is where to go on from, on any server.
	Cursor string `json:"cursor"`
	// Reset says that the changes up to Cursor are not known: list, and then go on from it.
	Reset bool `json:"reset,omitzero"`
	// More says that the next reply is ready already.
	More bool `json:"more,omitzero"`
}
