package e2e

import "strings"

// A step is a request, its idempotency key and its body.
type step struct{ call, key, body string }

// writes puts something into every table. It is run for each part of a fixture, with its words filled in.
var writes = []step{
	{"POST /v1/tags", "", `{"name":"checkpoint NAME"}`},
	{"POST /v1/tags", "key NAME", ``},
	{"POST /v1/types", "", `{"name":"größe NAME"}`},
	{"POST /v1/cells", "", `{"site":"lab","resource":"NAME"}`},
	{"POST /v1/cells/0/nodes", "", `{"names":["node NAME"]}`},
	{"POST /v1/jobs", "", `{"name":"NAME","cell":0}`},
	{"POST /v1/jobs", "", `{"parent":0}`},
	{"POST /v1/jobs/0/vpids", "", `{"count":16}`},
	{"POST /v1/names", "", ``},
	{"DELETE /v1/jobs/1", "", ``},
	{"PATCH /v1/limits", "", `{"max_type":1000}`},

	// No timer runs out: the periods are long, and the job seals by being full.
	{"POST /v1/jobs", "", `{"roles":{"w":{"min":2}},"ttl_ms":86400000,"settle_ms":86400000,"rejoin_ms":86400000}`},
	{"PUT /v1/jobs/JOB/members/a", "", `{"ip":"10.0.0.1","host":"h","pid":7,"slots":2,"data":"NAME"}`},
	{"PUT /v1/jobs/JOB/members/b", "", `{"ip":"10.0.0.2"}`},
	{"POST /v1/jobs/JOB/reform", "", `{"generation":1,"failure":{"rank":1,"host":"h","message":"NAME"}}`},
	{"PUT /v1/jobs/JOB/members/a", "", `{"incarnation":1}`},
	{"PUT /v1/jobs/JOB/members/b", "member NAME", `{"ip":"10.0.0.2","replace":true,"rank":0}`},
	{"PUT /v1/jobs/JOB/members/spare", "", `{"ip":"10.0.0.3"}`},
	{"PUT /v1/jobs/JOB/members/gone", "", `{"ip":"10.0.0.4"}`},
	{"PUT /v1/jobs/JOB/groups/g/members/gone", "", ``},
	{"DELETE /v1/jobs/JOB/members/gone", "", ``},
	{"PUT /v1/jobs/JOB/groups/g/members/a", "", ``},
	{"PUT /v1/jobs/JOB/groups/g/members/b", "", ``},
	{"DELETE /v1/jobs/JOB/groups/g/members/b", "", ``},
	{"POST /v1/jobs/JOB/barriers/passed", "", `{"member":"a","incarnation":1,"generation":2}`},
	{"POST /v1/jobs/JOB/barriers/passed", "", `{"member":"b","incarnation":3,"generation":2}`},
	{"POST /v1/jobs/JOB/barriers/open", "", `{"member":"a","incarnation":1,"generation":2}`},
	{"POST /v1/jobs/JOB/barriers/deleted", "", `{"member":"a","incarnation":1,"generation":2}`},
	{"DELETE /v1/jobs/JOB/barriers/deleted", "", ``},

	{"PUT /v1/meta/of/JOB", "", `NAME`},
	{"POST /v1/meta/count?add=5", "", ``},
	{"PUT /v1/jobs/JOB/meta/owned?owner=a&incarnation=1", "", `größe`},
	{"PUT /v1/jobs/JOB/meta/empty", "", ``},
	{"PUT /v1/jobs/JOB/meta/x", "", `1`},
	{"PUT /v1/jobs/JOB/meta/y/1", "", `1`},
	{"DELETE /v1/jobs/JOB/meta/x", "", ``},
	{"DELETE /v1/jobs/JOB/meta?prefix=y/", "", ``},

	// Tasks 0 to 4 end as done, dead, pending, running and canceled.
	{"POST /v1/jobs/JOB/tasks", "", `{"tasks":[{"payload":"MA==","name":"first"},{"payload":"MQ==","max_attempts":1},` +
		`{"payload":"Mg=="},{"payload":"Mw=="},{"payload":""}]}`},
	{"POST /v1/jobs/JOB/tasks/claim", "claim NAME", `{"member":"a","incarnation":1,"max":4,"holding":[]}`},
	{"POST /v1/jobs/JOB/tasks/0/complete", "", `{"attempt":1,"result":"b2s="}`},
	{"POST /v1/jobs/JOB/tasks/1/fail", "", `{"attempt":1,"message":"NAME"}`},
	{"POST /v1/jobs/JOB/tasks/2/reject", "", `{"attempt":1}`},
	{"DELETE /v1/jobs/JOB/tasks/4", "", ``},
	{"POST /v1/jobs/JOB/queue/drain", "", ``},
}

