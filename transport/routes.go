package transport

import (
	"github.com/nsd/nsd/api"
	"github.com/nsd/nsd/fsm"
)

// routeTable returns every route. Each write is also an operation of a batch.
func routeTable() []route {
	routes := []route{
		write[api.AssignTag]("POST /v1/tags"),
		lookup("GET /v1/tags/{name}", fsm.TagTopic, getTag),
		list("GET /v1/tags", listTags, func(t api.Tag) uint32 { return t.Tag }),

		write[api.DefineType]("POST /v1/types"),
		lookup("GET /v1/types/{name}", fsm.TypeTopic, getType),
		list("GET /v1/types", listTypes, func(t api.Type) uint32 { return t.Type }),

		write[api.CreateCell]("POST /v1/cells"),
		read("GET /v1/cells/{cell}", getCell),
		list("GET /v1/cells", listCells, func(c api.Cell) uint32 { return c.Cell }),
		write[api.AddNodes]("POST /v1/cells/{cell}/nodes"),
		read("GET /v1/cells/{cell}/nodes/{node}", getNode),
		list("GET /v1/cells/{cell}/nodes", listNodes, func(n api.Node) uint32 { return n.Node }),

		write[api.CreateJob]("POST /v1/jobs"),
		read("GET /v1/jobs/{job}", getJob),
		list("GET /v1/jobs", listJobs, func(j api.Job) uint32 { return j.Job }),
		write[api.DeleteJob]("DELETE /v1/jobs/{job}"),
		write[api.ReserveVpids]("POST /v1/jobs/{job}/vpids"),
		list("GET /v1/jobs/{job}/peers", listPeers, func(p api.Peer) uint32 { return p.Name.Vpid }),
		write[api.CreateName]("POST /v1/names"),

		read("GET /v1/limits", getLimits),
		write[api.SetLimits]("PATCH /v1/limits"),

		endpoint("GET /v1/dump", dumpNames),
		endpoint("GET /v1/dump/{kind}", dumpKind),
		endpoint("GET /v1/backup", backup).allow(writers),
		answer("GET /v1/hash", hash),

		answer("GET /v1/status", status),
		answer("GET /v1/cluster", health),
		answer("DELETE /v1/cluster/servers/{id}", removeServer),
		answer("POST /v1/cluster/transfer", transfer),
		answer("POST /v1/cluster/verify", verify),

		{pattern: "GET /livez", handle: live, needs: anyone},
		{pattern: "GET /readyz", handle: ready, needs: anyone},
		{pattern: "GET /metrics", handle: metricsPage, needs: readers},
		{pattern: "GET /openapi.yaml", handle: openAPI, needs: readers},
	}
	return append(routes, batch("POST /v1/batch", routes))
}
