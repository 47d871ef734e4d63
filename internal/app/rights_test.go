package app_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func exec(t *testing.T, url, sql string) {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	stacktest.OK(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), sql)
	stacktest.OK(t, err)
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
	w := testkit.Plain(t)
	redis, user := w.Redis.Nodes()[0].Client(), rand.Text()
	stacktest.OK(t, redis.ACLSetUser(t.Context(), user, strings.Fields(quoted(`ACL SETUSER shelflife (.*)`))...).Err())
	config := apptest.ConfigOf(w)
	config.RedisURL = testkit.WithLogin(t, config.RedisURL, user, "password")
	w.Exec(`ALTER ROLE ` + w.ID + ` ` + quoted(`CREATE ROLE shelflife (.*) PASSWORD`))
	config.DatabaseURL = w.AsOwner(w.PrimaryURL)
	log := keepLog(&config)

	_, client := serve(t, config)
	wantFullService(t, client, apptest.Serve(t, config))
	if text := log.String(); strings.Contains(text, "level=WARN") || strings.Contains(text, "level=ERROR") {
		t.Errorf("a server refused something:\n%s", text)
	}

	// A role that owns nothing.
	role := strings.ToLower("r" + rand.Text())
	w.Exec("CREATE ROLE " + role + " LOGIN PASSWORD 'password'")
	exec(t, config.DatabaseURL, strings.ReplaceAll(quoted(`(?s)(GRANT SELECT.*?)\n`+"```"), "shelflife_app", role))
	config.DatabaseURL, config.DatabaseReplicaURL = testkit.WithLogin(t, config.DatabaseURL, role, "password"), testkit.WithLogin(t, config.DatabaseReplicaURL, role, "password")
	wantFullService(t, apptest.Serve(t, config), client)
}

func wantFullService(t *testing.T, writer, reader *apitest.Client) {
	t.Helper()
	sku := rand.Text()
	reader.AwaitCacheStatus(t, "/products/by-sku/"+sku, "hit").Want(404)
	writer.Do(t, "POST", "/products", `{"sku":"`+sku+`","name":"jug","price_minor":1,"currency":"USD"}`, "Idempotency-Key: "+sku).Want(201)
	reader.Get(t, "/products/by-sku/"+sku).Want(200)
	writer.AwaitCacheStatus(t, "/products/by-sku/"+sku, "hit").Want(200)
	writer.AwaitCacheStatus(t, "/products?q=jug", "detail=replica").Want(200)
	writer.AwaitBody(t, "/readyz", `"status":"ready"`)
}

func TestRedisUserWithoutChannelsIsDegradedAndRight(t *testing.T) {
	t.Parallel()
	servers, user := stacktest.Shared(t), rand.Text()
	stacktest.OK(t, servers.Redis.Nodes()[0].Client().ACLSetUser(t.Context(), user, "on", ">password", "~*", "resetchannels", "+@all").Err())
	config := apptest.Config(t, servers)
	config.RedisURL, config.NearCacheTTL = testkit.WithLogin(t, config.RedisURL, user, "password"), 100*time.Millisecond
	_, writer := serve(t, config)
	reader := apptest.Serve(t, config)
	if body := writer.Get(t, "/readyz").Want(200, `"status":"degraded"`, `"redis":"refusing"`, "NOPERM").Body; strings.Contains(body, user) {
		t.Errorf("anyone may read the user's name: %s", body)
	}
	reader.AwaitCacheStatus(t, "/products/1", "hit")
	writer.Do(t, "PATCH", "/products/1", `{"price_minor":1}`).Want(200)
	reader.Get(t, "/products/1").Want(200, `"price_minor":1,`)
}

// Aurora withholds the functions that give a position in the WAL, and some hosts the one that writes to it.
func TestHostThatWithholdsTheWALsFunctions(t *testing.T) {
	t.Parallel()
	w := testkit.Plain(t)
	w.Exec(`REVOKE EXECUTE ON FUNCTION pg_current_wal_lsn, pg_current_wal_insert_lsn, pg_current_wal_flush_lsn, pg_last_wal_replay_lsn,
		pg_last_wal_receive_lsn, pg_walfile_name, pg_control_system, pg_control_checkpoint, pg_control_recovery,
		pg_logical_emit_message(boolean, text, text), pg_logical_emit_message(boolean, text, bytea) FROM PUBLIC`)
	config := apptest.ConfigOf(w)
	config.DatabaseURL, config.DatabaseReplicaURL = w.AsOwner(w.PrimaryURL), w.AsOwner(w.ReplicaURL)
	_, writer := serve(t, config)
	reader := apptest.Serve(t, config)
	for _, stock := range []string{`"stock":1`, `"stock":2`} {
		writer.Do(t, "PATCH", "/products/1", `{"category":"mugs",`+stock+`}`).Want(200)
		for _, path := range []string{"/products/1", "/products/by-sku/0", "/categories/mugs/products"} {
			reader.Get(t, path).Want(200, stock)
			reader.AwaitCacheStatus(t, path, "hit").Want(200, stock)
		}
		reader.Get(t, "/products").Want(200, stock).WantHeader("Cache-Status", "shelflife; fwd=bypass; detail=primary")
	}
	reader.Get(t, "/readyz").Want(200, `"lease":"held"`)
}

func TestRedisUserWithoutTIMEIsDegraded(t *testing.T) {
	t.Parallel()
	w := testkit.New(t)
	w.OK(w.Redis.Nodes()[0].Client().ACLSetUser(t.Context(), w.ID, "on", ">password", "~*", "&*", "+@all", "-time").Err())
	config := apptest.ConfigOf(w)
	config.RedisURL = testkit.WithLogin(t, config.RedisURL, w.ID, "password")
	_, client := serve(t, config)
	client.Get(t, "/readyz").Want(200, `"status":"degraded"`, `"redis":"refusing"`, `"redis_problem"`)
	client.AwaitCacheStatus(t, "/products/1", "hit")
	client.Do(t, "PATCH", "/products/1", `{"price_minor":1}`).Want(200)
	client.Get(t, "/products/1").Want(200, `"price_minor":1,`)
}