// jobProbes shows what writes left in JOB, and then its counters.
var jobProbes = []step{
	{"GET /v1/jobs/JOB/members", "", ``},
	{"GET /v1/jobs/JOB/groups/g", "", ``},
	{"GET /v1/jobs/JOB/barriers", "", ``},
	{"GET /v1/jobs/JOB/meta", "", ``},
	{"GET /v1/jobs/JOB/tasks", "", ``},
	{"GET /v1/jobs/JOB/queue", "", ``},
	{"PUT /v1/jobs/JOB/members/b", "member NAME", `{"ip":"10.0.0.2","replace":true,"rank":0}`},
	{"POST /v1/jobs/JOB/tasks/claim", "claim NAME", `{"member":"a","incarnation":1,"max":4,"holding":[]}`},
	{"POST /v1/jobs/JOB/barriers/passed", "", `{"member":"a","incarnation":1,"generation":2}`},
	{"POST /v1/jobs/JOB/barriers/open", "", `{"member":"b","incarnation":3,"generation":2}`},
	{"DELETE /v1/jobs/JOB/members/a", "", ``}, // takes its key, its group and its task along
	{"GET /v1/jobs/JOB/meta", "", ``},
	{"GET /v1/jobs/JOB/groups/g", "", ``},
	{"PUT /v1/jobs/JOB/members/next", "", `{"ip":"10.0.0.5"}`},
	{"POST /v1/jobs/JOB/tasks", "", `{"tasks":[{"payload":"","name":"first"},{"payload":""}]}`},
	{"POST /v1/jobs/JOB/queue/resume", "", ``},
	{"POST /v1/jobs/JOB/tasks/claim", "", `{"member":"next","incarnation":6,"max":9}`},
}

// probes shows all that writes left: the tables, the keys and then the counters.
var probes = []step{
	{"GET /v1/dump", "", ``},
	{"GET /v1/jobs", "", ``},
	{"GET /v1/cells/0/nodes", "", ``},
	{"GET /v1/limits", "", ``},
	{"GET /v1/meta", "", ``},
	{"POST /v1/tags", "key in the snapshot", ``},
	{"POST /v1/tags", "key in the log", ``},
	{"POST /v1/tags", "", ``},
	{"POST /v1/types", "", `{"name":"next"}`},
	{"POST /v1/cells", "", `{"site":"lab","resource":"next"}`},
	{"POST /v1/cells/0/nodes", "", `{"names":["next"]}`},
	{"POST /v1/names", "", ``},
	{"POST /v1/meta/count?add=1", "", ``},
}

// teamWrites and ownWrites add what only format 2 stores.
var teamWrites = []step{
	{"PUT /v1/namespaces/TEAM", "", `{"quota_bytes":8388608}`},
	{"PUT /v1/namespaces/deleted-TEAM", "", ``},
	{"DELETE /v1/namespaces/deleted-TEAM", "", ``},
	{"PUT /v1/tokens/TEAM", "", `{"sha256":"HASH","access":"write","namespace":"TEAM"}`},
	{"PUT /v1/tokens/revoked", "", `{"sha256":"` + strings.Repeat("0", 64) + `","access":"admin"}`},
	{"DELETE /v1/tokens/revoked", "", ``},
}

// ownWrites are made with the team's token.
var ownWrites = []step{
	{"POST /v1/tags", "key NAME", ``},
	{"POST /v1/types", "", `{"name":"NAME"}`},
	{"PUT /v1/meta/key", "", `NAME`},

	{"POST /v1/jobs", "", `{"name":"train","roles":{"w":{"min":1}},"ttl_ms":86400000,"settle_ms":86400000,"rejoin_ms":86400000}`},
	{"PUT /v1/jobs/OWN/members/a", "", `{"ip":"10.0.0.1","host":"h1"}`},
	{"PUT /v1/jobs/OWN/members/spare", "", `{"ip":"10.0.0.2","host":"h2"}`},
	{"POST /v1/jobs/OWN/reform", "", `{"generation":1,"failure":{"rank":0,"host":"h1","message":"NAME"},"member":"a","output":"Traceback"}`},
	{"POST /v1/jobs/OWN/events", "", `{"generation":1,"member":"a","message":"stacks","output":"größe"}`},
	{"POST /v1/jobs/OWN/exclude", "", `{"name":"h2"}`},
	{"PUT /v1/jobs/OWN/members/a", "", `{"incarnation":1}`},

	// Task 0 ends as done, 1 as failed on this worker, 2 as running and 3 as claimed ahead.
	{"POST /v1/jobs/OWN/tasks", "", `{"tasks":[{"payload":"MA=="},{"payload":"MQ=="},{"payload":"Mg=="},{"payload":"Mw=="}]}`},
	{"POST /v1/jobs/OWN/tasks/claim", "", `{"member":"a","incarnation":1,"max":3,"skip_failed":true}`},
	{"POST /v1/jobs/OWN/tasks/claim", "", `{"member":"a","incarnation":1,"skip_failed":true,"ahead":true}`},
	{"POST /v1/jobs/OWN/tasks/0/complete", "", `{"attempt":1,"result":"b2s="}`},
	{"POST /v1/jobs/OWN/tasks/1/fail", "", `{"attempt":1,"message":"NAME"}`},

	{"POST /v1/jobs", "", `{"name":"canceled"}`},
	{"POST /v1/jobs/NEXT/cancel", "", ``},
}

// teamProbes shows what teamWrites left.
var teamProbes = []step{
	{"GET /v1/namespaces", "", ``},
	{"GET /v1/tokens", "", ``},
	{"PUT /v1/namespaces/deleted-TEAM", "", ``},
}

// ownProbes shows what ownWrites left, and then its counters.
var ownProbes = []step{
	{"GET /v1/whoami", "", ``},
	{"GET /v1/dump", "", ``},
	{"GET /v1/jobs", "", ``},
	{"GET /v1/jobs/OWN/events", "", ``},
	{"GET /v1/jobs/OWN/members", "", ``},
	{"GET /v1/jobs/OWN/tasks", "", ``},
	{"GET /v1/meta", "", ``},
	{"POST /v1/tags", "key NAME", ``},
	{"POST /v1/tags", "", ``},
	{"PUT /v1/jobs/OWN/members/excluded", "", `{"ip":"10.0.0.2","host":"h2"}`},
}
