package httpapi

import (
	"fmt"
	"io/fs"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"
	"github.com/swaggest/swgui"
	"github.com/swaggest/swgui/v5/static"
	"github.com/swaggest/swgui/v5emb"

	"example.com/shelflife/api"
)

// Status says whether an instance should get traffic.
type Status string

// The statuses. Only Unready is a 503.
const (
	Ready    Status = "ready"
	Degraded Status = "degraded" // it serves, but without something that it would like
	Unready  Status = "unready"
)

// Readiness is the body of /readyz.
type Readiness struct {
	Status Status `json:"status"`
	// Dependencies gives the state of each in a word, such as "redis": "down". Anyone may read it.
	Dependencies map[string]string `json:"dependencies"`
}

func healthz(w http.ResponseWriter, _ *http.Request) error {
	send(w, http.StatusOK, jsonType, []byte(`{"status":"ok"}`))
	return nil
}

func (s *server) readyz(w http.ResponseWriter, r *http.Request) error {
	readiness := Readiness{Status: Ready}
	if s.Ready != nil {
		readiness = s.Ready(r.Context())
	}
	body, err := json.Marshal(readiness, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode readiness: %w", err)
	}
	status := http.StatusOK
	if readiness.Status == Unready {
		status = http.StatusServiceUnavailable
	}
	send(w, status, jsonType, body)
	return nil
}

func specification(w http.ResponseWriter, _ *http.Request) error {
	send(w, http.StatusOK, "application/yaml", []byte(api.Spec))
	return nil
}

// docsOnAPhone is what Swagger UI's page lacks. Without it, a phone shows the desktop page, shrunk.
const docsOnAPhone = `<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
@media (max-width: 600px) {
  .swagger-ui .wrapper { padding: 0 8px; }
  .swagger-ui .renderedMarkdown { overflow-x: auto; }
  .swagger-ui .opblock-body :is(.table-container, .responses-inner) { padding: 8px; }
  .swagger-ui :is(.parameters, .responses-table), .swagger-ui :is(.parameters, .responses-table) > tbody,
  .swagger-ui :is(.parameters, .responses-table) > tbody > tr, .swagger-ui :is(.parameters, .responses-table) > tbody > tr > td {
    display: block; width: auto; max-width: none; overflow-x: auto;
  }
  .swagger-ui :is(.parameters, .responses-table) > thead, .swagger-ui .response-col_links { display: none !important; }
}
</style>`

func docsPage() http.Handler {
	return v5emb.NewHandlerWithConfig(swgui.Config{Title: "Shelflife", SwaggerJSON: "/openapi.yaml", BasePath: "/docs/", AppendHead: docsOnAPhone})
}

// docsAssets serves the docs page's embedded files, and a problem in place of their plain 404.
func docsAssets(docs http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := chi.URLParam(r, "asset")
		for _, stored := range []string{name, name + ".gz"} {
			if _, err := fs.Stat(static.FS, stored); err == nil {
				docs.ServeHTTP(w, r)
				return nil
			}
		}
		return noRoute(r)
	}
}
