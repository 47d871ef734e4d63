package torture

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"example.com/shelflife/internal/testkit/rig"
)

// releasedNearTTL is the default of the first release, which today's writers outwait during an upgrade.
const releasedNearTTL = 10 * time.Millisecond

// Upgrade is two builds of the server program.
type Upgrade struct{ Released, Today string }

// BuildUpgrade builds the server of a commit, and that of the checkout which this process runs in. They go into dir.
func BuildUpgrade(ctx context.Context, commit, dir string) (*Upgrade, error) {
	const server = "example.com/shelflife/cmd/server"
	u, source := &Upgrade{filepath.Join(dir, "released"), filepath.Join(dir, "today")}, filepath.Join(dir, "source")
	if err := errors.Join(os.Mkdir(source, 0o700), rig.Unpack(ctx, ".", commit, source)); err != nil {
		return nil, err
	}
	return u, errors.Join(rig.Build(ctx, source, server, u.Released), rig.Build(ctx, ".", server, u.Today))
}

// releasedCommand makes the release end when its standard input closes, as Serve does.
func (c *cluster) releasedCommand() []string {
	const script = `exec 3<&0; (read _ <&3; kill -KILL 0) >&- 2>&- & exec "$@"`
	return []string{"/bin/sh", "-c", script, "sh", c.opts.Upgrade.Released, "serve", "--near-cache-ttl", c.longestCopy().String()}
}

// longestCopy is the longest near TTL that an instance of this run can have.
func (c *cluster) longestCopy() time.Duration {
	if c.opts.Upgrade != nil && c.opts.NearTTL > 0 {
		return max(c.opts.NearTTL, releasedNearTTL)
	}
	return c.opts.NearTTL
}

// upgradeOrUndo replaces the release and finishes the upgrade. The next time it goes back.
func upgradeOrUndo(ctx context.Context, a *attack) error {
	c, in := a.cluster, a.cluster.instances[0]
	replace := func(command []string) error {
		in.kill()
		in.command = command
		return in.start(ctx)
	}
	upgrade := func(step string) error {
		cmd := exec.CommandContext(ctx, c.opts.Upgrade.Today, "upgrade", step)
		cmd.Env = in.env
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("server upgrade %s: %w\n%s", step, err, output)
		}
		return nil
	}

	defer a.wait()
	if c.upgrading() {
		return errors.Join(replace(c.opts.Instance), upgrade("finish"))
	}
	return errors.Join(upgrade("undo"), replace(c.releasedCommand()))
}

// upgrading reports whether the release is serving.
func (c *cluster) upgrading() bool { return c.instances[0].command[0] != c.opts.Instance[0] }
