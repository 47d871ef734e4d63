package stack

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/redis/go-redis/v9"
)

const dataNodeConf = `
save ""
enable-debug-command local
shutdown-timeout 0
repl-diskless-sync-delay 0
repl-diskless-load swapdb
`

// Each server runs in a folder of its own, one below the certificate.
const tlsConf = `
port 0
tls-port %d
tls-cert-file ../` + certFile + `
tls-key-file ../` + keyFile + `
tls-ca-cert-file ../` + certFile + `
tls-auth-clients no
tls-replication yes
tls-cluster yes
`

const sentinelConf = `
sentinel monitor %[1]s %[2]s %[3]d 2
sentinel known-replica %[1]s %[2]s %[4]d
sentinel auth-pass %[1]s %[5]s
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`

const clusterConf = `
cluster-enabled yes
cluster-port %d
cluster-node-timeout 2000
cluster-require-full-coverage no
`

// A redisBuilder starts the servers of one topology.
type redisBuilder struct {
	*Redis

	space   *workspace
	program string
	dir     string
}

func startRedis(ctx context.Context, space *workspace, bin installation, opts Options) (*Redis, error) {
	b := redisBuilder{
		Redis: &Redis{topology: opts.Redis, password: rand.Text(), sentinelPassword: rand.Text()},
		space: space, program: bin.path,
	}
	// A new folder each run: a snapshot from an earlier one would bring back stale entries.
	var err error
	if b.dir, err = space.scratchDir("redis-"); err != nil {
		return nil, err
	}
	if opts.RedisTLS {
		if b.tls, err = issueCertificate(b.dir); err != nil {
			return nil, err
		}
		b.caFile = filepath.Join(b.dir, certFile)
	}
	switch opts.Redis {
	case Single:
		_, err = b.addNode(ctx, "")
	case Sentinel:
		err = b.buildSentinel(ctx)
	case Cluster:
		err = b.buildCluster(ctx)
	default:
		err = fmt.Errorf("unknown Redis topology %d", opts.Redis)
	}
	return b.Redis, err
}

func (b redisBuilder) buildSentinel(ctx context.Context) error {
	master, err := b.addNode(ctx, "")
	if err != nil {
		return err
	}
	replica, err := b.addNode(ctx, fmt.Sprintf("replicaof %s %d", loopback, master.port))
	if err != nil {
		return err
	}
	if err := replica.awaitReport(ctx, "master_link_status:up", "INFO", "replication"); err != nil {
		return err
	}
	conf := fmt.Sprintf(sentinelConf, MasterName, loopback, master.port, replica.port, b.password)
	for i := range 3 {
		sentinel, err := b.launch(ctx, fmt.Sprint("sentinel-", i+1), b.sentinelPassword, conf, "--sentinel")
		if err != nil {
			return err
		}
		b.sentinels = append(b.sentinels, sentinel)
	}
	for _, sentinel := range b.sentinels {
		if err := sentinel.awaitReport(ctx, "slaves=1,sentinels=3", "INFO", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}

func (b redisBuilder) buildCluster(ctx context.Context) error {
	const masters, slots = 3, 16384
	for i := range masters {
		busPort, err := b.space.reservePort()
		if err != nil {
			return err
		}
		node, err := b.addNode(ctx, fmt.Sprintf(clusterConf, busPort))
		if err != nil {
			return err
		}
		if err := node.client.ClusterAddSlotsRange(ctx, i*slots/masters, (i+1)*slots/masters-1).Err(); err != nil {
			return fmt.Errorf("assign slots to %s: %w", node.name, err)
		}
		for _, earlier := range b.nodes[:i] {
			if err := earlier.client.Do(ctx, "CLUSTER", "MEET", loopback, node.port, busPort).Err(); err != nil {
				return fmt.Errorf("add %s to the cluster: %w", node.name, err)
			}
		}
	}
	for _, node := range b.nodes {
		if err := node.awaitReport(ctx, fmt.Sprint("cluster_state:ok\r\ncluster_slots_assigned:", slots), "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

func (b redisBuilder) addNode(ctx context.Context, conf string) (*RedisNode, error) {
	conf = dataNodeConf + "masterauth " + b.password + "\n" + conf
	node, err := b.launch(ctx, fmt.Sprint("node-", len(b.nodes)+1), b.password, conf)
	if err != nil {
		return nil, err
	}
	b.nodes = append(b.nodes, node)
	return node, nil
}

func (b redisBuilder) launch(ctx context.Context, name, password, conf string, args ...string) (*RedisNode, error) {
	port, err := b.space.reservePort()
	if err != nil {
		return nil, err
	}
	listen := fmt.Sprintf("port %d\n", port)
	if b.tls != nil {
		listen = fmt.Sprintf(tlsConf, port)
	}
	conf = fmt.Sprintf("bind %s\nrequirepass %s\n%s%s\n", loopback, password, listen, conf)
	dir := filepath.Join(b.dir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	confFile := filepath.Join(dir, "redis.conf")
	if err := os.WriteFile(confFile, []byte(conf), 0o600); err != nil {
		return nil, err
	}
	n := &RedisNode{port: port}
	n.client = redis.NewClient(&redis.Options{Addr: n.Addr(), Password: password, TLSConfig: b.tls, ContextTimeoutEnabled: true})
	n.process = process{
		name:    "Redis " + name,
		logFile: filepath.Join(dir, "redis.log"),
		command: func() *exec.Cmd {
			cmd := detached(context.WithoutCancel(ctx), b.program, append([]string{confFile}, args...)...)
			cmd.Dir = dir
			return cmd
		},
		ready:       n.ping,
		stopSignal:  syscall.SIGTERM,
		crashSignal: syscall.SIGKILL,
	}
	b.space.onClose(n.discard)
	b.space.onClose(n.client.Close)
	return n, n.Start(ctx)
}

// ping first dials on its own, because go-redis logs each failed dial and then backs off for a second.
func (n *RedisNode) ping(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	return n.client.Ping(ctx).Err()
}

// awaitReport repeats a command until its reply contains want.
func (n *RedisNode) awaitReport(ctx context.Context, want, command, section string) error {
	return poll(ctx, fmt.Sprintf("%s to report %q", n.name, want), func() (bool, error) {
		report, err := n.client.Do(ctx, command, section).Text()
		return strings.Contains(report, want), err
	})
}
