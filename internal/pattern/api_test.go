package pattern_test

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

type response struct {
	status            int
	cacheStatus, body string
}

// api calls one instance.
type api struct {
	t   *testing.T
	url string
}

func (a api) call(method, path, body string, header ...string) response {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	if err != nil {
		a.t.Error(err)
		return response{}
	}
	if header != nil {
		request.Header.Set(header[0], header[1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		a.t.Error(err)
		return response{}
	}
	defer reply.Body.Close()
	data, _ := io.ReadAll(reply.Body)
	return response{reply.StatusCode, reply.Header.Get("Cache-Status"), string(data)}
}

func (a api) must(status int, method, path, body string, header ...string) response {
	a.t.Helper()
	got := a.call(method, path, body, header...)
	if got.status != status {
		a.t.Fatalf("%s %s: got %d %s, want %d", method, path, got.status, got.body, status)
	}
	return got
}

// create returns the new product's id, and its JSON.
func (a api) create(sku string) (id int, body string) {
	a.t.Helper()
	created := a.must(http.StatusCreated, "POST", "/products", `{"sku":"`+sku+`","name":"Mug & <saucer>","price_minor":100,"currency":"USD","stock":5}`)
	if _, err := fmt.Sscanf(created.body, `{"id":%d`, &id); err != nil {
		a.t.Fatal(err)
	}
	return id, created.body
}

// awaitHit reads until Redis answers, and returns that answer.
func (a api) awaitHit(path string) (hit response) {
	a.t.Helper()
	stacktest.Eventually(a.t, "a hit", func() bool {
		hit = a.call("GET", path, "")
		return strings.Contains(hit.cacheStatus, "; hit")
	})
	return hit
}

// replicaWaiter returns a function that waits for the replica to catch up.
func replicaWaiter(t *testing.T, config app.Config) func(*testing.T) {
	t.Helper()
	db, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: config.DatabaseURL, ReplicaURL: config.DatabaseReplicaURL})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return func(t *testing.T) {
		t.Helper()
		stacktest.Eventually(t, "the replica", func() bool {
			lag, err := db.ReplicaLag(t.Context())
			return err == nil && lag == 0
		})
	}
}

// TestEveryStrategyServesTheAPI has no races in it: those are the lab's. The
// strategies take turns on one catalog, as they would for a user who tries them.
func TestEveryStrategyServesTheAPI(t *testing.T) {
	config := apptest.Config(t, stacktest.Shared(t))
	config.AllowMistakes, config.Relay = true, true
	catchUp := replicaWaiter(t, config)
	for _, p := range pattern.All() {
		t.Run(p.Name, func(t *testing.T) {
			config.CacheStrategy, config.Logger = p.Name, slog.New(slog.DiscardHandler)
			a, b := api{t, apptest.Start(t, config).URL}, api{t, apptest.Start(t, config).URL}
			config.Migrate = false
			id, created := a.create(p.Name)
			otherID, other := a.create(p.Name + "-other")
			path := fmt.Sprint("/products/", id)

			// expect reads on the instance that did not write. Only the relay may take its time.
			expect := func(path string, status int, want string) {
				t.Helper()
				catchUp(t)
				matches := func(got response) bool { return got.status == status && strings.Contains(got.body, want) }
				if p.NeedsRelay {
					stacktest.Eventually(t, want, func() bool { return matches(b.call("GET", path, "")) })
				} else if got := b.call("GET", path, ""); !matches(got) {
					t.Fatalf("GET %s: got %d %s, want %d %s", path, got.status, got.body, status, want)
				}
			}
			expect(path, http.StatusOK, created)
			if hit := b.awaitHit(path); hit.body != created {
				t.Errorf("the hit is %s, want %s", hit.body, created)
			}
			b.must(http.StatusNotModified, "GET", path, "", "If-None-Match", `"1"`)
			expect(fmt.Sprintf("/products?ids=%d,9999,%d", otherID, id), http.StatusOK, `{"items":[`+other+","+created+`],"missing":[9999]}`)
			expect("/products/9999", http.StatusNotFound, "9999")
			expect("/products?sku="+p.Name, http.StatusOK, created)

			expect(path, http.StatusOK, a.must(http.StatusOK, "PATCH", path, `{"price_minor":200}`).body)
			replaced := a.must(http.StatusOK, "PUT", path, `{"sku":"`+p.Name+`","name":"Jug","price_minor":300,"currency":"EUR","stock":5}`).body
			expect(path, http.StatusOK, replaced)

			a.must(http.StatusPreconditionFailed, "PATCH", path, `{"price_minor":1}`, "If-Match", `"1"`)
			a.must(http.StatusConflict, "PATCH", path, `{"sku":"`+p.Name+`-other"}`)
			a.must(http.StatusConflict, "POST", path+"/stock-adjustments", `{"delta":-6}`)
			expect(path, http.StatusOK, replaced)

			a.must(http.StatusOK, "POST", path+"/stock-adjustments", `{"delta":-1}`, "Idempotency-Key", p.Name)
			sold := a.must(http.StatusOK, "POST", path+"/stock-adjustments", `{"delta":-1}`).body
			a.must(http.StatusOK, "POST", path+"/stock-adjustments", `{"delta":-1}`, "Idempotency-Key", p.Name)
			expect(path, http.StatusOK, sold)

			var crowd sync.WaitGroup
			for i := range 10 {
				crowd.Go(func() {
					if got := []api{a, b}[i%2].call("GET", fmt.Sprint("/products/", otherID), ""); got.body != other || strings.Contains(got.cacheStatus, "unverified") {
						t.Errorf("in a crowd, got %+v", got)
					}
				})
			}
			crowd.Wait()

			a.must(http.StatusNoContent, "DELETE", path, "")
			expect(path, http.StatusNotFound, "")
			expect(fmt.Sprint("/products/", otherID+1), http.StatusNotFound, "")
			_, next := a.create(p.Name + "-next")
			expect(fmt.Sprint("/products/", otherID+1), http.StatusOK, next)
		})
	}
}

