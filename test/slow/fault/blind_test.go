//go:build slow

package fault

import (
	"strings"
	"syscall"
	"testing"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// awaitComplaint waits until /readyz, the log and the metric all say that the relay would miss a change.
func (w *world) awaitComplaint(p *process, state, cause string) {
	w.Helper()
	p.awaitReadiness(cause)
	p.awaitReadiness(`"relay":"` + state + `"`)
	p.awaitReadiness(`"status":"degraded"`)
	stacktest.Eventually(w, "the cause in the log", func() bool { return strings.Contains(p.log(), cause) })
	if healthy := p.metric("shelflife_relay_healthy"); healthy != 0 {
		w.Errorf("relay_healthy is %v, want 0", healthy)
	}
}

func (w *world) awaitHealed(instances ...*process) {
	w.Helper()
	w.awaitQuiet(newPrice, instances...)
	for _, p := range instances {
		stacktest.Eventually(w, "relay_healthy to be 1", func() bool { return p.metric("shelflife_relay_healthy") == 1 })
	}
}

func TestEveryInstanceSaysThatTheRelayIsBlind(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	w.exec(`ALTER TABLE products REPLICA IDENTITY USING INDEX products_sku_key`)
	for _, p := range w.both() {
		w.awaitComplaint(p, "blind", "ALTER TABLE products REPLICA IDENTITY FULL")
	}
	w.exec(`DELETE FROM products WHERE id = 20`)
	w.standby.awaitPrice(20, notFound)

	w.exec(`ALTER TABLE products REPLICA IDENTITY DEFAULT`)
	w.repriceBySQL(1)
	w.awaitHealed(w.both()...)
}

// The slot stays active, and its holder's connection open, yet nothing comes through.
func TestFrozenWALSender(t *testing.T) {
	w := newWorld(t, stack.Options{NoReplica: true})
	sender := query[int](w, "SELECT "+slot("active_pid"))
	w.ok(syscall.Kill(sender, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(sender, syscall.SIGCONT) }()
	w.repriceBySQL(1)
	for _, p := range w.both() {
		w.awaitComplaint(p, "blind", "behind the primary")
	}
	w.ok(syscall.Kill(sender, syscall.SIGCONT))
	w.awaitHealed(w.both()...)
}

func TestRelayBehindPgBouncerInSessionMode(t *testing.T) {
	w := emptyWorld(t, stack.Options{NoReplica: true})
	pooler, err := w.PgBouncer(t.Context(), w.Primary, stack.SessionMode)
	w.ok(err)
	w.env = append(w.env, "DATABASE_URL="+pooler.URL(stack.Database))
	p := w.run("serve").serving()

	// Whether it passes on replication connections depends on its version.
	stacktest.Eventually(t, "the relay to decide", func() bool { return !strings.Contains(p.get("/readyz").body, "connecting") })
	if !strings.Contains(p.get("/readyz").body, "streaming") {
		t.Log("this PgBouncer is older than 1.23")
		w.awaitComplaint(p, "refused", "give the relay a direct URL")
		p.Stop()
		w.env = append(w.env, "DATABASE_DIRECT_URL="+w.databaseURL)
		p = w.run("serve").serving()
		p.awaitReadiness(`"relay":"streaming"`)
	}
	w.insert(1, products)
	w.awaitRelayed()
	w.awaitQuiet(oldPrice, p)
	w.repriceBySQL(1)
	w.awaitHealed(p)
	if strings.Contains(p.log(), "relay interrupted") {
		t.Errorf("the relay did not keep its slot:\n%s", p.log())
	}
}
