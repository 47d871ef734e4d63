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
