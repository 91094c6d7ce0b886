package api

import _ "embed" // for openAPI

//go:embed openapi.yaml
var openAPI string

// OpenAPI returns the description of the HTTP API, which a server has at /openapi.yaml.
func OpenAPI() string { return openAPI }
