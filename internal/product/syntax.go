package product

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const jsonSpace = " \t\r\n"

// parseObject splits a body that is exactly one JSON object, and holds nothing that Postgres or
// a later reader would choke on or silently change.
func parseObject(body []byte) ([]member, error) {
	if len(bytes.Trim(body, jsonSpace)) == 0 {
		return nil, &Error{Code: Malformed, Message: "the body is empty; send a JSON object"}
	}
	dec := jsontext.NewDecoder(bytes.NewReader(body))
	for {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, syntaxError(body, err)
		}
		if dec.StackDepth() > 1+MaxDepth {
			field, _, _ := strings.Cut(fieldAt(dec.StackPointer()), "/")
			return nil, malformedField(field, fmt.Sprintf("is nested deeper than the limit of %d levels", MaxDepth))
		}
		if token.Kind() == '"' && strings.ContainsRune(token.String(), 0) {
			return nil, malformedField(fieldAt(dec.StackPointer()), hasNUL)
		}
		if dec.StackDepth() == 0 {
			break
		}
	}
	if jsontext.Value(body).Kind() != '{' {
		return nil, &Error{Code: Malformed, Message: "the body must be one JSON object, not " + describe(body)}
	}
	if rest := bytes.TrimLeft(body[dec.InputOffset():], jsonSpace); len(rest) > 0 {
		return nil, &Error{Code: Malformed, Message: fmt.Sprintf(
			"the body has trailing text after its JSON object, at %s; send one object per request",
			position(body, len(body)-len(rest)))}
	}
	return members(body)
}

func syntaxError(body []byte, err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok || errors.Is(err, io.ErrUnexpectedEOF) {
		return &Error{Code: Malformed, Message: "the body is not valid JSON: it ends too early"}
	}
	field := fieldAt(syntax.JSONPointer)
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return malformedField(field, "is a duplicate key")
	}
	return malformedField(field, fmt.Sprintf("is not valid JSON: %v, at %s", syntax.Err, position(body, int(syntax.ByteOffset))))
}

func malformedField(field, message string) error {
	var faults FieldErrors
	faults.Add(field, message)
	return faults.Err(Malformed)
}

// fieldAt names a place in the body, as in attributes/size/0.
func fieldAt(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "body"
	}
	return string(pointer[1:])
}

func position(body []byte, offset int) string {
	before := body[:min(offset, len(body))]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return fmt.Sprintf("line %d, column %d", 1+bytes.Count(before, []byte("\n")), 1+len(bytes.Runes(line)))
}
