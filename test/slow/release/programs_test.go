//go:build slow

package release

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/internal/testkit/rig"
)

// With noCgo and -trimpath, the release's packages are those already compiled for its server.
const noCgo = "CGO_ENABLED=0"

// The released suite checks every answer against the released api/openapi.yaml too.
func TestReleasedBlackBoxSuitePassesOnTodaysServer(t *testing.T) {
	t.Parallel()
	for name, creator := range map[string]string{"a new catalog": today, "a released catalog": released} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.run(creator, "migrate").WantExit(0)
			// The suite counts on these timeouts, so that a busy machine does not look like an outage.
			flags := []string{"--seed", "--redis-timeout=3s", "--rebuild-wait=30s", "--database-url=" + w.PrimaryURL + "&connect_timeout=30"}
			if creator == released { // Until the upgrade is finished a copy lasts one lease, and the suite must get two reads into one.
				flags = append(flags, "--near-cache-ttl=100ms")
			}
			a, b := w.serve(today, flags...), w.serve(today, flags...)
			self, err := os.Executable()
			w.OK(err)
			testkit.Run(t, releasedSource, []string{
				"BLACKBOX_URLS=" + a.Client.URL + "," + b.Client.URL,
				"BLACKBOX_TOKEN=" + testkit.Token,
				"BLACKBOX_DATABASE_URL=" + w.PrimaryURL,
				"BLACKBOX_REPLICA_URL=" + w.ReplicaURL,
				"BLACKBOX_REDIS_URL=" + w.Redis.URL(),
				"BLACKBOX_COMPOSE=" + self,
				switchboardEnv + "=" + w.openSwitchboard(),
				noCgo,
			}, "go", "test", "-trimpath", "-tags=compose", "-vet=off", "-count=1", "./test/blackbox")
		})
	}
}

// switchboardEnv makes this program stand in for Compose, by which the suite stops and starts servers.
const switchboardEnv = "RELEASE_TEST_SWITCHBOARD"

func (w world) openSwitchboard() (url string) {
	redis := w.Redis.Nodes()[0]
	switches := map[string]func() error{
		"/stop/redis": redis.Stop, "/start/redis": func() error { return redis.Start(w.Context()) },
		"/stop/replica": w.Replica.Stop, "/start/replica": func() error { return w.Replica.Start(w.Context()) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		if err := switches[r.URL.Path](); err != nil {
			http.Error(answer, err.Error(), http.StatusInternalServerError)
		}
	}))
	w.Cleanup(server.Close)
	return server.URL
}

func actAsCompose(*testing.M) error {
	verb, service := os.Args[1], os.Args[2]
	answer, err := rig.NewClient(os.Getenv(switchboardEnv), "").Do(context.Background(), http.MethodPost, "/"+verb+"/"+service, "")
	if err == nil && answer.Status != http.StatusOK {
		return errors.New(answer.Body)
	}
	return err
}

// This is what someone does who copied the two folders, and now copies them again.
func TestReleasedProgramsWorkOnTodaysCacheAndLock(t *testing.T) {
	w := newWorld(t)
	module := t.TempDir()
	w.OK(os.CopyFS(module, os.DirFS(releasedSource)))
	for _, folder := range []string{"internal/cache", "internal/lock"} {
		w.OK(os.RemoveAll(filepath.Join(module, folder)))
		w.OK(os.CopyFS(filepath.Join(module, folder), os.DirFS(filepath.Join(checkout, folder))))
	}
	// Between them, these use the exported names. They are compiled, and no test of theirs is run.
	testkit.Run(t, module, []string{noCgo}, "go", "test", "-c", "-trimpath", "-vet=off", "-o", t.TempDir(), "./cmd/server", "./test/cache", "./test/lock")

	const want = `miss  {"handle":"gardener","bio":"Grows tomatoes","version":1}
redis {"handle":"gardener","bio":"Grows tomatoes","version":1}
miss  {"handle":"gardener","bio":"Grows chillies","version":2}
redis {"handle":"gardener","bio":"Grows chillies","version":2}
nobody found: false
`
	if got := testkit.Run(t, module, append(w.Env(), noCgo), "go", "run", "-trimpath", "./examples/profiles"); got != want {
		t.Errorf("the example printed\n%s\nwant\n%s", got, want)
	}
}
