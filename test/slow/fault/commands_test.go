//go:build slow

package fault

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/shelflife/internal/cache/journal"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

func TestMigrateCommand(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	w.run("migrate", "version").wantExit(0, "schema version 0")
	w.run("serve", "--no-migrate").wantExit(1, "server migrate")
	w.run("migrate").wantExit(0, "schema version")
	latest := query[string](w, `SELECT version::text FROM shelflife_migrations`)

	w.exec(`UPDATE shelflife_migrations SET dirty = true`)
	w.run("migrate", "version").wantExit(1, "dirty")
	w.run("migrate", "force", "999").wantExit(1, "no migration 999")
	w.run("migrate", "force", latest).wantExit(0, "schema version "+latest)
	w.run("serve", "--no-migrate").serving()
}

func TestAuditPurgeAndDropSlotCommands(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	node := w.Redis.Nodes()[0]
	redis := node.Client()
	traffic := w.startTraffic(w.both()...)
	w.run("audit", "--grace=5s").wantExit(0, "so far", "mismatches: 0")
	traffic.finish(noExcuse, w.both()...)

	wrong := strings.Replace(w.holder.get(productPath(1)).body, `"price_minor":100,`, `"price_minor":1,`, 1)
	w.ok(redis.HSet(t.Context(), entryKey(1), "data", strings.TrimSpace(wrong)).Err())
	w.ok(redis.Del(t.Context(), journal.Name(prefix)).Err()) // which ends the copies in memory
	w.holder.awaitHit(1, 1)
	w.run("audit", "--grace=0s").wantExit(1, `product "1"`, "mismatches: 1", "--repair")
	w.run("audit", "--grace=0s", "--repair").wantExit(0, "repaired: 1")
	w.holder.awaitHit(1, oldPrice)

	const foreign = prefix + ":sessions"
	w.ok(redis.Set(t.Context(), foreign, "another application's", 0).Err())
	w.run("purge").wantExit(0)
	keys := slices.DeleteFunc(redis.Keys(t.Context(), "*").Val(), func(key string) bool { return key == journal.Name(prefix) })
	if slices.Sort(keys); !slices.Equal(keys, []string{foreign, prefix + ":shelflife-database"}) {
		t.Errorf("the purge left %q, want only %q and the signature", keys, foreign)
	}

	w.run("drop-slot").wantExit(1, "RELAY=false")
	for _, instance := range w.both() {
		instance.signal(syscall.SIGTERM)
		instance.wantExit(0)
	}
	w.env = append(w.env, "RELAY=false")
	instance := w.run("serve").serving()
	w.await(slot("NOT active"))
	w.run("drop-slot").wantExit(0)
	w.await(slot("true") + " IS NULL")
	health := []string{"health", "--listen-addr", strings.TrimPrefix(instance.url, "http://")}
	w.run(health...).wantExit(0)

	w.ok(node.Kill())
	w.run("audit").wantExit(1, "Redis")
	w.run("purge").wantExit(1, "Redis")
	w.ok(w.Primary.Kill())
	w.run(health...).wantExit(1, "503")
	w.run("serve").wantExit(1, "DATABASE_URL")
}

func TestSIGTERMDrains(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	release := w.lock(`SELECT FROM products WHERE id = 1 FOR UPDATE`)
	answered := make(chan answer, 1)
	go func() { answered <- w.holder.patch(1, newPrice) }()
	w.await(`EXISTS (SELECT FROM pg_locks WHERE NOT granted)`)

	w.holder.signal(syscall.SIGTERM)
	awaitClosed(t, strings.TrimPrefix(w.holder.url, "http://"))
	release()
	w.holder.want(200, <-answered)
	w.holder.wantExit(0, "draining")
	w.standby.awaitReadiness(`"relay":"streaming"`)
	w.standby.awaitHit(1, newPrice)
}

func awaitClosed(t *testing.T, addr string) {
	t.Helper()
	stacktest.Eventually(t, addr+" to close", func() bool {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_ = conn.Close()
		}
		return err != nil
	})
}

func TestDevKeepsItsDataAndLeavesNoServer(t *testing.T) {
	parallel(t)
	dir := t.TempDir()
	start := func() *process { return spawn(t, []string{"DATA_DIR=" + dir}, "dev").serving() }
	stop := func(dev *process, signal syscall.Signal, code int) {
		env, err := os.ReadFile(filepath.Join(dir, "env"))
		stacktest.OK(t, err)
		addrs := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(string(env), -1)
		if len(addrs) != 3 {
			t.Fatalf("the env file names the servers %q, want three", addrs)
		}
		dev.signal(signal)
		dev.wantExit(code)
		for _, addr := range addrs {
			awaitClosed(t, addr)
		}
	}

	dev := start()
	dev.awaitReadiness(`"status":"ready"`)
	dev.want(200, dev.patch(1, 111))
	dev.want(204, dev.do("DELETE", productPath(2), "", ""))
	stop(dev, syscall.SIGINT, 0)

	dev = start()
	dev.awaitHit(1, 111)
	dev.want(404, dev.get(productPath(2)))
	spawn(t, []string{"DATA_DIR=" + dir}, "dev").wantExit(1, "another run")
	dev.want(200, dev.patch(1, 222))
	stop(dev, syscall.SIGKILL, -1)

	dev = start()
	dev.awaitHit(1, 222)
	dev.awaitReadiness(`"status":"ready"`)
	stop(dev, syscall.SIGTERM, 0)
}
