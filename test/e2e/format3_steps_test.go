package e2e

import "strings"

// lockWrites and sweepWrites add what only format 3 stores, with the team's token. A part takes
// six leases, L1 to L6, and six fencing tokens, so L1 is also the first of those.
var lockWrites = []step{
	{"POST /v1/leases", "lease NAME", `{"ttl_ms":86400000}`},
	{"POST /v1/leases", "", `{"ttl_ms":86400000}`},
	{"POST /v1/leases", "", `{"ttl_ms":86400000}`},
	{"POST /v1/leases", "", `{"ttl_ms":86400000}`},
	{"POST /v1/leases", "", `{"ttl_ms":80000000}`},

	// The waiters are not in the order of their leases.
	{"POST /v1/locks/leader", "lock NAME", `{"lease":L1,"value":"NAME"}`},
	{"POST /v1/locks/leader", "", `{"lease":L3,"value":"next"}`},
	{"POST /v1/locks/leader", "", `{"lease":L4}`},
	{"POST /v1/locks/leader", "", `{"lease":L2,"value":"last"}`},
	{"POST /v1/locks/leader", "", `{"lease":L5,"try":true}`},
	{"POST /v1/locks/pool/größe", "", `{"lease":L2,"limit":2}`},
	{"POST /v1/locks/pool/größe", "", `{"lease":L1,"limit":2}`},
	{"POST /v1/locks/pool/größe", "", `{"lease":L3,"limit":2}`},
	{"POST /v1/locks/released", "", `{"lease":L2}`},
	{"DELETE /v1/locks/released?lease=L2", "", ``},
	{"PUT /v1/meta/leased?lease=L1", "", `NAME`},
	{"PUT /v1/meta/revoked?lease=L4", "", `NAME`},
	{"DELETE /v1/leases/L4", "", ``},
	{"POST /v1/batch", "", `{"if":[{"lock":"leader","fencing_token":L1},{"job":OWN,"key":"absent","version":0}],` +
		`"ops":[{"op":"put_meta","key":"guarded","value":"MQ=="}]}`},
	{"POST /v1/batch", "fenced NAME", `{"if":[{"lock":"released","fencing_token":L4}],"ops":[{"op":"delete_meta","key":"guarded"}]}`},

	// L6 times out.
	{"POST /v1/leases", "", `{"ttl_ms":3000}`},
	{"POST /v1/locks/inherited", "", `{"lease":L6}`},
	{"POST /v1/locks/inherited?wait=30s", "", `{"lease":L2}`},
}

var sweepWrites = []step{
	// Task 0 ends as done, 1 as retried, 2 as running, 3 as too large and 4 as pending.
	{"POST /v1/jobs", "", `{"name":"sized","ttl_ms":86400000}`},
	{"PUT /v1/jobs/SIZED/members/w", "", `{"ip":"10.0.0.1","host":"h"}`},
	{"PUT /v1/jobs/SIZED/members/lost", "", `{"ip":"10.0.0.2"}`},
	{"DELETE /v1/jobs/SIZED/members/lost?reason=killed", "", ``},
	{"POST /v1/jobs/SIZED/tasks", "", `{"tasks":[{"payload":"MA==","needs":{"gpus":1}},{"payload":"MQ==","needs":{"cpus":2},"max_attempts":1},` +
		`{"payload":"Mg==","needs":{"gpus":1,"cpus":3}},{"payload":"Mw==","needs":{"gpus":8}},{"payload":"NA==","needs":{"cpus":8}}]}`},
	{"POST /v1/jobs/SIZED/tasks/claim", "sized NAME", sizedClaim},
	{"POST /v1/jobs/SIZED/tasks/0/complete", "", `{"attempt":1,"result":"b2s=","took_ms":3,` +
		`"result_file":{"path":"/results/0","sha256":"` + strings.Repeat("ab", 32) + `","bytes":1048576}}`},
	{"POST /v1/jobs/SIZED/tasks/1/fail", "", `{"attempt":1,"message":"NAME","took_ms":2}`},
	{"POST /v1/jobs/SIZED/tasks/retry", "", ``},
	{"POST /v1/jobs/SIZED/meta/count?add=2&owner=w&incarnation=1", "", ``},

	// Tasks with no size are retried at one stroke. Then 0 dies again, and 1 stays ahead of 2.
	{"POST /v1/jobs", "", `{"name":"retried","ttl_ms":86400000}`},
	{"PUT /v1/jobs/RETRIED/members/w", "", `{"ip":"10.0.0.1"}`},
	{"POST /v1/jobs/RETRIED/tasks", "", `{"tasks":[{"payload":"MA==","max_attempts":1},{"payload":"MQ==","max_attempts":1}]}`},
	{"POST /v1/jobs/RETRIED/tasks/claim", "", `{"member":"w","incarnation":1,"max":2}`},
	{"POST /v1/jobs/RETRIED/tasks/0/fail", "", `{"attempt":1}`},
	{"POST /v1/jobs/RETRIED/tasks/1/fail", "", `{"attempt":1}`},
	{"POST /v1/jobs/RETRIED/tasks/retry", "", ``},
	{"POST /v1/jobs/RETRIED/tasks", "", `{"tasks":[{"payload":"Mg=="}]}`},
	{"POST /v1/jobs/RETRIED/tasks/claim", "", `{"member":"w","incarnation":1}`},
	{"POST /v1/jobs/RETRIED/tasks/0/fail", "", `{"attempt":2}`},

	{"POST /v1/jobs", "", `{"name":"empty"}`},
	{"POST /v1/jobs/EMPTY/tasks", "", `{"tasks":[]}`},
}

