package api

import _ "embed" // for OpenAPI

// OpenAPI describes the HTTP API. A server serves it at /openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI string