func TestASwitchServesNothingThatAnEarlierRunLeft(t *testing.T) {
	config := apptest.Config(t, stacktest.Shared(t))
	config.Logger = slog.New(slog.DiscardHandler)
	catchUp := replicaWaiter(t, config)
	// Each run leaves an entry, and the next one's write makes it stale.
	for i, name := range []string{"guarded", "cache-aside", "guarded", "cache-aside", "versioned", "cache-aside"} {
		t.Run(name, func(t *testing.T) {
			config.CacheStrategy = name
			a := api{t, apptest.Start(t, config).URL}
			if i == 0 {
				a.create("MUG")
			}
			catchUp(t)
			if got := a.must(http.StatusOK, "GET", "/products/1", ""); !strings.Contains(got.cacheStatus, "fwd=miss") ||
				!strings.Contains(got.body, fmt.Sprintf(`"version":%d,`, i+1)) {
				t.Errorf("the first read got %+v, want a miss of version %d", got, i+1)
			}
			a.must(http.StatusOK, "POST", "/products/1/stock-adjustments", `{"delta":1}`)
			catchUp(t)
			a.awaitHit("/products/1")
		})
	}
}

func TestTheServerSaysWhatAChoiceCosts(t *testing.T) {
	config := apptest.Config(t, stacktest.Shared(t))
	for _, test := range []struct{ strategy, refusal, warning string }{
		{strategy: "guarded"},
		{strategy: "lease", warning: "A lagging replica or a lost delete"},
		{strategy: "set-on-write", refusal: "only `server dev`"},
		{strategy: "delete-first", refusal: "only `server dev`"},
		{strategy: "lease-fixed-token", refusal: "only `server dev`"},
		{strategy: "cdc", refusal: "set RELAY=true"},
		{strategy: "write-back", refusal: "choose one of cache-aside, "},
	} {
		var log bytes.Buffer
		config.CacheStrategy, config.Logger = test.strategy, slog.New(slog.NewTextHandler(&log, nil))
		instance, err := app.Start(t.Context(), config)
		if err == nil {
			err = instance.Close()
		}
		if (err != nil) != (test.refusal != "") || err != nil && !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s: got error %v, want %q", test.strategy, err, test.refusal)
		}
		if strings.Contains(log.String(), "weaker") != (test.warning != "") || !strings.Contains(log.String(), test.warning) {
			t.Errorf("%s: logged %s, want the warning %q", test.strategy, &log, test.warning)
		}
	}
}