const sizedClaim = `{"member":"w","incarnation":1,"max":9,"capacity":{"gpus":2,"cpus":8},"free":{"gpus":2,"cpus":6}}`

// tokenWrites come before a restore, which suspends the tokens. Of each part's two, resumeWrites lets one in again.
var tokenWrites = []step{
	{"PUT /v1/tokens/suspended-TEAM", "", `{"sha256":"` + strings.Repeat("1", 60) + `DIGITS","access":"admin"}`},
	{"PUT /v1/tokens/resumed-TEAM", "", `{"sha256":"` + strings.Repeat("2", 60) + `DIGITS","access":"read"}`},
}

var resumeWrites = []step{
	{"POST /v1/tokens/resumed-TEAM/resume", "", ``},
	{"PUT /v1/namespaces/default", "", `{"quota_bytes":10000000JOB}`},
}

// lockProbes shows what lockWrites left, then the order of the waiters, and then the counters.
var lockProbes = []step{
	{"GET /v1/leases", "", ``},
	{"GET /v1/locks", "", ``},
	{"POST /v1/leases", "lease NAME", `{"ttl_ms":86400000}`},
	{"POST /v1/locks/leader", "lock NAME", `{"lease":L1,"value":"NAME"}`},
	{"DELETE /v1/leases/L1", "", ``}, // takes its key along
	{"GET /v1/locks", "", ``},
	{"GET /v1/meta", "", ``},
	{"POST /v1/leases", "", `{"ttl_ms":86400000}`},
}

// sweepProbes shows what sweepWrites left, and then the order of the tasks.
var sweepProbes = []step{
	{"GET /v1/jobs/SIZED/members", "", ``},
	{"GET /v1/jobs/SIZED/tasks", "", ``},
	{"GET /v1/jobs/SIZED/queue", "", ``},
	{"GET /v1/jobs/SIZED/meta", "", ``},
	{"GET /v1/jobs/RETRIED/tasks", "", ``},
	{"GET /v1/jobs/EMPTY/queue", "", ``},
	{"POST /v1/jobs/SIZED/tasks/claim", "sized NAME", sizedClaim},
	{"POST /v1/jobs/SIZED/tasks/claim", "", `{"member":"w","incarnation":1,"max":9,"capacity":{"gpus":8,"cpus":32}}`},
	{"POST /v1/jobs/RETRIED/tasks/retry", "", ``},
	{"POST /v1/jobs/RETRIED/tasks/claim", "", `{"member":"w","incarnation":1,"max":9}`},
}
