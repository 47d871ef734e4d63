package stack

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const (
	superuser   = "postgres"
	replicaSlot = "replica"
)

func postgresSettings(opts Options) map[string]string {
	settings := map[string]string{
		"listen_addresses":        loopback,
		"unix_socket_directories": "",
		"max_connections":         "300",
		"timezone":                "UTC",

		"wal_level":              "logical",
		"max_wal_senders":        "32",
		"max_replication_slots":  "32",
		"max_slot_wal_keep_size": "1GB",

		"hot_standby_feedback":        "on",
		"wal_retrieve_retry_interval": "100ms",
	}
	if opts.Dir == "" {
		settings["fsync"] = "off"
	}
	maps.Copy(settings, opts.PostgresSettings)
	return settings
}

func startPostgres(ctx context.Context, space *workspace, bin installation, opts Options) (primary, replica *Postgres, err error) {
	home, err := openPostgresHome(ctx, space, bin)
	if err != nil {
		return nil, nil, err
	}
	if err := initPrimary(ctx, home, bin, opts.Dir != ""); err != nil {
		return nil, nil, err
	}
	settings := postgresSettings(opts)
	if primary, err = launchPostgres(ctx, space, home, "primary", settings); err != nil {
		return nil, nil, err
	}
	if opts.Dir != "" {
		space.onClose(primary.Stop) // spares the next run a crash recovery
	}
	if err := primary.CreateDatabase(ctx, Database); err != nil {
		return nil, nil, err
	}
	// The replica of an earlier run may have been promoted or left behind, and a new one is cheap.
	err = primary.exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '"+replicaSlot+"'")
	if err := errors.Join(err, os.RemoveAll(home.path("replica"))); err != nil || opts.NoReplica {
		return primary, nil, err
	}
	source := primary.conninfo()
	if err := cloneReplica(ctx, home, source); err != nil {
		return nil, nil, err
	}
	settings["primary_conninfo"] = source + " password=" + home.password
	settings["primary_slot_name"] = replicaSlot
	settings["fsync"] = "off"
	if replica, err = launchPostgres(ctx, space, home, "replica", settings); err != nil {
		return nil, nil, err
	}
	return primary, replica, replica.await(ctx, "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')")
}

// initPrimary creates the primary's data, unless an earlier run has.
func initPrimary(ctx context.Context, home *postgresHome, bin installation, durable bool) error {
	version, err := os.ReadFile(home.path("primary/PG_VERSION"))
	if err == nil {
		if major := strings.TrimSpace(string(version)); major != strconv.Itoa(bin.major) {
			return fmt.Errorf("the data in %s is from Postgres %s, and %s is version %d: put Postgres %[2]s first on PATH, or choose another data folder",
				home.dir.Name(), major, bin.path, bin.major)
		}
		// We hold the lock, so the process that this file names is gone, and its id may be another's by now.
		return os.RemoveAll(home.path("primary/postmaster.pid"))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// Building under another name means that an interrupted run leaves no half-made primary.
	const draft = "primary.draft"
	if err := os.RemoveAll(home.path(draft)); err != nil {
		return err
	}
	locale := "C.UTF-8" // plain C would know the case of ASCII letters only
	if runtime.GOOS == "darwin" {
		locale = "en_US.UTF-8"
	}
	args := []string{
		"--pgdata", home.childPath(draft), "--encoding", "UTF8", "--locale", locale,
		"--username", superuser, "--pwfile", home.childPath(passwordFile),
	}
	if durable {
		args = append(args, "--auth", "scram-sha-256")
	} else {
		args = append(args, "--no-sync", "--auth", "md5") // Under the race detector, SCRAM costs each connection 25 ms.
	}
	if err := home.run(ctx, "initdb", args...); err != nil {
		return err
	}
	return os.Rename(home.path(draft), home.path("primary"))
}

func cloneReplica(ctx context.Context, home *postgresHome, source string) error {
	err := home.run(ctx, "pg_basebackup", "--dbname", source, "--pgdata", home.childPath("replica"),
		"--create-slot", "--slot", replicaSlot, "--checkpoint", "fast", "--no-sync", "--no-manifest")
	if err != nil {
		return err
	}
	return home.writeFile("replica/standby.signal", "")
}

// launchPostgres configures and starts the server whose data is in the folder called name.
func launchPostgres(ctx context.Context, space *workspace, home *postgresHome, name string, settings map[string]string) (*Postgres, error) {
	port, err := space.reservePort()
	if err != nil {
		return nil, err
	}
	escape := strings.NewReplacer(`'`, `''`, `\`, `\\`)
	conf := fmt.Appendf(nil, "# Rewritten at each start. ALTER SYSTEM makes lasting changes.\nport = %d\n", port)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		conf = fmt.Appendf(conf, "%s = '%s'\n", key, escape.Replace(settings[key]))
	}
	if err := home.writeFile(name+"/postgresql.conf", string(conf)); err != nil {
		return nil, err
	}
	p := &Postgres{port: port, password: home.password, home: home, dir: name}
	p.process = process{
		name:    "the Postgres " + name,
		logFile: space.path("postgres-" + name + ".log"),
		command: func() *exec.Cmd {
			return home.command(context.WithoutCancel(ctx), "postgres", "-D", home.childPath(name))
		},
		ready:       func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") },
		stopSignal:  syscall.SIGINT,  // the fast shutdown, which does not wait for clients
		crashSignal: syscall.SIGQUIT, // unlike SIGKILL, this gives back the shared memory
	}
	space.onClose(p.discard)
	return p, p.Start(ctx)
}
