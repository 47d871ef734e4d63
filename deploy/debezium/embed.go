// Package debezium lets the private pipeline run on the configuration that is shipped.
package debezium

import _ "embed"

// Connector is the JSON that Kafka Connect takes at PUT /connectors/NAME/config.
//
//go:embed connector.json
var Connector []byte
