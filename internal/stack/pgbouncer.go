package stack

import (
	"context"
	"fmt"
	"os/exec"
	"syscall"
)

// PoolMode is how long PgBouncer lends a server connection to a client.
type PoolMode string

// The modes.
const (
	SessionMode     PoolMode = "session"
	TransactionMode PoolMode = "transaction"
)

// PgBouncer starts a pooler in front of one of the stack's servers, for all its databases.
func (s *Stack) PgBouncer(ctx context.Context, server *Postgres, mode PoolMode) (*Postgres, error) {
	bin, err := requirement{
		name: "PgBouncer", program: "pgbouncer", minMajor: 1,
		globs:   []string{"/usr/sbin", "/opt/homebrew/bin", "/usr/local/bin"},
		install: "`apt install pgbouncer` or `brew install pgbouncer`",
	}.find(ctx)
	if err != nil {
		return nil, err
	}
	port, err := s.space.reservePort()
	if err != nil {
		return nil, err
	}
	home, name := server.home, fmt.Sprint("pgbouncer-", port)
	if err := home.writeFile(name+".users", fmt.Sprintf("%q %q\n", superuser, home.password)); err != nil {
		return nil, err
	}
	err = home.writeFile(name+".ini", fmt.Sprintf(`[databases]
* = host=%[1]s port=%[2]d auth_user=%[3]s
[pgbouncer]
listen_addr = %[1]s
listen_port = %[4]d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %[5]s
pool_mode = %[6]s
default_pool_size = 100
max_client_conn = 500
server_login_retry = 0.1
`, loopback, server.port, superuser, port, home.childPath(name+".users"), mode))
	if err != nil {
		return nil, err
	}

	p := &Postgres{port: port, password: home.password, home: home}
	p.process = process{
		name:    "PgBouncer",
		logFile: s.space.path(name + ".log"),
		command: func() *exec.Cmd {
			cmd := home.command(context.WithoutCancel(ctx), "postgres", home.childPath(name+".ini")) // for its account
			cmd.Path, cmd.Args[0] = bin.path, bin.path
			return cmd
		},
		ready:       func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") },
		stopSignal:  syscall.SIGQUIT,
		crashSignal: syscall.SIGKILL,
	}
	s.space.onClose(p.discard)
	return p, p.Start(ctx)
}
