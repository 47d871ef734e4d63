package product

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Format numbers the encoding of a cached product. Raise it whenever the JSON of Product
// changes, so that instances of a rolling deploy never serve each other's bytes.
const Format = 2

// Decode reads a product back from its JSON.
func Decode(data []byte) (Product, error) {
	var p Product
	if err := json.Unmarshal(data, &p, verbatim()); err != nil {
		return Product{}, fmt.Errorf("decode product: %w", err)
	}
	return p, nil
}

// Encode is the only encoder, so the bytes of a version are the same whether they come
// from a write, the primary or the replica. Rendered relies on the order of their members.
func (p Product) Encode() ([]byte, error) {
	data, err := json.Marshal(p, verbatim())
	if err != nil {
		return nil, Unfit(fmt.Sprintf("product %d has a value that JSON cannot hold", p.ID), err)
	}
	return data, nil
}

// Render returns the product as it is cached.
func (p Product) Render() (Rendered, error) {
	data, err := p.Encode()
	return Rendered{Version: p.Version, JSON: string(data)}, err
}

// verbatim passes stored attributes through as they are. Raw SQL can store JSON that the API
// refuses, such as a duplicate key, and one such row must not break every list that it is in.
func verbatim() json.Options {
	return json.JoinOptions(
		jsontext.PreserveRawStrings(true),
		jsontext.AllowDuplicateNames(true),
		jsontext.AllowInvalidUTF8(true),
	)
}

// written is the answer to a write that left p.
func (p Product) written() (Written, error) {
	data, err := p.Encode()
	return Written{ID: p.ID, Version: p.Version, Data: data}, err
}

// writtenAll is the answer to a write that left several products.
func writtenAll(products []Product) (Written, error) {
	items := make([][]byte, len(products))
	for i, p := range products {
		data, err := p.Encode()
		if err != nil {
			return Written{}, err
		}
		items[i] = data
	}
	return Written{Data: slices.Concat([]byte(`{"items":[`), bytes.Join(items, []byte(",")), []byte(`]}`))}, nil
}

// request is what a create asks for, as idempotency keys remember it.
func (f Fields) request() ([]byte, error) {
	request, err := json.Marshal(f)
	if err != nil {
		return nil, fmt.Errorf("encode the request: %w", err)
	}
	return request, nil
}
