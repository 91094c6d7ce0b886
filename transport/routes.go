package transport

import (
	"slices"

	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/internal/state/membership"
	"github.com/nsd/nsd/internal/state/notify"
)

// routeTable returns every route. A write is also an operation of a batch,
// unless it is of no use without its wait. A route is for admins unless it is in a
// group that inNamespace opens, or says whom to allow.
func routeTable() []route {
	routes := slices.Concat(inNamespace(nameRoutes(), memberRoutes(), metaRoutes(), taskRoutes(), lockRoutes()), accessRoutes(), operatorRoutes())
	return append(routes, batch("POST /v1/batch", routes))
}

func nameRoutes() []route {
	return []route{
		write[api.AssignTag]("POST /v1/tags"),
		lookup("GET /v1/tags/{name}", notify.Tag, getTag),
		list("GET /v1/tags", listTags, func(t api.Tag) uint32 { return t.Tag }),

		write[api.DefineType]("POST /v1/types"),
		lookup("GET /v1/types/{name}", notify.Type, getType),
		list("GET /v1/types", listTypes, func(t api.Type) uint32 { return t.Type }),

		write[api.CreateCell]("POST /v1/cells"),
		read("GET /v1/cells/{cell}", getCell),
		list("GET /v1/cells", listCells, func(c api.Cell) uint32 { return c.Cell }),
		write[api.AddNodes]("POST /v1/cells/{cell}/nodes"),
		read("GET /v1/cells/{cell}/nodes/{node}", getNode),
		list("GET /v1/cells/{cell}/nodes", listNodes, func(n api.Node) uint32 { return n.Node }),

		write[api.CreateJob]("POST /v1/jobs"),
		watch[jobQuery]("GET /v1/jobs/{job}"),
		list("GET /v1/jobs", listJobs, func(j listedJob) uint32 { return j.position }),
		write[api.DeleteJob]("DELETE /v1/jobs/{job}"),
		write[api.PruneJobs]("POST /v1/jobs/prune"),
		write[api.ReserveVpids]("POST /v1/jobs/{job}/vpids"),
		list("GET /v1/jobs/{job}/peers", listPeers, func(p api.Peer) uint32 { return p.Name.Vpid }),
		write[api.CreateName]("POST /v1/names"),

		read("GET /v1/limits", getLimits),
		write[api.SetLimits]("PATCH /v1/limits"),
		answer("GET /v1/spaces", getSpaces),
		answer("GET /v1/usage", getUsage),
		endpoint("GET /v1/dump", dumpNames),
		endpoint("GET /v1/dump/{kind}", dumpKind),
	}
}

func memberRoutes() []route {
	return []route{
		batched[api.Register](writeAndWait("PUT /v1/jobs/{job}/members/{id}", register)),
		watch[memberRef]("GET /v1/jobs/{job}/members/{id}"),
		list("GET /v1/jobs/{job}/members", listMembers, membership.Position),
		answer("POST /v1/jobs/{job}/members/{id}/heartbeat", heartbeat).keepsAlive(),
		write[api.Unregister]("DELETE /v1/jobs/{job}/members/{id}"),
		list("GET /v1/jobs/{job}/hosts", listHosts, func(h api.RankHost) uint32 { return h.Rank }),
		write[api.Reform]("POST /v1/jobs/{job}/reform"),
		write[api.Abort]("POST /v1/jobs/{job}/abort"),
		write[api.CancelJob]("POST /v1/jobs/{job}/cancel"),
		write[api.Exclude]("POST /v1/jobs/{job}/exclude"),
		endpoint("GET /v1/jobs/{job}/events", listEvents),
		write[api.AddOutput]("POST /v1/jobs/{job}/events"),

		write[api.JoinGroup]("PUT /v1/jobs/{job}/groups/{group}/members/{id}"),
		write[api.LeaveGroup]("DELETE /v1/jobs/{job}/groups/{group}/members/{id}"),
		list("GET /v1/jobs/{job}/groups/{group}/members", listGroup, func(m api.Member) string { return m.ID }),
		watch[groupQuery]("GET /v1/jobs/{job}/groups/{group}"),

		writeAndWait("POST /v1/jobs/{job}/barriers/{name}", arrive),
		write[api.DeleteBarrier]("DELETE /v1/jobs/{job}/barriers/{name}"),
		list("GET /v1/jobs/{job}/barriers", listBarriers, func(b api.OpenBarrier) string { return b.Name }),
	}
}

