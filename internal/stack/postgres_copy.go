package stack

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
)

// Snapshot starts a second primary from a copy of the first one's files, as a restored disk
// snapshot or base backup does. It has the same system identifier, and the same timeline.
func (s *Stack) Snapshot(ctx context.Context) (*Postgres, error) {
	home, name := s.Primary.home, "snapshot-"+rand.Text()
	s.space.onClose(func() error { return os.RemoveAll(home.path(name)) })
	err := home.run(ctx, "pg_basebackup", "--dbname", s.Primary.conninfo(), "--pgdata", home.childPath(name),
		"--checkpoint", "fast", "--no-sync", "--no-manifest")
	if err != nil {
		return nil, err
	}
	return launchPostgres(ctx, s.space, home, name, postgresSettings(Options{}))
}

// ColdSnapshot is Snapshot of files that are copied while the primary is shut down.
func (s *Stack) ColdSnapshot(ctx context.Context) (*Postgres, error) {
	home, name := s.Primary.home, "snapshot-"+rand.Text()
	s.space.onClose(func() error { return os.RemoveAll(home.path(name)) })
	if err := s.Primary.Stop(); err != nil {
		return nil, err
	}
	if out, err := exec.CommandContext(ctx, "cp", "-Rp", home.path("primary"), home.path(name)).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("copy the primary's files: %w\n%s", err, out)
	}
	if err := s.Primary.Start(ctx); err != nil {
		return nil, err
	}
	return launchPostgres(ctx, s.space, home, name, postgresSettings(Options{}))
}

// Dump saves a database with pg_dump. Each call of restore puts it in a database of that server,
// in place of the same tables if they are there.
func (p *Postgres) Dump(ctx context.Context, database string) (restore func(to *Postgres, database string) error, err error) {
	file := p.home.childPath("dump-" + rand.Text())
	err = p.home.run(ctx, "pg_dump", "--dbname", p.conninfo()+" dbname="+database, "--format", "custom", "--file", file)
	return func(to *Postgres, database string) error {
		return p.home.run(ctx, "pg_restore", "--dbname", to.conninfo()+" dbname="+database, "--clean", "--if-exists", "--single-transaction", file)
	}, err
}

func (p *Postgres) conninfo() string {
	return fmt.Sprintf("host=%s port=%d user=%s sslmode=disable", loopback, p.port, superuser)
}
