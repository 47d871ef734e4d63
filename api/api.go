// Package api holds the OpenAPI description of the HTTP contract.
package api

import _ "embed"

// Spec is openapi.yaml.
//
//go:embed openapi.yaml
var Spec string
