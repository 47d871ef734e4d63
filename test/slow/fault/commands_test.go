//go:build slow

package fault

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/shelflife/internal/app/apptest"
	"example.com/shelflife/internal/httpapi/apitest"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

func TestMigrateCommand(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	w.run("migrate", "version").WantExit(0, "schema version 0")
	w.run("serve", "--no-migrate").WantExit(1, "server migrate")
	w.run("migrate").WantExit(0, "schema version")
	latest := testkit.Query[string](w.World, `SELECT version::text FROM shelflife_migrations`)

	w.Exec(`UPDATE shelflife_migrations SET dirty = true`)
	w.run("migrate", "version").WantExit(1, "dirty")
	w.run("migrate", "force", "999").WantExit(1, "no migration 999")
	w.run("migrate", "force", latest).WantExit(0, "schema version "+latest)
	w.run("serve", "--no-migrate").Serving()
}

func TestAuditPurgeAndHealthCommands(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	node := w.Redis.Nodes()[0]
	traffic := w.startTraffic(w.a, w.b)
	w.run("audit").WantExit(0, "so far", "mismatches: 0")
	w.finish(traffic, testkit.NoExcuse, w.a, w.b)

	// Only someone who removes a change from the log can leave a stale entry.
	changeUnseen := func(from, to int) {
		w.awaitEntry(node, from)
		w.Exec(fmt.Sprintf(`UPDATE products SET price_minor = %d WHERE id = 1;
			DELETE FROM shelflife_log WHERE xmin = pg_current_xact_id()::xid`, to))
		time.Sleep(lease)
		w.a.Get(t, productPath(1)).Want(200, priced(from))
	}
	changeUnseen(firstPrice, 101)
	w.run("audit").WantExit(1, `"product:1" differs`, "--repair")
	w.run("audit", "--repair").WantExit(0, "repaired: ")
	w.a.Get(t, productPath(1)).Want(200, priced(101))

	changeUnseen(101, 102)
	w.run("purge").WantExit(0)
	w.a.Get(t, productPath(1)).Want(200, priced(102))
	w.b.Get(t, productPath(1)).Want(200, priced(102))

	health := []string{"health", "--listen-addr", strings.TrimPrefix(w.a.URL, "http://")}
	w.run(health...).WantExit(0)
	w.OK(node.Kill())
	w.run("audit").WantExit(1, "Redis")
	w.run("purge").WantExit(0)
	w.OK(w.Primary.Kill())
	w.run(health...).WantExit(1, "503")
	w.run("serve").WantExit(1, "DATABASE_URL")
}

func TestCDCStrategyRunsTheRelayUntilItsSlotIsDropped(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true, PostgresSettings: map[string]string{"wal_level": "logical"}})
	in := w.serve("CACHE_STRATEGY=cdc-versioned")
	in.AwaitReadiness(`"relay":"streaming"`)
	w.AddProducts(1, 1)
	w.AwaitRelayed()
	in.AwaitCacheStatus(t, productPath(1), "hit")
	w.Exec(`UPDATE products SET price_minor = 7`)
	in.AwaitBody(t, productPath(1), priced(7))

	w.run("drop-slot").WantExit(1, "stop the instances")
	in.Stop()
	w.serve().Get(t, productPath(1)).Want(200, priced(7))
	w.Await(`NOT EXISTS (SELECT FROM pg_replication_slots) AND EXISTS (SELECT FROM pg_publication)`) // The slot is temporary.
	w.run("drop-slot").WantExit(0)
	w.Await(`NOT EXISTS (SELECT FROM pg_publication)`)
}

func TestSIGTERMDrains(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	release := w.Lock(`LOCK products IN SHARE MODE`)
	answered := make(chan apitest.Response, 1)
	go func() { answered <- w.patch(w.a, 1, 200) }()
	w.Await(`EXISTS (SELECT FROM pg_locks WHERE NOT granted)`)

	w.OK(w.a.Signal(syscall.SIGTERM))
	awaitClosed(t, strings.TrimPrefix(w.a.URL, "http://"))
	release()
	(<-answered).Want(200)
	w.b.Get(t, productPath(1)).Want(200, priced(200))
	w.a.WantExit(0, "draining")
	if n := testkit.Query[int](w.World, `SELECT count(*) FROM shelflife_members`); n != 1 {
		t.Errorf("%d members are left, want only the instance that runs", n)
	}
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
	start := func() *instance {
		return apptest.Serving(t, testkit.Spawn(t, apptest.Server, []string{"DATA_DIR=" + dir}, "dev"))
	}
	stop := func(dev *instance, signal syscall.Signal, code int) {
		env, err := os.ReadFile(filepath.Join(dir, "env"))
		stacktest.OK(t, err)
		addrs := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(string(env), -1)
		if len(addrs) != 3 {
			t.Fatalf("the env file names the servers %q, want three", addrs)
		}
		stacktest.OK(t, dev.Signal(signal))
		dev.WantExit(code)
		for _, addr := range addrs {
			awaitClosed(t, addr)
		}
	}

	dev := start()
	dev.AwaitReadiness(`"status":"ready"`)
	dev.Do(t, "PATCH", productPath(1), `{"price_minor":111}`).Want(200)
	dev.Do(t, "DELETE", productPath(2), "").Want(204)
	stop(dev, syscall.SIGINT, 0)

	dev = start()
	dev.Get(t, productPath(1)).Want(200, priced(111))
	dev.Get(t, productPath(2)).Want(404)
	testkit.Spawn(t, apptest.Server, []string{"DATA_DIR=" + dir}, "dev").WantExit(1, "another run")
	dev.Do(t, "PATCH", productPath(1), `{"price_minor":222}`).Want(200)
	stop(dev, syscall.SIGKILL, -1)

	dev = start()
	dev.Get(t, productPath(1)).Want(200, priced(222))
	dev.AwaitReadiness(`"status":"ready"`)
	stop(dev, syscall.SIGTERM, 0)
}
