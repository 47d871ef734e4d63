// Package link is the cache's way to Redis. It sends concurrent callers'
// commands together, on a few connections, so that one slow thing hurts only itself:
//
//   - Each kind of work has a lane, so the messages of a write never wait behind reads.
//   - Each master has its own lanes and breaker, so a frozen one stalls only its keys.
//   - Time counts from the send, so our own queue never passes for a failing Redis.
package link

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	// ErrOverloaded reports a lookup that was shed, as Redis answers but we cannot keep up.
	ErrOverloaded = errors.New("too many lookups are waiting for Redis")
	// ErrBreakerOpen reports a command that was not tried.
	ErrBreakerOpen = errors.New("skipped, as Redis has been failing")
)

// Lane is a kind of work.
type Lane int

// The lanes.
const (
	Lookups  Lane = iota
	Rebuilds      // and locks
	Messages
)

// widths is the number of connections for each lane. Together they fit in the
// smallest pool that go-redis has by default.
var widths = [...]int{Lookups: 2, Rebuilds: 4, Messages: 2}

// Link sends commands through a client, which it leaves as it is.
type Link struct {
	client  redis.UniversalClient
	timeout time.Duration

	// only is the one master or, in a Cluster, stands in for those not known yet.
	only    *master
	masters sync.Map // of a Cluster, by address
}

// New returns a link on which one round trip may take up to timeout.
func New(client redis.UniversalClient, timeout time.Duration) *Link {
	l := &Link{client: client, timeout: timeout}
	l.only = newMaster(l)
	return l
}

// Send runs commands of one key each, in order for each master. Every command
// gets its own reply or error, and Send returns the first error. The end of ctx
// does not stop it: cut off halfway, a command would have an unknown outcome.
func (l *Link) Send(ctx context.Context, lane Lane, cmds ...redis.Cmder) error {
	ctx = context.WithoutCancel(ctx)
	if _, ok := l.client.(*redis.ClusterClient); ok {
		l.scatter(ctx, lane, cmds)
	} else {
		l.only.lanes[lane].send(ctx, cmds)
	}
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

func (l *Link) scatter(ctx context.Context, lane Lane, cmds []redis.Cmder) {
	routing, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	shares := map[*master][]redis.Cmder{}
	for _, cmd := range cmds {
		m := l.masterOf(routing, keyOf(cmd))
		shares[m] = append(shares[m], cmd)
	}
	var others sync.WaitGroup
	for m, share := range shares {
		if len(share) == len(cmds) {
			m.lanes[lane].send(ctx, share)
		} else {
			others.Go(func() { m.lanes[lane].send(ctx, share) })
		}
	}
	others.Wait()
}

func (l *Link) masterOf(ctx context.Context, key string) *master {
	cluster, ok := l.client.(*redis.ClusterClient)
	if !ok || l.only.failing() {
		return l.only
	}
	node, err := cluster.MasterForKey(ctx, key)
	if err != nil {
		return l.only
	}
	m, ok := l.masters.Load(node.Options().Addr)
	if !ok {
		m, _ = l.masters.LoadOrStore(node.Options().Addr, newMaster(l))
	}
	return m.(*master)
}

func keyOf(cmd redis.Cmder) string {
	position := 1
	if name := cmd.Name(); name == "eval" || name == "evalsha" {
		position = 3
	}
	return cmd.Args()[position].(string)
}
