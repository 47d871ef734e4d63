package stack_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
)

// silence is how long a frozen server must keep quiet. A slow machine can only make that easier.
const silence = 200 * time.Millisecond

func TestPostgresNeedsItsPassword(t *testing.T) {
	url := stacktest.Shared(t).Primary.URL(stack.Database)
	_, err := pgx.Connect(t.Context(), strings.Replace(url, "@", "wrong@", 1))
	wantError(t, err, "password authentication failed")
}

func TestPostgresKnowsCaseBeyondASCII(t *testing.T) {
	var lower string
	conn := connect(t, stacktest.Shared(t).Primary.URL(stack.Database))
	stacktest.OK(t, conn.QueryRow(t.Context(), "SELECT lower('ÉЖ')").Scan(&lower))
	if lower != "éж" {
		t.Errorf("lower('ÉЖ') = %q", lower)
	}
}

func TestPausedReplicaLagsUntilResumed(t *testing.T) {
	s := stacktest.Shared(t)
	primary, replica := stacktest.Database(t, s)
	run(t, primary, "CREATE TABLE notes (n int)")
	stacktest.OK(t, s.CatchUp(t.Context()))

	stacktest.OK(t, s.Replica.PauseReplay(t.Context()))
	run(t, primary, "INSERT INTO notes VALUES (1)")
	wantTimeout(t, "CatchUp", s.CatchUp)
	if n := countNotes(t, replica); n != 0 {
		t.Errorf("the paused replica has %d notes, want 0", n)
	}

	stacktest.OK(t, s.Replica.ResumeReplay(t.Context()))
	stacktest.OK(t, s.CatchUp(t.Context()))
	if n := countNotes(t, replica); n != 1 {
		t.Errorf("the resumed replica has %d notes, want 1", n)
	}
}

func TestFreezeReachesOpenConnections(t *testing.T) {
	primary := stacktest.Shared(t).Primary
	first, second := connect(t, primary.URL(stack.Database)), connect(t, primary.URL(stack.Database))
	stacktest.OK(t, primary.Freeze())
	wantTimeout(t, "a ping", first.Ping)
	stacktest.OK(t, primary.Thaw())
	stacktest.OK(t, second.Ping(t.Context()))
}

func TestPostgresComesBackWithItsData(t *testing.T) {
	s := stacktest.Shared(t)
	primary, replica := stacktest.Database(t, s)
	run(t, primary, "CREATE TABLE notes (n int)")
	for i, end := range []func() error{s.Primary.Kill, s.Primary.Stop, s.Replica.Kill, s.Replica.Stop} {
		run(t, primary, "INSERT INTO notes VALUES (1)")
		onPrimary, onReplica := connect(t, primary), connect(t, replica)
		stacktest.OK(t, end())
		if errors.Join(onPrimary.Ping(t.Context()), onReplica.Ping(t.Context())) == nil {
			t.Fatalf("fault %d: both servers still answer", i)
		}
		stacktest.OK(t, s.Primary.Start(t.Context()))
		stacktest.OK(t, s.Replica.Start(t.Context()))
		stacktest.OK(t, s.CatchUp(t.Context()))
		if n := countNotes(t, replica); n != i+1 {
			t.Fatalf("fault %d: the replica has %d notes, want %d", i, n, i+1)
		}
	}
}

func TestPromotionLosesWritesAfterTheCut(t *testing.T) {
	t.Parallel()
	s := stacktest.New(t, stack.Options{})
	primary, replica := s.Primary.URL(stack.Database), s.Replica.URL(stack.Database)
	run(t, primary, "CREATE TABLE notes AS SELECT 1 AS n")
	stacktest.OK(t, s.CatchUp(t.Context()))

	stacktest.OK(t, s.Replica.CutStreaming(t.Context()))
	run(t, primary, "INSERT INTO notes VALUES (2), (3)")
	stacktest.OK(t, s.Replica.Promote(t.Context()))

	run(t, replica, "INSERT INTO notes VALUES (4)")
	if n := countNotes(t, replica); n != 2 {
		t.Errorf("the promoted replica has %d notes, want one from before the cut and one of its own", n)
	}
}

func connect(t *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	stacktest.OK(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func run(t *testing.T, url, sql string) {
	t.Helper()
	_, err := connect(t, url).Exec(t.Context(), sql)
	stacktest.OK(t, err)
}

func countNotes(t *testing.T, url string) (n int) {
	t.Helper()
	stacktest.OK(t, connect(t, url).QueryRow(t.Context(), "SELECT count(*) FROM notes").Scan(&n))
	return n
}

func wantTimeout(t *testing.T, what string, call func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), silence)
	defer cancel()
	if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%s returned %v, want it to wait", what, err)
	}
}
