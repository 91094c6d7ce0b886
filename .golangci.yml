version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions:
        - (*github.com/nsd/nsd/client.Lock).Unlock # deferred like Close: a lock that is not freed times out
    depguard:
      # Imports point down the table in docs/architecture.md, never up.
      rules:
        api:
          files: ["**/api/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        rules:
          files:
            - "**/naming/*.go"
            - "**/tags/*.go"
            - "**/dtypes/*.go"
            - "**/internal/state/locks/*.go"
            - "**/internal/state/membership/*.go"
            - "**/internal/state/metadata/*.go"
            - "**/internal/state/queue/*.go"
            - "!$test"
          list-mode: strict
          allow:
            - bytes
            - cmp
            - encoding/binary
            - encoding/hex
            - errors
            - fmt
            - iter
            - maps
            - math$
            - net/netip
            - slices
            - strconv
            - strings
            - github.com/nsd/nsd/api
            - github.com/nsd/nsd/internal/table/idtable
            - github.com/nsd/nsd/internal/table/record
            - github.com/nsd/nsd/internal/table
        history:
          files: ["**/internal/state/history/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/nsd/nsd/api
            - github.com/nsd/nsd/internal/table/record
            - github.com/nsd/nsd/internal/table
        tables:
          files: ["**/internal/table/idtable/*.go", "**/internal/table/*.go", "**/internal/table/record/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/hashicorp/go-msgpack
            - github.com/tidwall/btree
            - github.com/nsd/nsd/api
            - github.com/nsd/nsd/internal/table/record
            - github.com/nsd/nsd/internal/table
        liveness:
          files: ["**/internal/cluster/liveness/*.go", "!$test"]
          list-mode: strict
          allow: [container/heap, github.com/nsd/nsd/internal/state$]
        storage:
          files: ["**/internal/cluster/storage/*.go", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd/internal/cluster/peer, desc: imports point down }
            - { pkg: github.com/nsd/nsd/fsm, desc: a folder holds bytes and knows nothing of their meaning }
        fsm:
          files:
            - "**/fsm/*.go"
            - "**/internal/state/*.go"
            - "**/internal/state/idempotency/*.go"
            - "**/internal/state/tokens/*.go"
            - "**/internal/state/notify/*.go"
            - "**/internal/state/dump/*.go"
            - "!$test"
          deny:
            - { pkg: github.com/hashicorp/raft, desc: the state knows nothing of consensus }
            - { pkg: math/rand, desc: nothing in apply may vary between nodes }
            - { pkg: net/http, desc: the state knows nothing of HTTP }
            - { pkg: github.com/nsd/nsd/internal/cluster/peer, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/cluster/liveness, desc: imports point down }
            - { pkg: github.com/nsd/nsd/client, desc: imports point down }
        replica:
          files: ["**/internal/cluster/replica/*.go", "**/internal/cluster/peer/*.go", "**/internal/cluster/storage/*.go", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd/transport, desc: imports point down }
            - { pkg: github.com/nsd/nsd/client, desc: imports point down }
        transport:
          files: ["**/transport/*.go", "!$test"]
          deny:
            - { pkg: github.com/hashicorp/raft, desc: consensus stays behind the Backend interface }
            - { pkg: github.com/nsd/nsd/client, desc: imports point down }
        client:
          files: ["**/client/*.go", "**/internal/retry/*.go", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - github.com/go-json-experiment/json
            - golang.org/x/sys
            - github.com/nsd/nsd/api
            - github.com/nsd/nsd/client
            - github.com/nsd/nsd/internal/certpool
            - github.com/nsd/nsd/internal/lines
            - github.com/nsd/nsd/internal/retry
            - github.com/nsd/nsd/internal/settings
            - github.com/nsd/nsd/internal/sockowner
        proc:
          files: ["**/internal/launch/proc/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/creack/pty, golang.org/x/sys, golang.org/x/term]
        launchers: # are clients like any other; only a private cluster holds a server
          files: ["**/internal/launch/**", "!**/internal/launch/private/**", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd$, desc: a launcher is a client }
            - { pkg: github.com/nsd/nsd/fsm, desc: a launcher is a client }
            - { pkg: github.com/nsd/nsd/transport, desc: a launcher is a client }
            - { pkg: github.com/nsd/nsd/internal/cluster, desc: a launcher is a client }
            - { pkg: github.com/nsd/nsd/internal/state, desc: a launcher is a client }
        mpi:
          files: ["**/internal/launch/mpi/**", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd/internal/launch/hosts, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/private, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/run, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/work, desc: imports point down }
        run:
          files: ["**/internal/launch/run/*.go", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd/internal/launch/hosts, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/mpiexec, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/private, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/work, desc: imports point down }
        work:
          files: ["**/internal/launch/work/**", "!$test"]
          deny:
            - { pkg: github.com/nsd/nsd/internal/launch/hosts, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/mpi, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/private, desc: imports point down }
            - { pkg: github.com/nsd/nsd/internal/launch/run, desc: imports point down }
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
