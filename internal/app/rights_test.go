package app_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/stack/stacktest"
)

func exec(t *testing.T, url, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	stacktest.OK(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	stacktest.OK(t, err)
}

// newOwner gives the database to a new role with these attributes, and returns that role's URL.
func newOwner(t *testing.T, url, attributes string) string {
	t.Helper()
	config, err := pgx.ParseConfig(url)
	stacktest.OK(t, err)
	name := config.Database
	exec(t, url, strings.ReplaceAll(`CREATE ROLE {} `+attributes+` PASSWORD '{}'; ALTER DATABASE {} OWNER TO {}`, "{}", name))
	return withLogin(t, url, name, name)
}

func TestTheManualsRightsSuffice(t *testing.T) {
	t.Parallel()
	var manual []byte
	pages, err := filepath.Glob("../../docs/*.md")
	stacktest.OK(t, err)
	for _, page := range pages {
		text, err := os.ReadFile(page)
		stacktest.OK(t, err)
		manual = append(manual, text...)
	}
	quoted := func(pattern string) string {
		match := regexp.MustCompile(pattern).FindSubmatch(manual)
		if match == nil {
			t.Fatalf("the manual has no %s", pattern)
		}
		return string(match[1])
	}
	servers := stacktest.Shared(t)
	redis, user := servers.Redis.Nodes()[0].Client(), rand.Text()
	stacktest.OK(t, redis.ACLSetUser(t.Context(), user, strings.Fields(quoted(`ACL SETUSER shelflife (.*)`))...).Err())
	config := apptest.Config(t, servers)
	config.Relay = true
	config.RedisURL = withLogin(t, config.RedisURL, user, "password")
	config.DatabaseURL = newOwner(t, config.DatabaseURL, quoted(`CREATE ROLE shelflife (.*) PASSWORD`))
	log := keepJournal(&config)

	_, client := serve(t, config)
	client.AwaitBody(t, "/readyz", `"relay":"streaming"`)
	client.Do(t, "PATCH", "/products/1", `{"stock":1}`).Want(200).WantHeader("Cache-Invalidation", "")
	client.AwaitCacheStatus(t, "/products/1", "hit")
	exec(t, config.DatabaseURL, `TRUNCATE products`)
	client.AwaitBody(t, "/products/1", "there is no product 1")
	if text := log.String(); strings.Contains(text, "Redis is failing") || !strings.Contains(text, "cause=new_redis_master") {
		t.Errorf("Redis refused a command:\n%s", text)
	}
}

func TestServesWithoutTheRightToReplicate(t *testing.T) {
	t.Parallel()
	config := apptest.Config(t, stacktest.Shared(t))
	config.DatabaseURL = newOwner(t, config.DatabaseURL, "LOGIN")
	config.Relay = true
	log := keepJournal(&config)
	_, client := serve(t, config)
	client.AwaitBody(t, "/readyz", `"relay":"refused"`)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	client.Do(t, "PATCH", "/products/1", `{"price_minor":1}`).Want(200)
	client.Get(t, "/products/1").Want(200, `"price_minor":1,`)
	client.Get(t, "/readyz").Want(200, "degraded")
	if n := strings.Count(log.String(), "relay cannot run"); n != 1 {
		t.Errorf("the log says %d times that the relay cannot run, want once:\n%s", n, log)
	}
}
