package shelflife

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
)

// Codec turns values into bytes and back. Few caches need one: see Spec.Codec.
type Codec[V any] interface {
	Encode(V) ([]byte, error)
	Decode([]byte) (V, error)
}

// JSON is the Codec of encoding/json.
type JSON[V any] struct{}

// Encode implements Codec.
func (JSON[V]) Encode(value V) ([]byte, error) { return json.Marshal(&value) }

// Decode implements Codec.
func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// Gob is the Codec of encoding/gob.
type Gob[V any] struct{}

// Encode implements Codec.
func (Gob[V]) Encode(value V) ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(&value)
	return data.Bytes(), err
}

// Decode implements Codec.
func (Gob[V]) Decode(data []byte) (value V, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&value)
	return value, err
}

// encode fails for a value that would come back different, and names the field.
func (c *Cache[K, V]) encode(value V) (data []byte, err error) {
	if c.spec.Codec == nil {
		return c.shape.Encode(value)
	}
	defer recoverInto(&err, "the codec")
	if data, err = c.spec.Codec.Encode(c.shape.Copy(value)); err != nil {
		return nil, err
	}
	decoded, err := c.spec.Codec.Decode(bytes.Clone(data))
	if err != nil {
		return nil, err
	}
	if field := c.shape.Differ(value, decoded); field != "" {
		return nil, fmt.Errorf("%T changes %s: leave Spec.Codec unset to carry it whole", c.spec.Codec, field)
	}
	return data, nil
}

// reportUnencodable speaks once for a cache, since the error may name another element for each value.
func (c *Cache[K, V]) reportUnencodable(err error) {
	c.ledger.unencodable.Do(func() {
		c.ledger.complain(c.hub.log, c.name, "its values stay in memory, and are not shared through Redis: "+err.Error())
	})
}

func (c *Cache[K, V]) decode(data []byte) (value V, err error) {
	if c.spec.Codec == nil {
		return c.shape.Decode(data)
	}
	defer recoverInto(&err, "the codec")
	return c.spec.Codec.Decode(data)
}
