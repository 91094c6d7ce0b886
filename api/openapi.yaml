openapi: 3.0.3
info:
  title: nsd
  version: "1"
  description: |
    A replicated name service and job coordinator. Any node answers any request.

    Bodies are JSON whatever their Content-Type, 1 MiB at most, and an empty one is `{}`. An unknown
    or repeated field or query parameter is refused. Clients must ignore reply fields, and tolerate
    states and error codes, that they do not know. A follower names the leader's HTTP address in the
    reply header `Nsd-Leader`.
security:
  - token: []
  - {}

paths:
  /v1/tags:
    post:
      operationId: assignTag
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
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TagPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/tags/{name}:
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
    post:
      operationId: defineType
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
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/TypePage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/types/{name}:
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
    post:
      operationId: createCell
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
    post:
      operationId: addNodes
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
    post:
      operationId: createJob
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
      summary: List jobs, with at most one filter
      parameters:
        - { name: name, in: query, schema: { $ref: "#/components/schemas/Name" } }
        - { name: children_of, in: query, schema: { $ref: "#/components/schemas/ID" } }
        - { name: descendants_of, in: query, schema: { $ref: "#/components/schemas/ID" } }
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/JobPage" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/jobs/{job}:
    get:
      operationId: getJob
      summary: Read a job
      parameters:
        - $ref: "#/components/parameters/job"
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Job" } } }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteJob
      summary: Delete a job that has no children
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
    post:
      operationId: reserveVpids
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
    post:
      operationId: createName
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
  /v1/limits:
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
  /v1/batch:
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
    get:
      operationId: dump
      summary: Stream one kind as text
      parameters:
        - { name: kind, in: path, required: true, schema: { type: string, enum: [cells, jobs, tags, types] } }
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { text/plain: { schema: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/backup:
    get:
      operationId: backup
      summary: Stream a checksummed backup (needs the write token)
      parameters:
        - $ref: "#/components/parameters/stale"
      responses:
        "200":
          description: OK
          content: { application/octet-stream: { schema: { type: string, format: binary } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/hash:
    get:
      operationId: getHash
      summary: Hash this node's whole state
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Hash" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/status:
    get:
      operationId: getStatus
      summary: Read this node's own view of the cluster
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Status" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster:
    get:
      operationId: getHealth
      summary: Ask every server how it is
      responses:
        "200":
          description: OK
          content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } }
        default: { $ref: "#/components/responses/Error" }
  /v1/cluster/servers/{id}:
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
  /v1/cluster/verify:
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
      summary: Check that this node knows a leader and has caught up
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
    key:
      name: Idempotency-Key
      in: header
      description: For five minutes, the same key and request return the first reply.
      schema: { type: string, minLength: 1, maxLength: 128 }
    stale:
      name: stale
      in: query
      description: Read this node's own copy, with or without a quorum.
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
    cursor:
      name: cursor
      in: query
      description: The `next` of the page before.
      schema: { type: string }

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
                outcome_unknown (504) or no_space (507).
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
      required: [job, cell, root, next_vpid]
      properties:
        job: { $ref: "#/components/schemas/ID" }
        name: { $ref: "#/components/schemas/Name" }
        cell: { $ref: "#/components/schemas/ID" }
        parent: { $ref: "#/components/schemas/ID" }
        root: { $ref: "#/components/schemas/ID" }
        next_vpid: { $ref: "#/components/schemas/ID" }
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

    # Batches
    Batch:
      type: object
      additionalProperties: false
      required: [ops]
      properties:
        ops:
          type: array
          maxItems: 1000
          items:
            oneOf:
              - $ref: "#/components/schemas/AssignTagOp"
              - $ref: "#/components/schemas/DefineTypeOp"
              - $ref: "#/components/schemas/CreateCellOp"
              - $ref: "#/components/schemas/AddNodesOp"
              - $ref: "#/components/schemas/CreateJobOp"
              - $ref: "#/components/schemas/DeleteJobOp"
              - $ref: "#/components/schemas/ReserveVpidsOp"
              - $ref: "#/components/schemas/CreateNameOp"
              - $ref: "#/components/schemas/SetLimitsOp"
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
              - $ref: "#/components/schemas/Tag"
              - $ref: "#/components/schemas/Type"
              - $ref: "#/components/schemas/Cell"
              - $ref: "#/components/schemas/NodeIDs"
              - $ref: "#/components/schemas/Job"
              - $ref: "#/components/schemas/VpidRange"
              - $ref: "#/components/schemas/Process"
              - $ref: "#/components/schemas/Limits"
              - $ref: "#/components/schemas/Empty"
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
