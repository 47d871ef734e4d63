package stack

import (
	"context"
	"fmt"
	"os"
)

// SwitchOver has Primary and Replica change places, and loses no commit: the primary stops
// cleanly, the replica is promoted, and the old primary comes back as its replica.
func (s *Stack) SwitchOver(ctx context.Context) error {
	old, next := s.Primary, s.Replica
	for _, step := range []func() error{
		func() error {
			return old.alterSystem(ctx, fmt.Sprintf("SET primary_conninfo = '%s password=%s'", next.conninfo(), next.password))
		},
		func() error { return old.alterSystem(ctx, "SET primary_slot_name = '"+replicaSlot+"'") },
		func() error {
			return next.exec(ctx, "SELECT pg_create_physical_replication_slot('"+replicaSlot+"', true)")
		},
		old.Stop,
		func() error { return next.Promote(ctx) },
		func() error { return old.home.writeFile(old.dir+"/standby.signal", "") },
		func() error { return old.Start(ctx) },
		// Nobody advances its slots any more, and they would hold its log.
		func() error {
			return old.exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
		},
	} {
		if err := step(); err != nil {
			return fmt.Errorf("switch over: %w", err)
		}
	}
	s.Primary, s.Replica = next, old
	return s.CatchUp(ctx)
}

// FailOver promotes the replica of a primary that has been killed. The old primary comes back on
// its port as a new replica, without the commits that only it had, and the two change places.
func (s *Stack) FailOver(ctx context.Context) error {
	old, next, home := s.Primary, s.Replica, s.Primary.home
	conf, err := os.ReadFile(home.path(old.dir + "/postgresql.conf"))
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		func() error { return next.Promote(ctx) },
		func() error { return os.RemoveAll(home.path(old.dir)) },
		func() error {
			return home.run(ctx, "pg_basebackup", "--dbname", next.conninfo(), "--pgdata", home.childPath(old.dir), "--write-recovery-conf",
				"--create-slot", "--slot", replicaSlot, "--checkpoint", "fast", "--no-sync", "--no-manifest")
		},
		func() error { return home.writeFile(old.dir+"/postgresql.conf", string(conf)) },
		func() error { return old.Start(ctx) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("fail over: %w", err)
		}
	}
	s.Primary, s.Replica = next, old
	return s.CatchUp(ctx)
}
