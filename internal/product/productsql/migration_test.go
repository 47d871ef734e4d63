package productsql

import (
	"flag"
	"os"
	"strings"
	"testing"

	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/pg"
)

var update = flag.Bool("update", false, "write the generated part of the migration anew")

// Once this file is released, a change to the triggers needs a new one with the same marker.
const (
	watchMigration = "../../../migrations/000011_change_log.up.sql"
	watchMarker    = "-- The rest is the output of pg.Watch, and of the triggers in internal/product/productsql/caches.go.\n"
)

// watchSQL has only once what all the outputs begin and end with.
func watchSQL() string {
	frame := pg.Watch()
	end := strings.LastIndex(strings.TrimSuffix(frame, "\n"), "\n") + 1
	own := func(sql string) string { return strings.TrimSuffix(strings.TrimPrefix(sql, frame[:end]), frame[end:]) }
	calls := []string{own(pg.Watch("products(id)"))}
	for _, trigger := range []pg.Trigger{skuOwners, counts, blockCounts, orders["id"], orders["name"], orders["price"]} {
		calls = append(calls, own(trigger.SQL()))
	}
	return frame[:end] + strings.Join(calls, "") + frame[end:]
}

func TestMigrationInstallsTodaysTriggers(t *testing.T) {
	file, err := os.ReadFile(watchMigration)
	stacktest.OK(t, err)
	byHand, generated, _ := strings.Cut(string(file), watchMarker)
	if *update {
		stacktest.OK(t, os.WriteFile(watchMigration, []byte(byHand+watchMarker+watchSQL()), 0o600))
	} else if generated != watchSQL() {
		t.Errorf("%s is out of date: run go test ./internal/product/productsql -run %s -update", watchMigration, t.Name())
	}
}
