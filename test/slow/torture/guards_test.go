//go:build slow

package torture_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/internal/testkit"
)

var everyGuard = flag.Bool("every-guard", false, "also remove the guards whose loss takes long to show")

// switches is added to each package that is edited. One build serves all runs: the program's name says which guard it lacks.
const switches = `
import ("os"; "path/filepath")

var lacks = filepath.Base(os.Args[0])

func unless[T any](guard string, with, without T) T {
	if lacks == guard {
		return without
	}
	return with
}`

var guards = []struct {
	name, file, old, replacement string
	flags, prints                string
	quick                        bool
}{
	{
		"append", "internal/cache/invalidate.go",
		"c.appendToJournal(ctx, dropped)", `c.appendToJournal(ctx, unless("append", dropped, nil))`,
		"--faults drop-locks", stale, true,
	},
	{
		"writers-wait", "internal/cache/write.go",
		"outwaited := time.Now().Add(c.writeWait())", `outwaited := time.Now().Add(unless("writers-wait", c.writeWait(), 0))`,
		"--faults drop-locks", stale, true,
	},
	{
		"anchor", "internal/cache/journal/poll.go",
		"r.VoidAll()\n\tr.seen = at", `unless("anchor", r.VoidAll, func() {})(); r.seen = at`,
		"--faults drop-journal,trim-journal", stale, true,
	},
	{
		"lease-from-send", "internal/cache/journal/reader.go",
		"r.until.Store(int64(p.sent + ", `r.until.Store(int64(unless("lease-from-send", p.sent, Now()) + `,
		"--faults delay-redis --near-ttl 10ms", stale, false,
	},
	{
		"tag-invalidation", "internal/product/caches.go",
		`(moved || differs)`, `(moved || differs) && lacks != "tag-invalidation"`,
		"--faults stall-relay", stale, true,
	},
	{
		"tokens-before-load", "internal/cache/tags.go",
		"var again []int", `var again []int; if lacks == "tokens-before-load" { taken, _ = c.takeTokens(ctx, distinct(tags)) }`,
		"--faults delay-replica,stutter-instance", stale, false,
	},
	{
		"page-mismatch", "internal/product/category.go",
		"TextKey(p.shelf()) != category || from.Value.entry(i) != o.entry(p.ID, p.Name, p.PriceMinor)",
		`unless("page-mismatch", TextKey(p.shelf()) != category || from.Value.entry(i) != o.entry(p.ID, p.Name, p.PriceMinor), false)`,
		"--faults evict", `VIOLATION of genuine values.*does not fit /categories/`, true,
	},
	{
		"upgrade-states", "internal/tenancy/upgrade.go",
		">= t.finishedUntil.Load()", `>= t.finishedUntil.Load() && lacks != "upgrade-states"`,
		"--faults stall-relay --upgrade-from 0baa143", stale, false,
	},
	{
		"new-master-purge", "internal/cdc/redis.go",
		`strings.Join(ids, ",")`, `unless("new-master-purge", strings.Join(ids, ","), "the same")`,
		"--faults roll-back-redis", stale, false,
	},
	{
		"moved-master-wait", "internal/redisconn/master.go",
		"m.lost.Add(leaseTerm)", `m.lost.Add(unless("moved-master-wait", leaseTerm, 0))`,
		"--faults move-redis", stale, false,
	},
}

func TestEachGuardsRemovalIsCaught(t *testing.T) {
	t.Parallel()
	overlay := testkit.Overlay{}
	for _, guard := range guards {
		file := filepath.Join("../../..", guard.file)
		overlay.Edit(t, file, guard.old, guard.replacement)
		overlay[filepath.Join(filepath.Dir(file), "switches.go")] = "package " + filepath.Base(filepath.Dir(file)) + switches
	}
	lab := buildLab(t, overlay.Flag(t))

	for _, guard := range guards {
		if !guard.quick && !*everyGuard {
			continue
		}
		t.Run(guard.name, func(t *testing.T) {
			t.Parallel()
			lacking := filepath.Join(filepath.Dir(lab), guard.name)
			stacktest.OK(t, os.Link(lab, lacking))
			torture(t, lacking, roomy+"--duration 2m "+guard.flags, false, guard.prints)
		})
	}
}
