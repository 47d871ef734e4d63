//go:build slow

// Package fault breaks real server processes, and the servers under them, and checks
// that no read is stale. Settings are the defaults unless a test names them. No test asserts a time. To measure those:
//
//	go test -C test/slow/fault -tags slow -figures
package fault

import (
	"flag"
	"fmt"
	"os"
	"testing"
	"text/tabwriter"
	"time"

	"example.com/shelflife/internal/app/apptest"
)

var (
	measuring = flag.Bool("figures", false, "run the scenarios one at a time, and print what they measured")
	figures   = tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
)

func TestMain(m *testing.M) {
	code := apptest.Main(m)
	_ = figures.Flush()
	os.Exit(code)
}

// parallel lets scenarios share the machine, unless they are being measured.
func parallel(t *testing.T) {
	if !*measuring {
		t.Parallel()
	}
}

func figure(t *testing.T, what string, took time.Duration) {
	if *measuring {
		fmt.Fprintf(figures, "%s\t%s\t%d ms\n", t.Name(), what, took.Milliseconds())
	}
}
