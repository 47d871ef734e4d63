package shelflife

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
)

// Codec turns values into bytes and back. Readers share the bytes, so Decode
// must not change them, nor return a value through which they could be changed.
type Codec[V any] interface {
	Encode(V) ([]byte, error)
	Decode([]byte) (V, error)
}

// JSON is the default Codec. As encoding/json does, it replaces invalid UTF-8 in strings and refuses NaN.
type JSON[V any] struct{}

// Encode implements Codec.
func (JSON[V]) Encode(value V) ([]byte, error) { return json.Marshal(&value) }

// Decode implements Codec.
func (JSON[V]) Decode(data []byte) (value V, err error) {
	err = json.Unmarshal(data, &value)
	return value, err
}

// Gob is a Codec for values that JSON cannot hold. It is slower for small ones.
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
