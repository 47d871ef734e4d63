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

// A sentinel may not ping a new master for a second. With no more patience than that, it would depose a healthy one.
const sentinelConf = `
sentinel monitor %[1]s %[2]s %[3]d 2
sentinel known-replica %[1]s %[2]s %[4]d
sentinel auth-pass %[1]s %[5]s
sentinel down-after-milliseconds %[1]s 2000
sentinel failover-timeout %[1]s 3000
`

const clusterConf = `
cluster-enabled yes
cluster-port %d
cluster-node-timeout 2000
cluster-require-full-coverage no
`

const clusterMasters, slots = 3, 16384

func startRedis(ctx context.Context, space *workspace, bin installation, opts Options) (*Redis, error) {
	r := &Redis{
		topology: opts.Redis, password: rand.Text(), sentinelPassword: rand.Text(),
		space: space, program: bin.path, host: loopback,
	}
	if opts.RedisByName {
		r.host = "localhost"
	}
	// A new folder each run: a snapshot from an earlier one would bring back stale entries.
	var err error
	if r.dir, err = space.scratchDir("redis-"); err != nil {
		return nil, err
	}
	if opts.RedisTLS {
		if r.tls, err = issueCertificate(r.dir, r.host); err != nil {
			return nil, err
		}
		r.caFile = filepath.Join(r.dir, certFile)
	}
	switch opts.Redis {
	case Single:
		_, err = r.addNode(ctx, "")
	case Sentinel:
		err = r.buildSentinel(ctx)
	case Cluster:
		err = r.buildCluster(ctx)
	default:
		err = fmt.Errorf("unknown Redis topology %d", opts.Redis)
	}
	return r, err
}

func (r *Redis) buildSentinel(ctx context.Context) error {
	master, err := r.addNode(ctx, "")
	if err != nil {
		return err
	}
	replica, err := r.AddReplica(ctx, master)
	if err != nil {
		return err
	}
	conf := fmt.Sprintf(sentinelConf, MasterName, loopback, master.port, replica.port, r.password)
	for i := range 3 {
		sentinel, err := r.launch(ctx, fmt.Sprint("sentinel-", i+1), r.sentinelPassword, conf, "--sentinel")
		if err != nil {
			return err
		}
		r.sentinels = append(r.sentinels, sentinel)
	}
	for _, sentinel := range r.sentinels {
		if err := sentinel.awaitReport(ctx, "slaves=1,sentinels=3", "INFO", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}

func (r *Redis) buildCluster(ctx context.Context) error {
	for i := range clusterMasters {
		node, err := r.joinCluster(ctx)
		if err != nil {
			return err
		}
		if err := node.client.ClusterAddSlotsRange(ctx, i*slots/clusterMasters, (i+1)*slots/clusterMasters-1).Err(); err != nil {
			return fmt.Errorf("assign slots to %s: %w", node.name, err)
		}
	}
	for _, node := range r.nodes {
		if err := node.awaitSlots(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Redis) joinCluster(ctx context.Context) (*RedisNode, error) {
	busPort, err := r.space.reservePort()
	if err != nil {
		return nil, err
	}
	node, err := r.addNode(ctx, fmt.Sprintf(clusterConf, busPort))
	if err != nil {
		return nil, err
	}
	// With equal epochs, a failover could be undone by the nodes settling that clash.
	if err := node.client.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", len(r.nodes)).Err(); err != nil {
		return nil, fmt.Errorf("number %s: %w", node.name, err)
	}
	for _, earlier := range r.nodes[:len(r.nodes)-1] {
		if err := earlier.client.Do(ctx, "CLUSTER", "MEET", loopback, node.port, busPort).Err(); err != nil {
			return nil, fmt.Errorf("add %s to the cluster: %w", node.name, err)
		}
	}
	return node, nil
}

// AddServer starts an empty server that stands alone, with the same password and certificate.
func (r *Redis) AddServer(ctx context.Context) (*RedisNode, error) { return r.addNode(ctx, "") }

// AddReplica starts a replica of master, and returns once it could take over.
func (r *Redis) AddReplica(ctx context.Context, master *RedisNode) (*RedisNode, error) {
	if r.topology == Cluster {
		return r.addClusterReplica(ctx, master)
	}
	replica, err := r.addNode(ctx, fmt.Sprintf("replicaof %s %d", loopback, master.port))
	if err != nil {
		return nil, err
	}
	return replica, replica.awaitReport(ctx, "master_link_status:up", "INFO", "replication")
}

func (r *Redis) addClusterReplica(ctx context.Context, master *RedisNode) (*RedisNode, error) {
	id, err := master.client.Do(ctx, "CLUSTER", "MYID").Text()
	if err != nil {
		return nil, err
	}
	replica, err := r.joinCluster(ctx)
	if err != nil {
		return nil, err
	}
	if err := replica.awaitSlots(ctx); err != nil {
		return nil, err
	}
	if err := replica.client.ClusterReplicate(ctx, id).Err(); err != nil {
		return nil, err
	}
	for _, node := range r.nodes {
		if err := node.awaitReport(ctx, "slave "+id, "CLUSTER", "NODES"); err != nil {
			return nil, err
		}
	}
	return replica, replica.awaitReport(ctx, "master_link_status:up", "INFO", "replication")
}

func (r *Redis) addNode(ctx context.Context, conf string) (*RedisNode, error) {
	conf = dataNodeConf + "masterauth " + r.password + "\n" + conf
	node, err := r.launch(ctx, fmt.Sprint("node-", len(r.nodes)+1), r.password, conf)
	if err != nil {
		return nil, err
	}
	r.nodes = append(r.nodes, node)
	return node, nil
}

func (r *Redis) launch(ctx context.Context, name, password, conf string, args ...string) (*RedisNode, error) {
	port, err := r.space.reservePort()
	if err != nil {
		return nil, err
	}
	listen := fmt.Sprintf("port %d\n", port)
	if r.tls != nil {
		listen = fmt.Sprintf(tlsConf, port)
	}
	conf = fmt.Sprintf("bind %s\nrequirepass %s\n%s%s\n", loopback, password, listen, conf)
	dir := filepath.Join(r.dir, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	confFile := filepath.Join(dir, "redis.conf")
	if err := os.WriteFile(confFile, []byte(conf), 0o600); err != nil {
		return nil, err
	}
	n := &RedisNode{port: port}
	n.client = redis.NewClient(&redis.Options{Addr: n.Addr(), Password: password, TLSConfig: r.tls, ContextTimeoutEnabled: true})
	n.process = process{
		name:    "Redis " + name,
		logFile: filepath.Join(dir, "redis.log"),
		command: func() *exec.Cmd {
			cmd := detached(context.WithoutCancel(ctx), r.program, append([]string{confFile}, args...)...)
			cmd.Dir = dir
			return cmd
		},
		ready:       n.ping,
		stopSignal:  syscall.SIGTERM,
		crashSignal: syscall.SIGKILL,
	}
	r.space.onClose(n.discard)
	r.space.onClose(n.client.Close)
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

func (n *RedisNode) awaitSlots(ctx context.Context) error {
	return n.awaitReport(ctx, fmt.Sprint("cluster_state:ok\r\ncluster_slots_assigned:", slots), "CLUSTER", "INFO")
}

// awaitReport repeats a command until its reply contains want.
func (n *RedisNode) awaitReport(ctx context.Context, want, command, section string) error {
	return poll(ctx, fmt.Sprintf("%s to report %q", n.name, want), func() (bool, error) {
		report, err := n.client.Do(ctx, command, section).Text()
		return strings.Contains(report, want), err
	})
}
