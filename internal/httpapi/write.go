package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"example.com/shelflife/internal/product"
)

// maxBody is the largest request body, in bytes. The largest product fits in it.
const maxBody = 2 << 20

// change is a request to write, taken apart.
type change struct {
	*http.Request

	id   int64 // from the path, if that has one
	body []byte
	pre  product.Precondition
}

// write makes a handler of apply. It does all that the writes have in common.
func (s *server) write(apply func(change) (product.Written, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.authorize(w, r); err != nil {
			return err
		}
		if err := noParameters(r); err != nil {
			return err
		}
		c := change{Request: r, pre: precondition(r)}
		return s.admit(func() (err error) {
			if strings.Contains(r.Pattern, "{id}") {
				if c.id, err = pathID(r); err != nil {
					return err
				}
			}
			if c.body, err = readBody(w, r); err != nil {
				return err
			}
			written, err := apply(c)
			if err == nil {
				sendWritten(w, r, written)
			}
			return err
		})
	}
}

func sendWritten(w http.ResponseWriter, r *http.Request, written product.Written) {
	if written.Data == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	status := http.StatusOK
	if written.Created {
		status = http.StatusCreated
		w.Header().Set("Location", "/products/"+product.Key(written.ID))
	}
	if written.Replayed {
		w.Header().Set("Idempotent-Replayed", "true")
	}
	if written.Version != 0 {
		w.Header().Set("ETag", etagFor(r, written.ID, written.Version))
	}
	send(w, status, jsonType, written.Data)
}

// readBody ignores Content-Type, since curl -d calls everything a form, and honours a byte order mark.
func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, refuse(http.StatusUnsupportedMediaType, fmt.Sprintf("Content-Encoding %.40q is not supported; send plain JSON", coding))
	}
	const tooLarge = "the body is larger than the limit of 2 MiB"
	if r.ContentLength > maxBody {
		return nil, refuse(http.StatusRequestEntityTooLarge, tooLarge)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, refuse(http.StatusRequestEntityTooLarge, tooLarge)
	}
	if err == nil {
		body, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body did not arrive whole")
	}
	return body, nil
}

func (s *server) create(c change) (product.Written, error) {
	key, err := idempotencyKey(c.Request)
	if err != nil {
		return product.Written{}, err
	}
	in, err := product.ParseInput(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.Create(c.Context(), in, key)
}

func (s *server) replace(c change) (product.Written, error) {
	in, err := product.ParseInput(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.Replace(c.Context(), c.id, in, c.pre)
}

func (s *server) putBySKU(c change) (product.Written, error) {
	in, err := product.ParseInput(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.Put(c.Context(), pathText(c.Request, "sku"), in, c.pre)
}

func (s *server) patch(c change) (product.Written, error) {
	in, err := product.ParsePatch(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.Patch(c.Context(), c.id, in, c.pre)
}

func (s *server) delete(c change) (product.Written, error) {
	return s.Service.Delete(c.Context(), c.id, c.pre)
}

func (s *server) adjustStock(c change) (product.Written, error) {
	key, err := idempotencyKey(c.Request)
	if err != nil {
		return product.Written{}, err
	}
	delta, err := product.ParseAdjustment(c.body)
	if err != nil {
		return product.Written{}, err
	}
	return s.Service.AdjustStock(c.Context(), c.id, delta, c.pre, key)
}
