package cache_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5"

	"example.com/shelflife"
	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/testkit"
	"example.com/shelflife/pg"
)

// awaitReplicaUse reads made-up keys until the replica has replayed one of the instance's polls.
func (in *instance) awaitReplicaUse() {
	in.Helper()
	id := int64(1000)
	in.eventually("a load from the replica", func() bool {
		in.commit(999, id)
		in.AwaitReplica()
		id++
		return in.want(id, 0).Source == "replica"
	})
}

func TestLaggingReplicaServesOnlyWhatHasNotChanged(t *testing.T) {
	w := newPrivateWorld(t, stack.Options{})
	writer, reader := w.start(), w.start(setup{replica: true})
	reader.awaitReplicaUse()
	reader.warm(1, 1)
	w.PauseReplay()
	writer.write(1, 2)
	writer.write(2, 2)
	writer.write(10, 2)

	loads := w.loads.Load()
	reader.want(1, 2)
	w.wantLoads(loads + 1) // The outdated entry showed that the replica would not do.
	reader.want(2, 2)
	reader.want(10, 2)
	w.eventually("the replica to answer for a row that has not changed", func() bool {
		loads++
		return reader.want(2000+loads, 0).Source == "replica"
	})

	prices, err := reader.prices.GetMany(t.Context(), []int64{3, 4, 3})
	writer.write(5, 2)
	more, moreErr := reader.prices.GetMany(t.Context(), []int64{5, 6})
	if err != nil || moreErr != nil || len(prices) != 2 || more[5] != 2 || more[6] != 1 {
		t.Errorf("wrong read: batches gave %v, %v and %v, %v", prices, err, more, moreErr)
	}
}

func TestLoadersErrorFromALaggingReplicaIsNotBelieved(t *testing.T) {
	w := newPrivateWorld(t, stack.Options{})
	in := w.start(setup{replica: true})
	strict := shelflife.Define(in.hub, "strict", pg.Loader(in.db, func(ctx context.Context, q pg.Querier, ids []int64) (map[int64]int64, error) {
		var price int64
		err := q.QueryRow(ctx, priceSQL, ids[0]).Scan(&price)
		return map[int64]int64{ids[0]: price}, err
	}))
	in.awaitReplicaUse()
	w.PauseReplay()
	in.write(10, 2)
	if price, err := strict.Get(t.Context(), 10); price != 2 || err != nil {
		t.Errorf("wrong read: got %d, %v", price, err)
	}
	if _, err := strict.Get(t.Context(), 11); !errors.Is(err, pgx.ErrNoRows) {
		t.Errorf("a row that the primary lacks too gave %v", err)
	}
}

// The replica has replayed a write that the value from the other cache lacks.
func TestLoadFromTheReplicaIsNoNewerThanWhatItTookFromAnotherCache(t *testing.T) {
	w := newWorld(t)
	in := w.start(setup{replica: true})
	var between gate
	sums := shelflife.Define(in.hub, "sum", pg.One(in.db, func(ctx context.Context, q pg.Querier, id int64) (sum int64, err error) {
		first, err := in.prices.Get(ctx, 1)
		between.pass(ctx)
		err = errors.Join(err, q.QueryRow(ctx, priceSQL, id).Scan(&sum))
		return first + sum, err
	}))
	in.awaitReplicaUse()
	held, loaded := between.holdNext(), make(chan error)
	go func() { _, err := sums.Get(t.Context(), 2); loaded <- err }()
	<-held.arrived
	in.write(1, 5)
	w.commit(3, 2) // Its record takes the replica past the position of that write's poll.
	w.AwaitReplica()
	held.open()
	w.OK(<-loaded)

	item, err := sums.Read(t.Context(), 2)
	w.check(result{item, err}, 6)
}

func TestCommitThatIsNotFlushedYetIsNotMissedOnTheReplica(t *testing.T) {
	w := newPrivateWorld(t, stack.Options{})
	w.SetServer("wal_writer_delay", "10s")
	in := w.start(setup{replica: true})
	in.awaitReplicaUse()
	w.Exec(`SET synchronous_commit = off; UPDATE prices SET price = 2 WHERE id = 1`)
	w.OK(in.hub.Sync(t.Context()))
	in.want(1, 2)
}

func TestReadsStayCachedWhereTheServerWithholdsItsPosition(t *testing.T) {
	w := newWorld(t)
	w.Exec(`CREATE ROLE ` + w.ID + ` LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ` + w.ID + `;
		REVOKE EXECUTE ON FUNCTION pg_current_wal_insert_lsn, pg_current_wal_flush_lsn, pg_control_system FROM PUBLIC`)
	in := w.start(setup{replica: true, primaryURL: w.PrimaryURL + "&role=" + w.ID})
	if item := in.want(1, 1); item.Source != "primary" {
		t.Errorf("the load gave %+v", item)
	}
	in.wantTier(1, 1, shelflife.Near)
	in.write(1, 2)
	in.want(1, 2)
}

func TestStandbyGrantsNoLease(t *testing.T) {
	w := newWorld(t)
	link, url := testkit.Proxy(t, w.PrimaryURL)
	in := w.start(setup{primaryURL: url})
	in.warm(1, 1)
	link.PointAt(w.Replica.Addr())
	link.Sever()
	w.eventually("the lease to end", func() bool { return in.count(shelflife.StepPoll, shelflife.Failed) > 5 && !in.hub.Status().LeaseHeld })
	if item, err := in.prices.Read(t.Context(), 1); err == nil {
		t.Errorf("a read gave %+v", item)
	}
	link.PointAt(w.Primary.Addr())
	in.awaitLease()
}
