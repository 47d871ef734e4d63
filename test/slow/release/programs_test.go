//go:build slow

package release

import (
	"testing"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/testkit"
)

// The released suite stands for released clients. It checks every answer against the released api/openapi.yaml too.
func TestReleasedBlackBoxSuitePassesOnTodaysServer(t *testing.T) {
	w := newWorld(t)
	w.run(serverOf(sources[lastRelease]), "migrate").WantExit(0)
	// The suite counts on these timeouts, so that a busy machine does not look like an outage. It also
	// takes a change that one instance shows as seen by both, which needs a lease of 0.
	flags := []string{"--seed", "--near-cache-ttl=0", "--redis-timeout=3s", "--rebuild-wait=30s", "--database-url=" + w.PrimaryURL + "&connect_timeout=30"}
	a, b := w.serve(apptest.Server, flags...), w.serve(apptest.Server, flags...)
	// Those that are skipped stop servers, expect a store to come before its answer,
	// or count a look at a lagging replica as a second load. Today's suite has them.
	testkit.Run(t, sources[lastRelease], []string{
		"BLACKBOX_URLS=" + a.Client.URL + "," + b.Client.URL,
		"BLACKBOX_TOKEN=" + testkit.Token,
		"BLACKBOX_DATABASE_URL=" + w.PrimaryURL,
		"BLACKBOX_REPLICA_URL=" + w.ReplicaURL,
		"BLACKBOX_REDIS_URL=" + w.Redis.URL(),
		"BLACKBOX_COMPOSE=false",
		"CGO_ENABLED=0", // With -trimpath, the packages are then those already compiled for its server.
	}, "go", "test", "-trimpath", "-tags=compose", "-vet=off", "-count=1", "-skip=/(outage|cache_status|stampede)", "./test/blackbox")
}
