openapi: 3.0.3
info:
  title: nsd
  version: "1"
  description: |
    A replicated name service and job coordinator. Any server answers any request.

    Bodies, but for values and those of handlers, are JSON whatever their Content-Type, 1 MiB at most,
    and an empty one is `{}`.
    An unknown or repeated field or query parameter is refused. Clients must ignore reply fields, and tolerate
    states and error codes, that they do not know. A follower names the leader's HTTP address in the
    reply header `Nsd-Leader`.
security:
  - token: []
  - {}

paths:
  /v1/tags:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: assignTag
      x-batch-op: assign_tag
      summary: Get the tag of a name, or with no name a new tag
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/AssignTag" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Tag" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listTags
      summary: List tags
      parameters:
        - { name: tag, in: query, description: Only this one., schema: { type: integer, format: int64, minimum: 0 } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TagPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/tags/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getTag
      summary: Look a tag up, or wait for it
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Tag" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/types:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: defineType
      x-batch-op: define_type
      summary: Get the datatype ID of a name
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/DefineType" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Type" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listTypes
      summary: List datatypes
      parameters:
        - { name: type, in: query, description: Only this one., schema: { $ref: "#/components/schemas/ID" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TypePage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/types/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getType
      summary: Look a datatype up, or wait for it
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Type" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cells:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: createCell
      x-batch-op: create_cell
      summary: Get the cell of a site and resource
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/CreateCell" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Cell" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listCells
      summary: List cells
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/CellPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cells/{cell}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getCell
      summary: Read a cell
      parameters:
        - $ref: "#/components/parameters/cell"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Cell" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cells/{cell}/nodes:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: addNodes
      x-batch-op: add_nodes
      summary: Get the IDs of nodes, all or none
      parameters:
        - $ref: "#/components/parameters/cell"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/AddNodes" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/NodeIDs" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listNodes
      summary: List the nodes of a cell
      parameters:
        - $ref: "#/components/parameters/cell"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/NodePage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cells/{cell}/nodes/{node}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getNode
      summary: Read a node
      parameters:
        - $ref: "#/components/parameters/cell"
        - $ref: "#/components/parameters/node"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Node" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: createJob
      x-batch-op: create_job
      summary: Make a job, or get the one that has the name
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/CreateJob" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listJobs
      summary: List jobs, with at most one of name, children_of and descendants_of
      parameters:
        - { name: name, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: children_of, in: query, schema: { $ref: "#/components/schemas/ID" } }
        - { name: descendants_of, in: query, schema: { $ref: "#/components/schemas/ID" } }
        - { name: state, in: query, schema: { $ref: "#/components/schemas/JobState" } }
        - { name: label, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: active, in: query, schema: { type: boolean }, description: "not closed, with a live member or an unfinished task" }
        - { name: order, in: query, schema: { type: string, enum: [oldest, newest] } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/JobPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/prune:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: pruneJobs
      x-batch-op: prune_jobs
      summary: Delete some of the jobs that have long been idle; repeat with from until there is no next
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/PruneJobs" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Pruned" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getJob
      summary: Read a job, or wait until its epoch exceeds `after`
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteJob
      x-batch-op: delete_job
      summary: Delete a job that has no children and, unless forced, no live members
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: force, in: query, schema: { type: boolean } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/vpids:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: reserveVpids
      x-batch-op: reserve_vpids
      summary: Reserve consecutive vpids
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ReserveVpids" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/VpidRange" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/peers:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listPeers
      summary: List the process name of every reserved vpid
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/PeerPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/names:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: createName
      x-batch-op: create_name
      summary: Make a job and reserve its first vpid
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Process" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/spaces:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getSpaces
      summary: Read how full each ID space is
      parameters:
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Spaces" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/usage:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getUsage
      summary: Read what uses the space, in all namespaces that the token may read or in the one named
      parameters:
        - { name: jobs, in: query, description: How many jobs to list in each namespace, schema: { type: integer, minimum: 0, maximum: 1000, default: 10 } }
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Usage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/limits:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getLimits
      summary: Read the highest ID of each space
      parameters:
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Limits" } } }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: setLimits
      x-batch-op: set_limits
      summary: Change limits, all or none
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SetLimits" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Limits" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/members:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listMembers
      summary: List members by role and rank, the unranked last
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: role, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: vpid, in: query, schema: { $ref: "#/components/schemas/ID" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/MemberPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/members/{id}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: register
      x-batch-op: register
      summary: Register a member, and wait for its rank
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Register" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Member" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getMember
      summary: Read a member, or wait for its rank
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Member" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: unregister
      x-batch-op: unregister
      summary: End a membership
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/incarnation"
        - { name: done, in: query, schema: { type: boolean } }
        - { name: reason, in: query, schema: { type: string, maxLength: 200 }, description: "how the member was lost, if it was" }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Member" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/members/{id}/heartbeat:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: heartbeat
      summary: Say that a member is alive
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/id"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Heartbeat" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Pulse" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/hosts:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listHosts
      summary: List the host of each rank of a role
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: role, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/RankHostPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/reform:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: reform
      x-batch-op: reform
      summary: Open the generation after a sealed one
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Reform" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/abort:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: abort
      x-batch-op: abort
      summary: Fail a job
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Abort" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/cancel:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: cancelJob
      x-batch-op: cancel_job
      summary: Fail a job, and stop its running tasks
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/exclude:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: exclude
      x-batch-op: exclude
      summary: Put a member ID or a host out of a job, or let it back in
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Exclude" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/events:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listEvents
      summary: List a job's events, or wait for the next
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/EventPage" } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: addOutput
      x-batch-op: add_output
      summary: Add a failure event to a generation, such as the stacks of a stalled node
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/AddOutput" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/groups/{group}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getGroup
      summary: Read a group, or wait until its drains exceed `after`
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/group"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Group" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/groups/{group}/members:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listGroupMembers
      summary: List the members of a group
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/MemberPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/groups/{group}/members/{id}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: joinGroup
      x-batch-op: join_group
      summary: Put a live member into a group
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Group" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: leaveGroup
      x-batch-op: leave_group
      summary: Take a member out of a group
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/group"
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Group" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/barriers:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listBarriers
      summary: List the barriers that are not yet released
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/OpenBarrierPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/barriers/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: arrive
      summary: Arrive at a barrier, and wait for its release
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Arrive" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Barrier" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteBarrier
      x-batch-op: delete_barrier
      summary: Make a barrier's name ready for another use
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/meta:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listMeta
      summary: List the namespace's keys with their values
      parameters:
        - { name: prefix, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/MetaPage" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteMetaPrefix
      summary: Delete the keys that start with a prefix
      parameters:
        - { name: prefix, in: query, required: true, schema: { type: string } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/meta/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: putMeta
      summary: Set a key to the body, of 256 KiB at most
      parameters:
        - $ref: "#/components/parameters/metaKey"
        - $ref: "#/components/parameters/ifMatch"
        - $ref: "#/components/parameters/ifNoneMatch"
        - $ref: "#/components/parameters/keyLease"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/octet-stream: { schema: { type: string, format: binary } } }
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/json: { schema: { $ref: "#/components/schemas/MetaVersion" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getMeta
      summary: Read a value, or wait until its version is not `after`
      parameters:
        - $ref: "#/components/parameters/metaKey"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: addMeta
      summary: Add to a decimal counter
      parameters:
        - $ref: "#/components/parameters/metaKey"
        - { name: add, in: query, required: true, schema: { type: integer, format: int64 } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Counter" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteMeta
      summary: Delete a key
      parameters:
        - $ref: "#/components/parameters/metaKey"
        - $ref: "#/components/parameters/ifMatch"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/meta:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listJobMeta
      summary: List the job's keys with their values
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: prefix, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/MetaPage" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteJobMetaPrefix
      summary: Delete the keys that start with a prefix
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: prefix, in: query, required: true, schema: { type: string } }
        - { name: owner, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/meta/{key}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: putJobMeta
      summary: Set a key to the body, of 256 KiB at most
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/metaKey"
        - { name: owner, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/ifMatch"
        - $ref: "#/components/parameters/ifNoneMatch"
        - $ref: "#/components/parameters/keyLease"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/octet-stream: { schema: { type: string, format: binary } } }
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/json: { schema: { $ref: "#/components/schemas/MetaVersion" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getJobMeta
      summary: Read a value, or wait until its version is not `after`
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/metaKey"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - { name: generation, in: query, schema: { $ref: "#/components/schemas/Serial" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: addJobMeta
      summary: Add to a decimal counter
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/metaKey"
        - { name: add, in: query, required: true, schema: { type: integer, format: int64 } }
        - { name: owner, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          headers: { ETag: { $ref: "#/components/headers/ETag" } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Counter" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteJobMeta
      summary: Delete a key
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/metaKey"
        - $ref: "#/components/parameters/ifMatch"
        - { name: owner, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - $ref: "#/components/parameters/incarnation"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/watch:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: watch
      summary: Read the changes to the namespace's keys, or wait for one
      parameters:
        - { name: prefix, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/watchCursor"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Changes" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/watch:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: watchJob
      summary: Read the changes to the job's keys or members, or wait for one
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: members, in: query, description: "Watch members, and match the prefix against their IDs.", schema: { type: boolean } }
        - { name: prefix, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/watchCursor"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Changes" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: grantLease
      x-batch-op: grant_lease
      summary: Begin a lease
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/GrantLease" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Lease" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listLeases
      summary: List the leases that have not ended
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/LeasePage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{lease}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    delete:
      operationId: revokeLease
      x-batch-op: revoke_lease
      summary: End a lease, which frees its locks and deletes its keys
      parameters:
        - $ref: "#/components/parameters/lease"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/leases/{lease}/renew:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: renewLease
      summary: Keep a lease for another ttl; `fenced` once it has ended
      parameters:
        - $ref: "#/components/parameters/lease"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Lease" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/locks:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listLocks
      summary: List the locks in use
      parameters:
        - { name: prefix, in: query, schema: { type: string } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/LockPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/locks/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: acquireLock
      x-batch-op: acquire_lock
      summary: Take a lock, or join its queue and wait
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/AcquireLock" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Acquired" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getLock
      summary: Read a lock, or wait for a holder whose fencing token is above `after`
      parameters:
        - $ref: "#/components/parameters/name"
        - { name: after, in: query, schema: { $ref: "#/components/schemas/Index" } }
        - { name: lease, in: query, description: "Show no other holder, and wait while this lease is in the queue.", schema: { $ref: "#/components/schemas/Serial" } }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Lock" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: releaseLock
      x-batch-op: release_lock
      summary: Free a lock, or leave its queue
      parameters:
        - $ref: "#/components/parameters/name"
        - { name: lease, in: query, required: true, schema: { $ref: "#/components/schemas/Serial" } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/handlers/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: callHandler
      summary: Call a function of the program that embeds this server
      parameters:
        - $ref: "#/components/parameters/name"
      requestBody:
        content: { application/octet-stream: { schema: { type: string, format: binary } } }
      responses:
        "200":
          description: OK
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: submitTasks
      x-batch-op: submit_tasks
      summary: Add tasks to the queue, all or none
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SubmitTasks" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TaskIDs" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listTasks
      summary: List tasks
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: state, in: query, schema: { $ref: "#/components/schemas/TaskState" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TaskPage" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteTasks
      x-batch-op: delete_tasks
      summary: Free the tasks that are done, or dead
      parameters:
        - $ref: "#/components/parameters/job"
        - { name: state, in: query, required: true, schema: { $ref: "#/components/schemas/EndState" } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/claim:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: claimTasks
      summary: Take pending tasks, or wait for one
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ClaimTasks" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Claim" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/retry:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: retryTasks
      x-batch-op: retry_tasks
      summary: Make dead tasks pending
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Retried" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/{task}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getTask
      summary: Read a task, or wait until it is done or dead
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Task" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: cancelTask
      x-batch-op: cancel_task
      summary: Remove a task and fence its attempt
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - { name: state, in: query, description: Spare a task that is in another state., schema: { $ref: "#/components/schemas/TaskState" } }
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Deleted" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/{task}/retry:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: retryTask
      x-batch-op: retry_task
      summary: Make one task pending, if it is dead
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Retried" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/{task}/complete:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: completeTask
      x-batch-op: complete_task
      summary: Record the result of the running attempt
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/CompleteTask" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TaskStatus" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/{task}/fail:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: failTask
      x-batch-op: fail_task
      summary: Spend the running attempt
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/FailTask" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TaskStatus" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/tasks/{task}/reject:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: rejectTask
      x-batch-op: reject_task
      summary: Send a task to the back of the queue, with nothing spent
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/task"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/RejectTask" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TaskStatus" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/queue:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getQueue
      summary: Count tasks and workers, or wait until none is running or could run
      parameters:
        - $ref: "#/components/parameters/job"
        - name: after
          in: query
          description: Wait also until more than this many tasks are done or dead.
          schema: { $ref: "#/components/schemas/Index" }
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Queue" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/queue/drain:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: drainQueue
      x-batch-op: drain_queue
      summary: Let running tasks finish and tell the workers to stop
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Queue" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}/queue/resume:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: resumeQueue
      x-batch-op: resume_queue
      summary: End a drain
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Queue" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/batch:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: batch
      summary: Apply operations in order, in one commit
      parameters:
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Batch" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/BatchResults" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/dump:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: dumpNames
      summary: Stream the cells, jobs, tags and types as text
      parameters:
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/dump/{kind}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: dump
      summary: Stream one kind as text
      parameters:
        - { name: kind, in: path, required: true, schema: { type: string, enum: [cells, jobs, tags, types, members, meta, tasks, locks] } }
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/whoami:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: whoAmI
      summary: Read the name and access of the request's token, and the request's namespace
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Identity" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/namespaces:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listNamespaces
      summary: List the namespaces that the token may read
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/NamespacePage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/namespaces/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: putNamespace
      summary: Create a namespace, or change its quota (for admins)
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/key"
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/PutNamespace" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Namespace" } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: getNamespace
      summary: Read a namespace
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Namespace" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteNamespace
      summary: Free all that a namespace holds, and revoke its tokens (for admins)
      description: It is `conflict` for `default`, and while a member is live. The name can never be used again.
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/tokens:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: listTokens
      summary: List the stored tokens (for admins)
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TokenPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/tokens/{name}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    put:
      operationId: putToken
      summary: Add a token by the hash of its secret (for admins)
      description: It is `conflict` if another token has the name or the hash, or the server has no `--token-file`.
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/key"
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/PutToken" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteToken
      summary: Revoke a token (for admins)
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/tokens/{name}/resume:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: resumeToken
      summary: Let a token in again that a restore has suspended (for admins)
      parameters:
        - $ref: "#/components/parameters/plainName"
        - $ref: "#/components/parameters/key"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Token" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/backup:
    get:
      operationId: backup
      summary: Stream a checksummed backup of every namespace (for admins)
      parameters:
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/hash:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getHash
      summary: Hash this server's whole state
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Hash" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/status:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getStatus
      summary: Read this server's own view of the cluster
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster:
    parameters:
      - $ref: "#/components/parameters/namespace"
    get:
      operationId: getHealth
      summary: Ask every server how it is
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster/servers/{id}:
    parameters:
      - $ref: "#/components/parameters/namespace"
    delete:
      operationId: removeServer
      summary: Remove a server, unless that would lose the quorum
      parameters:
        - { name: id, in: path, required: true, schema: { type: string } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Empty" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster/transfer:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: transferLeadership
      summary: Hand the lead to another server
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Transfer" } } }
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Leadership" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster/upgrade:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: upgradeCluster
      summary: Raise the cluster's format, once every server reads the new one
      description: It is `conflict` while a server is older or does not answer. It may be repeated, but not undone.
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Upgraded" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster/verify:
    parameters:
      - $ref: "#/components/parameters/namespace"
    post:
      operationId: verifyCluster
      summary: Compare every server's hash at one index
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Verification" } } }
        default: { $ref: "#/components/responses/Error" }
  /livez:
    get:
      operationId: live
      summary: Check that the process answers
      security: []
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /readyz:
    get:
      operationId: ready
      summary: Check that this server knows a leader and has caught up
      security: []
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /metrics:
    get:
      operationId: metrics
      summary: Read Prometheus metrics
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /openapi.yaml:
    get:
      operationId: openAPI
      summary: Read this file
      responses:
        "200":
          description: OK
          content: { application/yaml: {} }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    token: { type: http, scheme: bearer }

  parameters:
    name: { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
    cell: { name: cell, in: path, required: true, schema: { $ref: "#/components/schemas/ID" } }
    node: { name: node, in: path, required: true, schema: { $ref: "#/components/schemas/ID" } }
    job: { name: job, in: path, required: true, schema: { $ref: "#/components/schemas/ID" } }
    id: { name: id, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
    group: { name: group, in: path, required: true, schema: { $ref: "#/components/schemas/Name" } }
    task: { name: task, in: path, required: true, schema: { $ref: "#/components/schemas/Index" } }
    lease: { name: lease, in: path, required: true, schema: { $ref: "#/components/schemas/Serial" } }
    keyLease:
      name: lease
      in: query
      description: The key is deleted when this lease ends.
      schema: { $ref: "#/components/schemas/Serial" }
    metaKey:
      name: key
      in: path
      required: true
      description: A name, in which `/` may stand as it is or as `%2F`.
      schema: { $ref: "#/components/schemas/Name" }
    incarnation:
      name: incarnation
      in: query
      description: If given, it must be the member's.
      schema: { $ref: "#/components/schemas/Index" }
    ifMatch:
      name: If-Match
      in: header
      description: The ETag that the key must have, or `*` for any.
      schema: { type: string }
    ifNoneMatch:
      name: If-None-Match
      in: header
      description: The key must be absent.
      schema: { type: string, enum: ["*"] }
    key:
      name: Idempotency-Key
      in: header
      description: For five minutes, the same key and request return the first reply.
      schema: { type: string, minLength: 1, maxLength: 128 }
    namespace:
      name: namespace
      in: query
      description: The namespace to act in. The default is the token's, or else `default`.
      schema: { $ref: "#/components/schemas/PlainName" }
    plainName: { name: name, in: path, required: true, schema: { $ref: "#/components/schemas/PlainName" } }
    stale:
      name: stale
      in: query
      description: Read this server's own copy, with or without a quorum.
      schema: { type: boolean, default: false }
    wait:
      name: wait
      in: query
      description: How long to wait, as a Go duration of 10m at most.
      schema: { type: string, example: 30s }
    limit:
      name: limit
      in: query
      description: The most items in a page, which also stops at 4 MiB.
      schema: { type: integer, minimum: 1, maximum: 10000, default: 1000 }
    watchCursor:
      name: cursor
      in: query
      description: That of the last reply, from any server. With none, or one that is too old, the reply is a reset.
      schema: { type: string }
    cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      schema: { type: string }

  headers:
    ETag:
      description: The value's version, in quotes. It never repeats for a key.
      required: true
      schema: { type: string, pattern: '^"\d+"$' }

  responses:
    Error:
      description: A refusal or failure. The status follows from the code.
      headers:
        Retry-After:
          description: Seconds to wait, with `overloaded`.
          schema: { type: integer }
      content: { application/json: { schema: { $ref: "#/components/schemas/ErrorReply" } } }

  schemas:
    ID: { type: integer, format: int64, minimum: 0, maximum: 4294967295 }
    OptionalID: { type: integer, format: int64, minimum: 0, maximum: 4294967295, nullable: true }
    Index: { type: integer, format: int64, minimum: 0 }
    Name:
      description: 1 to 1,024 bytes of UTF-8 with no control characters, and not `.`, `..` or `/`.
      type: string
      minLength: 1
      maxLength: 1024
    OptionalName: { type: string, minLength: 1, maxLength: 1024, nullable: true }
    ProcessName: { type: string, pattern: '^\d+\.\d+\.\d+$', example: 0.3.7 }
    Empty: { type: object, additionalProperties: false }
    ErrorReply:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties:
            code:
              type: string
              description: >
                bad_request (400), unauthorized (401), forbidden (403), not_found (404),
                method_not_allowed (405), conflict, exhausted and fenced (409), precondition_failed (412),
                too_large (413), key_reused (422), overloaded (429), unavailable (503),
                outcome_unknown (504), no_space (507) or handler_failed (500).
            message: { type: string }

    # Requests
    Count: { type: integer, format: int64, minimum: 1, maximum: 4294967295 }
    AssignTag:
      type: object
      additionalProperties: false
      properties:
        name: { $ref: "#/components/schemas/OptionalName" }
    DefineType:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: { $ref: "#/components/schemas/Name" }
    CreateCell:
      type: object
      additionalProperties: false
      required: [site, resource]
      properties:
        site: { $ref: "#/components/schemas/Name" }
        resource: { $ref: "#/components/schemas/Name" }
    AddNodes:
      type: object
      additionalProperties: false
      required: [names]
      properties:
        names: { type: array, items: { $ref: "#/components/schemas/Name" } }
    CreateJob:
      type: object
      additionalProperties: false
      properties:
        name: { $ref: "#/components/schemas/OptionalName" }
        cell: { $ref: "#/components/schemas/OptionalID" }
        parent: { $ref: "#/components/schemas/OptionalID" }
        renew: { type: boolean }
        roles: { $ref: "#/components/schemas/Roles" }
        ttl_ms: { $ref: "#/components/schemas/TTL" }
        settle_ms: { $ref: "#/components/schemas/Period" }
        rejoin_ms: { $ref: "#/components/schemas/Period" }
        ports: { $ref: "#/components/schemas/PortBlock" }
    ReserveVpids:
      type: object
      additionalProperties: false
      required: [count]
      properties:
        count: { $ref: "#/components/schemas/Count" }
    SetLimits:
      type: object
      additionalProperties: false
      properties:
        max_tag: { $ref: "#/components/schemas/OptionalID" }
        max_type: { $ref: "#/components/schemas/OptionalID" }
        max_cell: { $ref: "#/components/schemas/OptionalID" }
        max_node: { $ref: "#/components/schemas/OptionalID" }
        max_job: { $ref: "#/components/schemas/OptionalID" }
        max_vpid: { $ref: "#/components/schemas/OptionalID" }
    Transfer:
      type: object
      additionalProperties: false
      properties:
        id: { type: string }

    # Namespaces and tokens
    PlainName: { type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9._@-]{0,62}$' }
    Access: { type: string, enum: [read, write, admin] }
    PutNamespace:
      type: object
      additionalProperties: false
      properties:
        quota_bytes: { type: integer, format: int64, minimum: 0, description: "0 takes the quota away. Left out, it stays." }
    Namespace:
      type: object
      required: [name, used_bytes]
      properties:
        name: { $ref: "#/components/schemas/PlainName" }
        quota_bytes: { $ref: "#/components/schemas/Index" }
        used_bytes: { $ref: "#/components/schemas/Index" }
    NamespacePage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Namespace" } }
        next: { type: string }
    PutToken:
      type: object
      additionalProperties: false
      required: [sha256, access]
      properties:
        sha256: { type: string, pattern: '^[0-9A-Fa-f]{64}$', description: "The hash of a secret that the caller made." }
        access: { $ref: "#/components/schemas/Access" }
        namespace: { $ref: "#/components/schemas/PlainName" }
    Token:
      type: object
      required: [name, access, created_at]
      properties:
        name: { $ref: "#/components/schemas/PlainName" }
        access: { $ref: "#/components/schemas/Access" }
        namespace: { $ref: "#/components/schemas/PlainName" }
        created_at: { type: string, format: date-time }
        suspended: { type: boolean, description: Set by a restore. The token is refused until it is resumed. }
    TokenPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Token" } }
        next: { type: string }
    Identity:
      type: object
      required: [access, namespace]
      properties:
        name: { $ref: "#/components/schemas/PlainName" }
        access: { $ref: "#/components/schemas/Access" }
        namespace: { $ref: "#/components/schemas/PlainName" }

    # Replies
    Tag:
      type: object
      required: [tag]
      properties:
        tag: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
    Type:
      type: object
      required: [type, name]
      properties:
        type: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
    Cell:
      type: object
      required: [cell, site, resource]
      properties:
        cell: { $ref: "#/components/schemas/ID" }
        site: { $ref: "#/components/schemas/Name" }
        resource: { $ref: "#/components/schemas/Name" }
    TagIDs:
      type: object
      required: [tags]
      properties:
        tags: { type: array, items: { type: integer, format: int64, minimum: 2000, maximum: 4294967294 } }
    NodeIDs:
      type: object
      required: [nodes]
      properties:
        nodes: { type: array, items: { $ref: "#/components/schemas/ID" } }
    Node:
      type: object
      required: [node, name]
      properties:
        node: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
    Job:
      type: object
      required: [job, cell, root, next_vpid, ttl_ms, settle_ms, rejoin_ms, ports,
                 state, generation, epoch, alive, timed_out, waiting, restarts]
      properties:
        job: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
        cell: { $ref: "#/components/schemas/ID" }
        parent: { $ref: "#/components/schemas/ID" }
        root: { $ref: "#/components/schemas/ID" }
        next_vpid: { $ref: "#/components/schemas/ID" }
        roles: { $ref: "#/components/schemas/Roles" }
        ttl_ms: { $ref: "#/components/schemas/TTL" }
        settle_ms: { $ref: "#/components/schemas/Period" }
        rejoin_ms: { $ref: "#/components/schemas/Period" }
        ports: { $ref: "#/components/schemas/PortBlock" }
        state: { $ref: "#/components/schemas/JobState" }
        generation: { $ref: "#/components/schemas/Serial" }
        epoch: { $ref: "#/components/schemas/Index" }
        alive: { $ref: "#/components/schemas/ID" }
        timed_out: { $ref: "#/components/schemas/ID" }
        waiting: { $ref: "#/components/schemas/ID" }
        restarts: { $ref: "#/components/schemas/Index" }
        last_failure: { $ref: "#/components/schemas/Failure" }
        abort_message: { type: string }
        label: { $ref: "#/components/schemas/Name" }
        owner: { $ref: "#/components/schemas/Name" }
        created_at: { type: string, format: date-time }
        ended_at: { type: string, format: date-time }
        canceled: { type: boolean }
        excluded: { type: array, items: { $ref: "#/components/schemas/Name" } }
    VpidRange:
      type: object
      required: [job, start, count]
      properties:
        job: { $ref: "#/components/schemas/ID" }
        start: { $ref: "#/components/schemas/ID" }
        count: { $ref: "#/components/schemas/Count" }
    Peer:
      type: object
      required: [name]
      properties:
        name: { $ref: "#/components/schemas/ProcessName" }
    Process:
      type: object
      required: [name, cell, job, vpid]
      properties:
        name: { $ref: "#/components/schemas/ProcessName" }
        cell: { $ref: "#/components/schemas/ID" }
        job: { $ref: "#/components/schemas/ID" }
        vpid: { $ref: "#/components/schemas/ID" }
    Spaces:
      type: object
      required: [spaces]
      properties:
        spaces:
          type: array
          items:
            type: object
            required: [space, used, left]
            properties:
              space: { type: string, description: "tag, type, cell, job, node (of the fullest cell) or vpid (of the fullest job)" }
              used: { type: integer, format: int64, description: IDs up to the limit that were handed out or skipped }
              left: { type: integer, format: int64 }
    Usage:
      type: object
      description: The cluster's used_bytes and quota_bytes are absent from a reply about one namespace. The lists have the largest first.
      required: [namespaces]
      properties:
        used_bytes: { $ref: "#/components/schemas/Index" }
        quota_bytes: { $ref: "#/components/schemas/Index" }
        namespaces:
          type: array
          items:
            type: object
            required: [name, used_bytes, kinds, jobs]
            properties:
              name: { $ref: "#/components/schemas/PlainName" }
              used_bytes: { $ref: "#/components/schemas/Index" }
              quota_bytes: { $ref: "#/components/schemas/Index" }
              kinds: { $ref: "#/components/schemas/KindBytes" }
              jobs: { type: array, items: { $ref: "#/components/schemas/JobUsage" } }
    JobUsage:
      type: object
      required: [job, used_bytes, kinds]
      properties:
        job: { $ref: "#/components/schemas/ID" }
        label: { type: string }
        used_bytes: { $ref: "#/components/schemas/Index" }
        kinds: { $ref: "#/components/schemas/KindBytes" }
    KindBytes:
      type: object
      description: The bytes of tags, types, jobs, members, keys, tasks, events, locks and replies (kept for retries), where there are any.
      additionalProperties: { $ref: "#/components/schemas/Index" }
    Limits:
      type: object
      required: [max_tag, max_type, max_cell, max_node, max_job, max_vpid]
      properties:
        max_tag: { $ref: "#/components/schemas/ID" }
        max_type: { $ref: "#/components/schemas/ID" }
        max_cell: { $ref: "#/components/schemas/ID" }
        max_node: { $ref: "#/components/schemas/ID" }
        max_job: { $ref: "#/components/schemas/ID" }
        max_vpid: { $ref: "#/components/schemas/ID" }
    TagPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Tag" } }
        next: { type: string }
    TypePage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Type" } }
        next: { type: string }
    CellPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Cell" } }
        next: { type: string }
    NodePage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Node" } }
        next: { type: string }
    JobPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Job" } }
        next: { type: string }
    PeerPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Peer" } }
        next: { type: string }

    # Members
    Serial: { type: integer, format: int64, minimum: 1 }
    Period: { type: integer, format: int64, minimum: 0, maximum: 2592000000 }
    TTL: { type: integer, format: int64, minimum: 500, maximum: 2592000000 }
    Slots: { type: integer, minimum: 1, maximum: 1048576 }
    Data: { type: string, maxLength: 4096 }
    Message: { type: string, maxLength: 16384 }
    JobState: { type: string, description: "open, forming, ready, degraded, finished or failed" }
    MemberState: { type: string, description: "registered, unregistered or timeout" }
    Roles: { type: object, maxProperties: 64, additionalProperties: { $ref: "#/components/schemas/Role" } }
    Role:
      type: object
      required: [min]
      properties:
        min: { $ref: "#/components/schemas/Count" }
        max: { $ref: "#/components/schemas/Count" }
    PortBlock:
      type: object
      required: [first, count]
      properties:
        first: { $ref: "#/components/schemas/Count" }
        count: { $ref: "#/components/schemas/Count" }
    Failure:
      type: object
      properties:
        rank: { $ref: "#/components/schemas/ID" }
        host: { type: string }
        message: { $ref: "#/components/schemas/Message" }
        at: { type: string, format: date-time, readOnly: true }
    Register:
      type: object
      additionalProperties: false
      properties:
        role: { $ref: "#/components/schemas/OptionalName" }
        host: { type: string }
        ip: { type: string }
        pid: { $ref: "#/components/schemas/ID" }
        slots: { $ref: "#/components/schemas/Slots" }
        rank: { $ref: "#/components/schemas/OptionalID" }
        data: { $ref: "#/components/schemas/Data" }
        incarnation: { $ref: "#/components/schemas/Index" }
        replace: { type: boolean }
    Heartbeat:
      type: object
      additionalProperties: false
      required: [incarnation]
      properties:
        incarnation: { $ref: "#/components/schemas/Serial" }
    Reform:
      type: object
      additionalProperties: false
      required: [generation]
      properties:
        generation: { $ref: "#/components/schemas/Serial" }
        failure: { $ref: "#/components/schemas/Failure" }
        member: { $ref: "#/components/schemas/Name" }
        output: { $ref: "#/components/schemas/Output" }
    Abort:
      type: object
      additionalProperties: false
      properties:
        message: { $ref: "#/components/schemas/Message" }
        generation: { $ref: "#/components/schemas/Serial" }
        failure: { $ref: "#/components/schemas/Failure" }
        member: { $ref: "#/components/schemas/Name" }
        output: { $ref: "#/components/schemas/Output" }
    Exclude:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        undo: { type: boolean }
    AddOutput:
      type: object
      additionalProperties: false
      required: [generation, member]
      properties:
        generation: { $ref: "#/components/schemas/Serial" }
        member: { $ref: "#/components/schemas/Name" }
        host: { type: string }
        rank: { $ref: "#/components/schemas/ID" }
        message: { $ref: "#/components/schemas/Message" }
        output: { $ref: "#/components/schemas/Output" }
    PruneJobs:
      type: object
      additionalProperties: false
      required: [older_than_ms]
      properties:
        older_than_ms: { $ref: "#/components/schemas/Index" }
        with_tasks: { type: boolean }
        dry_run: { type: boolean }
        from: { $ref: "#/components/schemas/ID" }
    Pruned:
      type: object
      required: [jobs]
      properties:
        jobs: { type: array, items: { $ref: "#/components/schemas/ID" } }
        parents: { type: array, items: { $ref: "#/components/schemas/ID" }, description: "in a dry run, those that go only if all their children do" }
        next: { $ref: "#/components/schemas/ID" }
    Output: { type: string, maxLength: 8192, description: "the end of a failed process's standard error" }
    Event:
      type: object
      required: [seq, kind, generation, message]
      properties:
        seq: { $ref: "#/components/schemas/Serial" }
        at: { type: string, format: date-time }
        kind: { type: string, description: "created, sealed, failure, lost, reformed, excluded, finished, failed or canceled" }
        generation: { $ref: "#/components/schemas/Serial" }
        message: { type: string }
        member: { $ref: "#/components/schemas/Name" }
        host: { type: string }
        rank: { $ref: "#/components/schemas/ID" }
        output: { $ref: "#/components/schemas/Output" }
        more_lost: { type: integer, description: How many more members went at about that time and have no event of their own }
    EventPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Event" } }
        next: { type: string }
    Arrive:
      type: object
      additionalProperties: false
      required: [member, incarnation, generation]
      properties:
        member: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Serial" }
        generation: { $ref: "#/components/schemas/Serial" }
    Member:
      description: The fields after `rank` come with a rank.
      type: object
      required: [job, id, role, host, ip, pid, slots, data, incarnation, vpid, name, state, generation, rank]
      properties:
        job: { $ref: "#/components/schemas/ID" }
        id: { $ref: "#/components/schemas/Name" }
        role: { type: string }
        host: { type: string }
        ip: { type: string }
        pid: { $ref: "#/components/schemas/ID" }
        slots: { $ref: "#/components/schemas/Slots" }
        data: { $ref: "#/components/schemas/Data" }
        incarnation: { $ref: "#/components/schemas/Serial" }
        vpid: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/ProcessName" }
        state: { $ref: "#/components/schemas/MemberState" }
        generation: { $ref: "#/components/schemas/Serial" }
        done: { type: boolean }
        resumed: { type: boolean }
        reason: { type: string, description: "How it was lost, if its unregister said. Only reads have it." }
        rank: { $ref: "#/components/schemas/OptionalID" }
        size: { $ref: "#/components/schemas/Count" }
        first_slot: { $ref: "#/components/schemas/Index" }
        world_size: { $ref: "#/components/schemas/Index" }
        local_rank: { $ref: "#/components/schemas/ID" }
        local_size: { $ref: "#/components/schemas/Count" }
        ports: { $ref: "#/components/schemas/PortRange" }
        root: { $ref: "#/components/schemas/Root" }
    PortRange:
      description: Null if the host has more ranked members than the job has ports.
      type: object
      nullable: true
      required: [first, last]
      properties:
        first: { $ref: "#/components/schemas/Count" }
        last: { $ref: "#/components/schemas/Count" }
    Root:
      description: The member with rank 0 in the role.
      type: object
      required: [id, host, ip, data]
      properties:
        id: { type: string }
        host: { type: string }
        ip: { type: string }
        data: { $ref: "#/components/schemas/Data" }
    Pulse:
      type: object
      required: [state, generation, epoch, alive, timed_out, waiting]
      properties:
        state: { $ref: "#/components/schemas/JobState" }
        generation: { $ref: "#/components/schemas/Serial" }
        epoch: { $ref: "#/components/schemas/Index" }
        alive: { $ref: "#/components/schemas/ID" }
        timed_out: { $ref: "#/components/schemas/ID" }
        waiting: { $ref: "#/components/schemas/ID" }
    RankHost:
      type: object
      required: [rank, host]
      properties:
        rank: { $ref: "#/components/schemas/ID" }
        host: { type: string }
    Group:
      type: object
      required: [count, drains]
      properties:
        count: { $ref: "#/components/schemas/ID" }
        drains: { $ref: "#/components/schemas/Index" }
    Barrier:
      type: object
      required: [released, missing]
      properties:
        released: { type: boolean }
        missing: { $ref: "#/components/schemas/Missing" }
    OpenBarrier:
      type: object
      required: [name, absent, missing]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        absent: { $ref: "#/components/schemas/Count" }
        missing: { $ref: "#/components/schemas/Missing" }
    Missing: { type: array, maxItems: 100, items: { $ref: "#/components/schemas/Name" } }
    MemberPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Member" } }
        next: { type: string }
    RankHostPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/RankHost" } }
        next: { type: string }
    OpenBarrierPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/OpenBarrier" } }
        next: { type: string }

    # Metadata
    Bytes: { type: string, format: byte, description: "256 KiB at most, in base64" }
    Meta:
      type: object
      required: [key, value, version]
      properties:
        key: { $ref: "#/components/schemas/Name" }
        value: { $ref: "#/components/schemas/Bytes" }
        version: { $ref: "#/components/schemas/Serial" }
        owner: { $ref: "#/components/schemas/Name" }
        lease: { $ref: "#/components/schemas/Serial" }
    Change:
      type: object
      properties:
        key: { $ref: "#/components/schemas/Name" }
        value: { $ref: "#/components/schemas/Bytes" }
        version: { $ref: "#/components/schemas/Serial" }
        member: { $ref: "#/components/schemas/Member" }
        deleted: { type: boolean, description: "The key is gone, or the job no longer lists the member." }
    Changes:
      type: object
      required: [changes, cursor]
      properties:
        changes: { type: array, items: { $ref: "#/components/schemas/Change" } }
        cursor: { type: string }
        reset: { type: boolean, description: "List, and then go on from this cursor." }
        more: { type: boolean, description: The next reply is ready already. }
    MetaVersion:
      type: object
      required: [version]
      properties:
        version: { $ref: "#/components/schemas/Serial" }
    Counter:
      type: object
      required: [value, version]
      properties:
        value: { type: integer, format: int64 }
        version: { $ref: "#/components/schemas/Serial" }
    Deleted:
      type: object
      required: [deleted]
      properties:
        deleted: { $ref: "#/components/schemas/Index" }
    MetaPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Meta" } }
        next: { type: string }

    # Tasks
    TaskState: { type: string, description: "pending, running, done or dead" }
    EndState: { type: string, enum: [done, dead] }
    MaxAttempts: { type: integer, minimum: 1, maximum: 1000000, default: 3 }
    MaxClaim: { type: integer, minimum: 1, maximum: 1000, default: 1 }
    NewTasks: { type: array, maxItems: 1000, items: { $ref: "#/components/schemas/NewTask" } }
    Resources:
      type: object
      additionalProperties: false
      description: GPUs and slots of a worker. Each GPU comes with a slot.
      properties:
        gpus: { type: integer, minimum: 0, maximum: 1048576 }
        cpus: { type: integer, minimum: 0, maximum: 1048576 }
    TookMs: { type: integer, format: int64, minimum: 0, description: "How long the attempt ran, by its worker's clock." }
    ResultFile:
      type: object
      additionalProperties: false
      required: [path, sha256, bytes]
      properties:
        path: { type: string }
        sha256: { type: string }
        bytes: { type: integer, format: int64, minimum: 0 }
    Unrunnable:
      type: object
      description: The pending tasks that need more than any live worker has, and the next of each size.
      required: [tasks, sizes]
      properties:
        tasks: { $ref: "#/components/schemas/Index" }
        sizes: { type: array, items: { $ref: "#/components/schemas/TaskSize" } }
    TaskSize:
      type: object
      required: [task, needs]
      properties:
        task: { $ref: "#/components/schemas/Index" }
        needs: { $ref: "#/components/schemas/Resources" }
    NewTask:
      type: object
      additionalProperties: false
      properties:
        payload: { $ref: "#/components/schemas/Bytes" }
        name: { $ref: "#/components/schemas/OptionalName" }
        max_attempts: { $ref: "#/components/schemas/MaxAttempts" }
        needs: { $ref: "#/components/schemas/Resources" }
    SubmitTasks:
      type: object
      additionalProperties: false
      required: [tasks]
      properties:
        tasks: { $ref: "#/components/schemas/NewTasks" }
    ClaimTasks:
      type: object
      additionalProperties: false
      required: [member, incarnation]
      properties:
        member: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Serial" }
        max: { $ref: "#/components/schemas/MaxClaim" }
        holding: { type: array, items: { $ref: "#/components/schemas/Index" } }
        skip_failed: { type: boolean, description: Leave a task that has failed on this member to the other workers. }
        ahead: { type: boolean, description: "The tasks will wait for a slot, so the loss of the member spends no attempt." }
        capacity: { $ref: "#/components/schemas/Resources" }
        free: { $ref: "#/components/schemas/Resources" }
    CompleteTask:
      type: object
      additionalProperties: false
      required: [attempt]
      properties:
        attempt: { $ref: "#/components/schemas/Serial" }
        result: { $ref: "#/components/schemas/Bytes" }
        result_file: { $ref: "#/components/schemas/ResultFile" }
        took_ms: { $ref: "#/components/schemas/TookMs" }
    FailTask:
      type: object
      additionalProperties: false
      required: [attempt]
      properties:
        attempt: { $ref: "#/components/schemas/Serial" }
        message: { $ref: "#/components/schemas/Message" }
        took_ms: { $ref: "#/components/schemas/TookMs" }
    RejectTask:
      type: object
      additionalProperties: false
      required: [attempt]
      properties:
        attempt: { $ref: "#/components/schemas/Serial" }
    TaskIDs:
      type: object
      required: [tasks]
      properties:
        tasks: { type: array, items: { $ref: "#/components/schemas/Index" } }
    Claim:
      type: object
      required: [tasks, shutdown]
      properties:
        tasks: { type: array, items: { $ref: "#/components/schemas/Attempt" } }
        shutdown: { type: boolean }
        no_space: { type: string, description: Says which quota keeps the waiting tasks from being claimed. }
        no_room: { type: boolean, description: The next task needs more than is free. }
    Attempt:
      type: object
      required: [task, attempt, payload]
      properties:
        task: { $ref: "#/components/schemas/Index" }
        attempt: { $ref: "#/components/schemas/Serial" }
        payload: { $ref: "#/components/schemas/Bytes" }
        needs: { $ref: "#/components/schemas/Resources" }
    TaskStatus:
      type: object
      required: [task, state, attempt]
      properties:
        task: { $ref: "#/components/schemas/Index" }
        state: { $ref: "#/components/schemas/TaskState" }
        attempt: { $ref: "#/components/schemas/Index" }
    Task:
      type: object
      required: [task, state, attempt, payload]
      properties:
        task: { $ref: "#/components/schemas/Index" }
        name: { $ref: "#/components/schemas/Name" }
        state: { $ref: "#/components/schemas/TaskState" }
        attempt: { $ref: "#/components/schemas/Index" }
        member: { $ref: "#/components/schemas/Name" }
        payload: { $ref: "#/components/schemas/Bytes" }
        result: { $ref: "#/components/schemas/Bytes" }
        message: { type: string }
        needs: { $ref: "#/components/schemas/Resources" }
        result_file: { $ref: "#/components/schemas/ResultFile" }
        unstarted: { $ref: "#/components/schemas/Index" }
        host: { type: string }
        started_at: { type: string, format: date-time }
        ended_at: { type: string, format: date-time }
    Retried:
      type: object
      required: [retried]
      properties:
        retried: { $ref: "#/components/schemas/Index" }
    Queue:
      type: object
      required: [pending, running, done, dead, idle_workers, busy_workers, draining]
      properties:
        pending: { $ref: "#/components/schemas/Index" }
        running: { $ref: "#/components/schemas/Index" }
        done: { $ref: "#/components/schemas/Index" }
        dead: { $ref: "#/components/schemas/Index" }
        idle_workers: { $ref: "#/components/schemas/ID" }
        busy_workers: { $ref: "#/components/schemas/ID" }
        draining: { type: boolean }
        unrunnable: { $ref: "#/components/schemas/Unrunnable" }
        empty_sweep: { type: boolean, description: "The last submit had no task, and found none." }
    TaskPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Task" } }
        next: { type: string }

    # The cluster
    NodeState: { type: string, description: "leader, follower, candidate or joining" }
    Status:
      type: object
      required: [id, state, leader, term, cluster_id, version, applied_index, servers]
      properties:
        id: { type: string }
        state: { $ref: "#/components/schemas/NodeState" }
        leader: { type: string }
        term: { $ref: "#/components/schemas/Index" }
        cluster_id: { type: string }
        version: { type: string }
        applied_index: { $ref: "#/components/schemas/Index" }
        servers: { type: array, items: { $ref: "#/components/schemas/Server" } }
        format: { type: integer, description: The cluster's format. }
        max_format: { type: integer, description: The highest format that this server reads. }
    Upgraded:
      type: object
      required: [format]
      properties:
        format: { type: integer }
    Server:
      type: object
      required: [id, http, raft, voter]
      properties:
        id: { type: string }
        http: { type: string }
        raft: { type: string }
        voter: { type: boolean }
    Hash:
      type: object
      required: [index, hash]
      properties:
        index: { $ref: "#/components/schemas/Index" }
        hash: { type: string }
    Health:
      type: object
      required: [leader, servers, quorum, may_fail]
      properties:
        leader: { type: string }
        servers: { type: array, items: { $ref: "#/components/schemas/ServerHealth" } }
        quorum: { type: boolean }
        may_fail: { $ref: "#/components/schemas/Index" }
    ServerHealth:
      type: object
      required: [id, http, raft, voter, applied_index, lag]
      properties:
        id: { type: string }
        http: { type: string }
        raft: { type: string }
        voter: { type: boolean }
        error: { type: string }
        state: { $ref: "#/components/schemas/NodeState" }
        version: { type: string }
        applied_index: { $ref: "#/components/schemas/Index" }
        lag: { $ref: "#/components/schemas/Index" }
        max_format: { type: integer }
    Verification:
      type: object
      required: [index, equal, servers]
      properties:
        index: { $ref: "#/components/schemas/Index" }
        equal: { type: boolean }
        servers: { type: array, items: { $ref: "#/components/schemas/ServerHash" } }
    ServerHash:
      type: object
      required: [id]
      properties:
        id: { type: string }
        hash: { type: string }
        error: { type: string }
    Leadership:
      type: object
      required: [leader]
      properties:
        leader: { type: string }

    # Batches. A route with `x-batch-op` gets its operation's schema, and its entries in the two lists,
    # when this file is served. Only operations whose fields differ from a route's are written by hand.
    GrantLease:
      type: object
      additionalProperties: false
      properties:
        ttl_ms: { type: integer, format: int64, minimum: 500, default: 30000 }
    Lease:
      type: object
      required: [lease, ttl_ms]
      properties:
        lease: { $ref: "#/components/schemas/Serial" }
        ttl_ms: { type: integer, format: int64 }
    LeasePage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Lease" } }
        next: { type: string }
    AcquireLock:
      type: object
      additionalProperties: false
      required: [lease]
      properties:
        lease: { $ref: "#/components/schemas/Serial" }
        value: { type: string, maxLength: 1024 }
        limit: { type: integer, minimum: 1, maximum: 10000, default: 1 }
        try: { type: boolean }
    Acquired:
      type: object
      required: [held]
      properties:
        held: { type: boolean }
        fencing_token: { $ref: "#/components/schemas/Serial" }
    Holder:
      type: object
      required: [lease, fencing_token]
      properties:
        lease: { $ref: "#/components/schemas/Serial" }
        fencing_token: { $ref: "#/components/schemas/Serial" }
        value: { type: string }
    Lock:
      type: object
      required: [name, limit, holders, waiting]
      properties:
        name: { $ref: "#/components/schemas/Name" }
        limit: { $ref: "#/components/schemas/Serial" }
        holders: { type: array, items: { $ref: "#/components/schemas/Holder" } }
        waiting: { $ref: "#/components/schemas/Index" }
    LockPage:
      type: object
      required: [items]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/Lock" } }
        next: { type: string }
    LockCondition:
      type: object
      additionalProperties: false
      required: [lock, fencing_token]
      properties:
        lock: { $ref: "#/components/schemas/Name" }
        fencing_token: { $ref: "#/components/schemas/Serial" }
    KeyCondition:
      description: A version of 0 means that the key is absent.
      type: object
      additionalProperties: false
      required: [key, version]
      properties:
        job: { $ref: "#/components/schemas/OptionalID" }
        key: { $ref: "#/components/schemas/Name" }
        version: { $ref: "#/components/schemas/Index" }
    Batch:
      type: object
      additionalProperties: false
      required: [ops]
      properties:
        if:
          description: Unless all hold, nothing is applied, and the reply is `fenced` or `precondition_failed`.
          type: array
          maxItems: 1000
          items:
            oneOf:
              - $ref: "#/components/schemas/LockCondition"
              - $ref: "#/components/schemas/KeyCondition"
        ops:
          type: array
          maxItems: 1000
          items:
            oneOf:
              - $ref: "#/components/schemas/AssignTagsOp"
              - $ref: "#/components/schemas/PutMetaOp"
              - $ref: "#/components/schemas/AddMetaOp"
              - $ref: "#/components/schemas/DeleteMetaOp"
              - $ref: "#/components/schemas/DeleteMetaPrefixOp"
              - $ref: "#/components/schemas/AssignTagOp"
              - $ref: "#/components/schemas/DefineTypeOp"
              - $ref: "#/components/schemas/CreateCellOp"
              - $ref: "#/components/schemas/AddNodesOp"
              - $ref: "#/components/schemas/CreateJobOp"
              - $ref: "#/components/schemas/PruneJobsOp"
              - $ref: "#/components/schemas/DeleteJobOp"
              - $ref: "#/components/schemas/ReserveVpidsOp"
              - $ref: "#/components/schemas/CreateNameOp"
              - $ref: "#/components/schemas/SetLimitsOp"
              - $ref: "#/components/schemas/RegisterOp"
              - $ref: "#/components/schemas/UnregisterOp"
              - $ref: "#/components/schemas/ReformOp"
              - $ref: "#/components/schemas/AbortOp"
              - $ref: "#/components/schemas/CancelJobOp"
              - $ref: "#/components/schemas/ExcludeOp"
              - $ref: "#/components/schemas/AddOutputOp"
              - $ref: "#/components/schemas/JoinGroupOp"
              - $ref: "#/components/schemas/LeaveGroupOp"
              - $ref: "#/components/schemas/DeleteBarrierOp"
              - $ref: "#/components/schemas/SubmitTasksOp"
              - $ref: "#/components/schemas/DeleteTasksOp"
              - $ref: "#/components/schemas/RetryTasksOp"
              - $ref: "#/components/schemas/CancelTaskOp"
              - $ref: "#/components/schemas/RetryTaskOp"
              - $ref: "#/components/schemas/CompleteTaskOp"
              - $ref: "#/components/schemas/FailTaskOp"
              - $ref: "#/components/schemas/RejectTaskOp"
              - $ref: "#/components/schemas/DrainQueueOp"
              - $ref: "#/components/schemas/ResumeQueueOp"
              - $ref: "#/components/schemas/GrantLeaseOp"
              - $ref: "#/components/schemas/RevokeLeaseOp"
              - $ref: "#/components/schemas/AcquireLockOp"
              - $ref: "#/components/schemas/ReleaseLockOp"
    BatchResults:
      type: object
      required: [results]
      properties:
        results:
          description: For each operation, the reply of its own route or its error.
          type: array
          items:
            anyOf:
              - $ref: "#/components/schemas/ErrorReply"
              - $ref: "#/components/schemas/TagIDs"
              - $ref: "#/components/schemas/MetaVersion"
              - $ref: "#/components/schemas/Counter"
              - $ref: "#/components/schemas/Deleted"
              - $ref: "#/components/schemas/Tag"
              - $ref: "#/components/schemas/Type"
              - $ref: "#/components/schemas/Cell"
              - $ref: "#/components/schemas/NodeIDs"
              - $ref: "#/components/schemas/Job"
              - $ref: "#/components/schemas/Pruned"
              - $ref: "#/components/schemas/Empty"
              - $ref: "#/components/schemas/VpidRange"
              - $ref: "#/components/schemas/Process"
              - $ref: "#/components/schemas/Limits"
              - $ref: "#/components/schemas/Member"
              - $ref: "#/components/schemas/Group"
              - $ref: "#/components/schemas/TaskIDs"
              - $ref: "#/components/schemas/Retried"
              - $ref: "#/components/schemas/TaskStatus"
              - $ref: "#/components/schemas/Queue"
              - $ref: "#/components/schemas/Lease"
              - $ref: "#/components/schemas/Acquired"
    AssignTagsOp:
      description: The tags of many names, all or none.
      type: object
      additionalProperties: false
      required: [op, names]
      properties:
        op: { type: string, enum: [assign_tags] }
        names: { type: array, maxItems: 1000, items: { $ref: "#/components/schemas/Name" } }
    PutMetaOp:
      type: object
      additionalProperties: false
      required: [op, key]
      properties:
        op: { type: string, enum: [put_meta] }
        job: { $ref: "#/components/schemas/OptionalID" }
        key: { $ref: "#/components/schemas/Name" }
        value: { $ref: "#/components/schemas/Bytes" }
        if_version: { $ref: "#/components/schemas/Index" }
        if_exists: { type: boolean }
        if_absent: { type: boolean }
        owner: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
        lease: { $ref: "#/components/schemas/Index" }
    AddMetaOp:
      type: object
      additionalProperties: false
      required: [op, key]
      properties:
        op: { type: string, enum: [add_meta] }
        job: { $ref: "#/components/schemas/OptionalID" }
        key: { $ref: "#/components/schemas/Name" }
        add: { type: integer, format: int64 }
        owner: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
    DeleteMetaOp:
      type: object
      additionalProperties: false
      required: [op, key]
      properties:
        op: { type: string, enum: [delete_meta] }
        job: { $ref: "#/components/schemas/OptionalID" }
        key: { $ref: "#/components/schemas/Name" }
        if_version: { $ref: "#/components/schemas/Index" }
        if_exists: { type: boolean }
        owner: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
    DeleteMetaPrefixOp:
      type: object
      additionalProperties: false
      required: [op, prefix]
      properties:
        op: { type: string, enum: [delete_meta_prefix] }
        job: { $ref: "#/components/schemas/OptionalID" }
        prefix: { type: string }
        owner: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
    AssignTagOp:
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: { type: string, enum: [assign_tag] }
        name: { $ref: "#/components/schemas/OptionalName" }
    DefineTypeOp:
      type: object
      additionalProperties: false
      required: [op, name]
      properties:
        op: { type: string, enum: [define_type] }
        name: { $ref: "#/components/schemas/Name" }
    CreateCellOp:
      type: object
      additionalProperties: false
      required: [op, site, resource]
      properties:
        op: { type: string, enum: [create_cell] }
        site: { $ref: "#/components/schemas/Name" }
        resource: { $ref: "#/components/schemas/Name" }
    AddNodesOp:
      type: object
      additionalProperties: false
      required: [op, cell, names]
      properties:
        op: { type: string, enum: [add_nodes] }
        cell: { $ref: "#/components/schemas/ID" }
        names: { type: array, items: { $ref: "#/components/schemas/Name" } }
    CreateJobOp:
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: { type: string, enum: [create_job] }
        name: { $ref: "#/components/schemas/OptionalName" }
        cell: { $ref: "#/components/schemas/OptionalID" }
        parent: { $ref: "#/components/schemas/OptionalID" }
        renew: { type: boolean }
        roles: { $ref: "#/components/schemas/Roles" }
        ttl_ms: { $ref: "#/components/schemas/TTL" }
        settle_ms: { $ref: "#/components/schemas/Period" }
        rejoin_ms: { $ref: "#/components/schemas/Period" }
        ports: { $ref: "#/components/schemas/PortBlock" }
    PruneJobsOp:
      type: object
      additionalProperties: false
      required: [op, older_than_ms]
      properties:
        op: { type: string, enum: [prune_jobs] }
        older_than_ms: { $ref: "#/components/schemas/Index" }
        with_tasks: { type: boolean }
        dry_run: { type: boolean }
        from: { $ref: "#/components/schemas/ID" }
    DeleteJobOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [delete_job] }
        job: { $ref: "#/components/schemas/ID" }
        force: { type: boolean }
    ReserveVpidsOp:
      type: object
      additionalProperties: false
      required: [op, job, count]
      properties:
        op: { type: string, enum: [reserve_vpids] }
        job: { $ref: "#/components/schemas/ID" }
        count: { $ref: "#/components/schemas/Count" }
    CreateNameOp:
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: { type: string, enum: [create_name] }
    SetLimitsOp:
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: { type: string, enum: [set_limits] }
        max_tag: { $ref: "#/components/schemas/OptionalID" }
        max_type: { $ref: "#/components/schemas/OptionalID" }
        max_cell: { $ref: "#/components/schemas/OptionalID" }
        max_node: { $ref: "#/components/schemas/OptionalID" }
        max_job: { $ref: "#/components/schemas/OptionalID" }
        max_vpid: { $ref: "#/components/schemas/OptionalID" }
    RegisterOp:
      type: object
      additionalProperties: false
      required: [op, job, id]
      properties:
        op: { type: string, enum: [register] }
        job: { $ref: "#/components/schemas/ID" }
        id: { $ref: "#/components/schemas/Name" }
        role: { $ref: "#/components/schemas/OptionalName" }
        host: { type: string }
        ip: { type: string }
        pid: { $ref: "#/components/schemas/ID" }
        slots: { $ref: "#/components/schemas/Slots" }
        rank: { $ref: "#/components/schemas/OptionalID" }
        data: { $ref: "#/components/schemas/Data" }
        incarnation: { $ref: "#/components/schemas/Index" }
        replace: { type: boolean }
    UnregisterOp:
      type: object
      additionalProperties: false
      required: [op, job, id]
      properties:
        op: { type: string, enum: [unregister] }
        job: { $ref: "#/components/schemas/ID" }
        id: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
        done: { type: boolean }
        reason: { type: string, maxLength: 200 }
    ReformOp:
      type: object
      additionalProperties: false
      required: [op, job, generation]
      properties:
        op: { type: string, enum: [reform] }
        job: { $ref: "#/components/schemas/ID" }
        generation: { $ref: "#/components/schemas/Serial" }
        failure: { $ref: "#/components/schemas/Failure" }
        member: { $ref: "#/components/schemas/Name" }
        output: { $ref: "#/components/schemas/Output" }
    AbortOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [abort] }
        job: { $ref: "#/components/schemas/ID" }
        message: { $ref: "#/components/schemas/Message" }
        generation: { $ref: "#/components/schemas/Serial" }
        failure: { $ref: "#/components/schemas/Failure" }
        member: { $ref: "#/components/schemas/Name" }
        output: { $ref: "#/components/schemas/Output" }
    CancelJobOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [cancel_job] }
        job: { $ref: "#/components/schemas/ID" }
    ExcludeOp:
      type: object
      additionalProperties: false
      required: [op, job, name]
      properties:
        op: { type: string, enum: [exclude] }
        job: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
        undo: { type: boolean }
    AddOutputOp:
      type: object
      additionalProperties: false
      required: [op, job, generation, member]
      properties:
        op: { type: string, enum: [add_output] }
        job: { $ref: "#/components/schemas/ID" }
        generation: { $ref: "#/components/schemas/Serial" }
        member: { $ref: "#/components/schemas/Name" }
        host: { type: string }
        rank: { $ref: "#/components/schemas/ID" }
        message: { $ref: "#/components/schemas/Message" }
        output: { $ref: "#/components/schemas/Output" }
    JoinGroupOp:
      type: object
      additionalProperties: false
      required: [op, job, group, id]
      properties:
        op: { type: string, enum: [join_group] }
        job: { $ref: "#/components/schemas/ID" }
        group: { $ref: "#/components/schemas/Name" }
        id: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
    LeaveGroupOp:
      type: object
      additionalProperties: false
      required: [op, job, group, id]
      properties:
        op: { type: string, enum: [leave_group] }
        job: { $ref: "#/components/schemas/ID" }
        group: { $ref: "#/components/schemas/Name" }
        id: { $ref: "#/components/schemas/Name" }
        incarnation: { $ref: "#/components/schemas/Index" }
    DeleteBarrierOp:
      type: object
      additionalProperties: false
      required: [op, job, name]
      properties:
        op: { type: string, enum: [delete_barrier] }
        job: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
    SubmitTasksOp:
      type: object
      additionalProperties: false
      required: [op, job, tasks]
      properties:
        op: { type: string, enum: [submit_tasks] }
        job: { $ref: "#/components/schemas/ID" }
        tasks: { $ref: "#/components/schemas/NewTasks" }
    DeleteTasksOp:
      type: object
      additionalProperties: false
      required: [op, job, state]
      properties:
        op: { type: string, enum: [delete_tasks] }
        job: { $ref: "#/components/schemas/ID" }
        state: { $ref: "#/components/schemas/EndState" }
    RetryTasksOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [retry_tasks] }
        job: { $ref: "#/components/schemas/ID" }
    CancelTaskOp:
      type: object
      additionalProperties: false
      required: [op, job, task]
      properties:
        op: { type: string, enum: [cancel_task] }
        job: { $ref: "#/components/schemas/ID" }
        task: { $ref: "#/components/schemas/Index" }
        state: { $ref: "#/components/schemas/TaskState" }
    RetryTaskOp:
      type: object
      additionalProperties: false
      required: [op, job, task]
      properties:
        op: { type: string, enum: [retry_task] }
        job: { $ref: "#/components/schemas/ID" }
        task: { $ref: "#/components/schemas/Index" }
    CompleteTaskOp:
      type: object
      additionalProperties: false
      required: [op, job, task, attempt]
      properties:
        op: { type: string, enum: [complete_task] }
        job: { $ref: "#/components/schemas/ID" }
        task: { $ref: "#/components/schemas/Index" }
        attempt: { $ref: "#/components/schemas/Serial" }
        result: { $ref: "#/components/schemas/Bytes" }
        result_file: { $ref: "#/components/schemas/ResultFile" }
        took_ms: { $ref: "#/components/schemas/TookMs" }
    FailTaskOp:
      type: object
      additionalProperties: false
      required: [op, job, task, attempt]
      properties:
        op: { type: string, enum: [fail_task] }
        job: { $ref: "#/components/schemas/ID" }
        task: { $ref: "#/components/schemas/Index" }
        attempt: { $ref: "#/components/schemas/Serial" }
        message: { $ref: "#/components/schemas/Message" }
        took_ms: { $ref: "#/components/schemas/TookMs" }
    RejectTaskOp:
      type: object
      additionalProperties: false
      required: [op, job, task, attempt]
      properties:
        op: { type: string, enum: [reject_task] }
        job: { $ref: "#/components/schemas/ID" }
        task: { $ref: "#/components/schemas/Index" }
        attempt: { $ref: "#/components/schemas/Serial" }
    DrainQueueOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [drain_queue] }
        job: { $ref: "#/components/schemas/ID" }
    ResumeQueueOp:
      type: object
      additionalProperties: false
      required: [op, job]
      properties:
        op: { type: string, enum: [resume_queue] }
        job: { $ref: "#/components/schemas/ID" }
    GrantLeaseOp:
      type: object
      additionalProperties: false
      required: [op]
      properties:
        op: { type: string, enum: [grant_lease] }
        ttl_ms: { type: integer, format: int64, minimum: 500, default: 30000 }
    RevokeLeaseOp:
      type: object
      additionalProperties: false
      required: [op, lease]
      properties:
        op: { type: string, enum: [revoke_lease] }
        lease: { $ref: "#/components/schemas/Serial" }
    AcquireLockOp:
      type: object
      additionalProperties: false
      required: [op, name, lease]
      properties:
        op: { type: string, enum: [acquire_lock] }
        name: { $ref: "#/components/schemas/Name" }
        lease: { $ref: "#/components/schemas/Serial" }
        value: { type: string, maxLength: 1024 }
        limit: { type: integer, minimum: 1, maximum: 10000, default: 1 }
        try: { type: boolean }
    ReleaseLockOp:
      type: object
      additionalProperties: false
      required: [op, name, lease]
      properties:
        op: { type: string, enum: [release_lock] }
        name: { $ref: "#/components/schemas/Name" }
        lease: { $ref: "#/components/schemas/Serial" }
