package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sessionTimeout is how long a dead member keeps the partitions. It is the least that brokers allow by default.
const sessionTimeout = 6 * time.Second

var errReassigned = errors.New("the consumer group has given the partitions to another instance")

// A member is this instance's place in the consumer group. It only wins the partitions and commits
// their offsets. Another client reads them, and so reads on while instances come and go.
type member struct {
	client *kgo.Client
	stop   context.CancelFunc

	// life ends, with the cause, when the member has failed or has lost what it held.
	life context.Context
	end  context.CancelCauseFunc
	// assigned is closed by the first assignment, and won by the first that is not empty.
	assigned, won context.Context
	holds         atomic.Bool
}

func (f *feed) join(topics []string) (m *member, err error) {
	m = &member{}
	var running context.Context
	var assigned, won context.CancelFunc
	running, m.stop = context.WithCancel(context.Background())
	m.life, m.end = context.WithCancelCause(context.Background())
	m.assigned, assigned = context.WithCancel(context.Background())
	m.won, won = context.WithCancel(context.Background())

	m.client, err = f.dial(kgo.WithContext(running), kgo.WithHooks(m),
		kgo.ConsumerGroup(f.Group), kgo.Balancers(failover{&m.holds}), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(sessionTimeout), kgo.HeartbeatInterval(2*tick),
		kgo.ConsumeTopics(topics...),
		kgo.OnPartitionsAssigned(func(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
			client.PauseFetchTopics(topics...)
			if held := m.holds.Swap(len(partitions) > 0); len(partitions) > 0 {
				won()
			} else if held {
				m.end(errReassigned)
			}
			assigned()
		}))
	return m, err
}

// OnGroupManageError is a hook of kgo. A member that has lost touch may have lost its partitions.
func (m *member) OnGroupManageError(err error) {
	m.holds.Store(false)
	m.end(fmt.Errorf("the consumer group: %w", err))
}

// standsBy reports whether the group has given the partitions to another instance.
func (m *member) standsBy() bool {
	return m != nil && m.assigned.Err() != nil && m.won.Err() == nil && m.life.Err() == nil
}

// leave lets another instance take over at once, if the broker can be reached.
func (f *feed) leave() {
	if m := f.member.Swap(nil); m != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = m.client.LeaveGroupContext(ctx)
		m.stop()
		m.client.Close()
	}
}

// failover is a kgo.GroupBalancer that gives every partition to one member: the one that has them, if any does.
// One reader outruns a connector, which has one task too, and a purge is then made once rather than by each member.
type failover struct{ holds *atomic.Bool }

func (failover) ProtocolName() string { return "shelflife-failover" }
func (failover) IsCooperative() bool  { return false }

func (b failover) JoinGroupMetadata(topics []string, _ map[string][]int32, _ int32) []byte {
	metadata := kmsg.NewConsumerMemberMetadata()
	metadata.Topics = topics
	if b.holds.Load() {
		metadata.UserData = []byte("holder")
	}
	return metadata.AppendTo(nil)
}

func (failover) ParseSyncAssignment(assignment []byte) (map[string][]int32, error) {
	return kgo.ParseConsumerSyncAssignment(assignment)
}

func (b failover) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(b, members)
	if err != nil {
		return nil, nil, err
	}
	return balancer, balancer.MemberTopics(), nil
}

func (failover) Balance(group *kgo.ConsumerBalancer, partitions map[string]int32) kgo.IntoSyncAssignment {
	var holds []bool
	group.EachMember(func(_ *kmsg.JoinGroupResponseMember, metadata *kmsg.ConsumerMemberMetadata) {
		holds = append(holds, len(metadata.UserData) > 0)
	})
	holder, metadata := group.MemberAt(max(slices.Index(holds, true), 0))
	plan := group.NewPlan()
	for _, topic := range metadata.Topics {
		for number := range partitions[topic] {
			plan.AddPartition(holder, topic, number)
		}
	}
	return plan
}
