package api

// Usage says what uses the space, in the estimated bytes that the quotas count.
type Usage struct {
	// UsedBytes and QuotaBytes are the whole cluster's, and zero in a reply about one namespace.
	UsedBytes  int64 `json:"used_bytes,omitzero"`
	QuotaBytes int64 `json:"quota_bytes,omitzero"`
	// Namespaces has the largest first.
	Namespaces []NamespaceUsage `json:"namespaces"`
}

// NamespaceUsage is one namespace's part of a [Usage].
type NamespaceUsage struct {
	Namespace
	Kinds KindBytes `json:"kinds"`
	// Jobs are those that hold the most, the largest first.
	Jobs []JobUsage `json:"jobs"`
}

// JobUsage is what a job's members, keys, tasks and events take.
type JobUsage struct {
	Job       uint32    `json:"job"`
	Label     string    `json:"label,omitzero"`
	UsedBytes int64     `json:"used_bytes"`
	Kinds     KindBytes `json:"kinds"`
}

// KindBytes has the bytes of each kind of data: tags, types, jobs, members, keys, tasks,
// events, locks, and replies, which are kept for retries. A kind that takes none is left out.
type KindBytes map[string]int64
