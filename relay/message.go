package relay

import (
	"encoding/json"
	"fmt"
	"slices"
)

// MessagePrefix marks the logical messages by which SQL names keys that no row's columns do:
//
//	SELECT pg_logical_emit_message(true, 'shelflife', '{"keyspace": "category", "keys": [["kitchen"], ["garden"]]}')
//
// With "all": true in place of the keys, the message asks for a purge.
const MessagePrefix = "shelflife"

const maxMessageBytes = 1 << 20

// ReadMessage returns the changes that a message names. One that it cannot read has lost track.
func ReadMessage(content []byte) Batch {
	if len(content) > maxMessageBytes {
		return unreadable(fmt.Errorf("a message has %d bytes, and the limit is %d", len(content), maxMessageBytes))
	}
	var message struct {
		Keyspace string
		Keys     [][]*keyPart
		All      bool
	}
	switch err := json.Unmarshal(content, &message); {
	case err != nil:
		return unreadable(fmt.Errorf("the message %.200q: %w", content, err))
	case message.All:
		return Batch{Lost: Truncate}
	case message.Keys == nil:
		return unreadable(fmt.Errorf("the message %.200q has no keys", content))
	}

	var batch Batch
	for _, parts := range message.Keys {
		if slices.Contains(parts, nil) { // No key has a NULL in it.
			continue
		}
		key := make([]string, len(parts))
		for i, part := range parts {
			key[i] = string(*part)
		}
		batch.Changes = append(batch.Changes, Change{Keyspace: message.Keyspace, Key: key})
	}
	return batch
}

func unreadable(err error) Batch { return Batch{Lost: Unreadable, Err: err} }

// A keyPart is a column's text. json_build_array leaves numbers and booleans without quotes.
type keyPart string

func (p *keyPart) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == '[' || data[0] == '{' {
		return json.Unmarshal(data, (*string)(p))
	}
	*p = keyPart(data)
	return nil
}
