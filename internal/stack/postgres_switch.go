package stack

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

// SwitchOver has Primary and Replica change places, and loses no commit: the primary stops
// cleanly, the replica is promoted, and the old primary comes back as its replica.
func (s *Stack) SwitchOver(ctx context.Context) error {
	old, next := s.Primary, s.Replica
	var dir string
	err := old.Session(ctx, adminDatabase, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, "SHOW data_directory").Scan(&dir)
	})
	if err != nil {
		return err
	}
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
		func() error { return old.home.writeFile(filepath.Base(dir)+"/standby.signal", "") },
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