// metaRoutes returns the routes of a job's keys, and the same for the cluster's.
func metaRoutes() []route {
	inJob := func() []route {
		return []route{
			batched[api.PutMeta](rawEndpoint("PUT /v1/jobs/{job}/meta/{key...}", valueBody, putMeta)),
			endpoint("GET /v1/jobs/{job}/meta/{key...}", getMeta),
			batched[api.AddMeta](answer("POST /v1/jobs/{job}/meta/{key...}", addMeta)),
			batched[api.DeleteMeta](answer("DELETE /v1/jobs/{job}/meta/{key...}", deleteMeta)),
			list("GET /v1/jobs/{job}/meta", listMeta, func(m api.Meta) string { return m.Key }),
			batched[api.DeleteMetaPrefix](answer("DELETE /v1/jobs/{job}/meta", deleteMetaPrefix)),
			answer("GET /v1/jobs/{job}/watch", watchChanges),
		}
	}
	return append(inJob(), clusterWide(inJob())...)
}

func taskRoutes() []route {
	return []route{
		write[api.SubmitTasks]("POST /v1/jobs/{job}/tasks"),
		writeAndWait("POST /v1/jobs/{job}/tasks/claim", claim),
		write[api.CompleteTask]("POST /v1/jobs/{job}/tasks/{task}/complete"),
		write[api.FailTask]("POST /v1/jobs/{job}/tasks/{task}/fail"),
		write[api.RejectTask]("POST /v1/jobs/{job}/tasks/{task}/reject"),
		watch[taskRef]("GET /v1/jobs/{job}/tasks/{task}"),
		list("GET /v1/jobs/{job}/tasks", listTasks, func(t api.Task) uint64 { return t.Task }),
		write[api.RetryTask]("POST /v1/jobs/{job}/tasks/{task}/retry"),
		write[api.CancelTask]("DELETE /v1/jobs/{job}/tasks/{task}"),
		write[api.DeleteTasks]("DELETE /v1/jobs/{job}/tasks"),
		write[api.RetryTasks]("POST /v1/jobs/{job}/tasks/retry"),

		watch[queueQuery]("GET /v1/jobs/{job}/queue"),
		write[api.DrainQueue]("POST /v1/jobs/{job}/queue/drain"),
		write[api.ResumeQueue]("POST /v1/jobs/{job}/queue/resume"),
	}
}

func accessRoutes() []route {
	return []route{
		answer("GET /v1/whoami", whoAmI).allow(readers),

		unbatched[api.PutNamespace]("PUT /v1/namespaces/{name}"),
		answer("GET /v1/namespaces/{name}", getNamespace).allow(readers),
		pages("GET /v1/namespaces", listNamespaces, func(n api.Namespace) string { return n.Name }).allow(readers),
		unbatched[api.DeleteNamespace]("DELETE /v1/namespaces/{name}"),

		answer("PUT /v1/tokens/{name}", putToken),
		pages("GET /v1/tokens", listTokens, func(t api.Token) string { return t.Name }),
		unbatched[api.DeleteToken]("DELETE /v1/tokens/{name}"),
		unbatched[api.ResumeToken]("POST /v1/tokens/{name}/resume"),
	}
}

func operatorRoutes() []route {
	return []route{
		rawEndpoint("POST /v1/handlers/{name}", anyBody, callHandler).allow(writers), // if the handler does

		endpoint("GET /v1/backup", backup),
		answer("GET /v1/hash", hash).allow(clusterReaders),

		answer("GET /v1/status", status).allow(readers),
		answer("GET /v1/cluster", health).allow(readers),
		answer("DELETE /v1/cluster/servers/{id}", removeServer),
		answer("POST /v1/cluster/transfer", transfer),
		answer("POST /v1/cluster/upgrade", upgrade),
		answer("POST /v1/cluster/verify", verify),

		{pattern: "GET /livez", handle: live, needs: anyone},
		{pattern: "GET /readyz", handle: ready, needs: anyone},
		{pattern: "GET /metrics", handle: metricsPage, needs: clusterReaders},
		{pattern: "GET /openapi.yaml", handle: openAPI, needs: readers},
	}
}
