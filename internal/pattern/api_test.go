package pattern_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/pattern"
	"example.com/shelflife/internal/postgres"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMain(m *testing.M) { os.Exit(stacktest.Main(m)) }

// create returns the new product's id, and its JSON.
func create(t *testing.T, c *apitest.Client, sku string) (id int, body string) {
	t.Helper()
	created := c.Do(t, "POST", "/products", `{"sku":"`+sku+`","name":"Mug & <saucer>","price_minor":100,"currency":"USD","stock":5}`).Want(http.StatusCreated)
	_, err := fmt.Sscanf(created.Body, `{"id":%d`, &id)
	stacktest.OK(t, err)
	return id, created.Body
}

// replicaWaiter returns a function that waits for the replica to catch up.
func replicaWaiter(t *testing.T, config app.Config) func(*testing.T) {
	t.Helper()
	db, err := postgres.Open(t.Context(), postgres.Options{PrimaryURL: config.DatabaseURL, ReplicaURL: config.DatabaseReplicaURL})
	stacktest.OK(t, err)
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
	config.AllowMistakes = true
	catchUp := replicaWaiter(t, config)
	for _, p := range pattern.All() {
		t.Run(p.Name, func(t *testing.T) {
			config := config
			config.CacheStrategy, config.Logger = p.Name, slog.New(slog.DiscardHandler)
			if p.Name == "ttl-only" {
				config.CacheTTL = 200 * time.Millisecond
			}
			a, b := apptest.Serve(t, config), apptest.Serve(t, config)
			if p.Name == "local-copy" { // It is right on one instance only.
				b = a
			}
			id, created := create(t, a, p.Name)
			otherID, other := create(t, a, p.Name+"-other")
			path := fmt.Sprint("/products/", id)

			// expect reads on the instance that did not write. Only the relay and a TTL may take its time.
			expect := func(path string, status int, want string) {
				t.Helper()
				catchUp(t)
				matches := func(got apitest.Response) bool { return got.Status == status && strings.Contains(got.Body, want) }
				if p.NeedsRelay || p.Name == "ttl-only" {
					stacktest.Eventually(t, want, func() bool { return matches(b.Get(t, path)) })
				} else if got := b.Get(t, path); !matches(got) {
					t.Fatalf("GET %s: got %d %s, want %d %s", path, got.Status, got.Body, status, want)
				}
			}
			expect(path, http.StatusOK, created)
			if hit := b.AwaitCacheStatus(t, path, "; hit"); hit.Body != created {
				t.Errorf("the hit is %s, want %s", hit.Body, created)
			}
			b.Get(t, path, `If-None-Match: "1"`).Want(http.StatusNotModified)
			expect(fmt.Sprintf("/products?ids=%d,9999,%d", otherID, id), http.StatusOK, `{"items":[`+other+","+created+`],"missing":[9999]}`)
			expect("/products/9999", http.StatusNotFound, "9999")
			expect("/products?sku="+p.Name, http.StatusOK, created)

			expect(path, http.StatusOK, a.Do(t, "PATCH", path, `{"price_minor":200}`).Want(http.StatusOK).Body)
			replaced := a.Do(t, "PUT", path, `{"sku":"`+p.Name+`","name":"Jug","price_minor":300,"currency":"EUR","stock":5}`).Want(http.StatusOK).Body
			expect(path, http.StatusOK, replaced)

			a.Do(t, "PATCH", path, `{"price_minor":1}`, `If-Match: "1"`).Want(http.StatusPreconditionFailed)
			a.Do(t, "PATCH", path, `{"sku":"`+p.Name+`-other"}`).Want(http.StatusConflict)
			a.Do(t, "POST", path+"/stock-adjustments", `{"delta":-6}`).Want(http.StatusConflict)
			expect(path, http.StatusOK, replaced)

			a.Do(t, "POST", path+"/stock-adjustments", `{"delta":-1}`, "Idempotency-Key: "+p.Name).Want(http.StatusOK)
			sold := a.Do(t, "POST", path+"/stock-adjustments", `{"delta":-1}`).Want(http.StatusOK).Body
			a.Do(t, "POST", path+"/stock-adjustments", `{"delta":-1}`, "Idempotency-Key: "+p.Name).Want(http.StatusOK)
			expect(path, http.StatusOK, sold)

			var crowd sync.WaitGroup
			for i := range 10 {
				crowd.Go(func() {
					if got := []*apitest.Client{a, b}[i%2].Get(t, fmt.Sprint("/products/", otherID)); got.Body != other || strings.Contains(got.CacheStatus(), "unverified") {
						t.Errorf("in a crowd, got %s (%s)", got.Body, got.CacheStatus())
					}
				})
			}
			crowd.Wait()

			a.Do(t, "DELETE", path, "").Want(http.StatusNoContent)
			expect(path, http.StatusNotFound, "")
			expect(fmt.Sprint("/products/", otherID+1), http.StatusNotFound, "")
			_, next := create(t, a, p.Name+"-next")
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
			a := apptest.Serve(t, config)
			if i == 0 {
				create(t, a, "MUG")
			}
			catchUp(t)
			if got := a.Get(t, "/products/1").Want(http.StatusOK); !strings.Contains(got.CacheStatus(), "fwd=miss") ||
				!strings.Contains(got.Body, fmt.Sprintf(`"version":%d,`, i+1)) {
				t.Errorf("the first read got %s (%s), want a miss of version %d", got.Body, got.CacheStatus(), i+1)
			}
			a.Do(t, "POST", "/products/1/stock-adjustments", `{"delta":1}`).Want(http.StatusOK)
			catchUp(t)
			a.AwaitCacheStatus(t, "/products/1", "; hit")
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
		{strategy: "versioned-no-tombstone", refusal: "only `server dev`"},
		{strategy: "unlock-before-commit", refusal: "only `server dev`"},
		{strategy: "cdc", warning: "stale until the relay acts"},
		{strategy: "write-back", refusal: "choose one of ttl-only, cache-aside, "},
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

func TestCDCPayloadStoresWhatALoadWould(t *testing.T) {
	config := apptest.Config(t, stacktest.Shared(t))
	config.CacheStrategy, config.Logger = "cdc-payload", slog.New(slog.DiscardHandler)
	a := apptest.Serve(t, config)
	id, _ := create(t, a, "MUG")
	path := fmt.Sprint("/products/", id)
	// change returns the first answer that has the change.
	change := func(patch string) (got apitest.Response) {
		t.Helper()
		want := a.Do(t, "PATCH", path, patch).Want(http.StatusOK).Body
		stacktest.Eventually(t, want, func() bool { got = a.Get(t, path); return got.Body == want })
		return got
	}
	a.AwaitCacheStatus(t, path, "; hit")

	// Random text does not compress, so Postgres keeps it out of line.
	var large strings.Builder
	for range 1000 {
		large.WriteString(rand.Text())
	}
	for _, patch := range []string{
		`{"images":["https://example.com/a,b{c}.png"],"attributes":{"z":1e2,"a":"\"é\\"},"active":false,"category":"NULL"}`,
		`{"description":"` + large.String() + `"}`,
	} {
		if got := change(patch); !strings.Contains(got.CacheStatus(), "; hit") {
			t.Errorf("%.40s: got %s, want a hit on what the relay stored", patch, got.CacheStatus())
		}
	}
	a.Do(t, "POST", path+"/stock-adjustments", `{"delta":1}`).Want(http.StatusOK)
	stacktest.Eventually(t, "a miss, as the event lacks the description", func() bool {
		return strings.Contains(a.Get(t, path).CacheStatus(), "fwd=miss")
	})
}
