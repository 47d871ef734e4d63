package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/shelflife/relay"
)

var validTopic = regexp.MustCompile(`^[\w.-]{1,249}$`)

type partition struct {
	topic  string
	number int32
}

func (p partition) String() string { return fmt.Sprintf("%s[%d]", p.topic, p.number) }

// A layout is the partitions that exist of the followed topics. Their topic's id tells one that was made anew.
type layout map[partition]kadm.TopicID

func (l layout) topics() []string {
	topics := map[string]bool{}
	for p := range l {
		topics[p.topic] = true
	}
	return slices.Sorted(maps.Keys(topics))
}

// survey leaves out the optional topics that the user may not read. It does not use kadm, which fails the whole call for one such topic.
func (f *feed) survey(ctx context.Context) (layout, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range f.topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	metadata, err := request.RequestWith(ctx, f.client)
	if err != nil {
		return nil, err
	}
	found := layout{}
	for _, topic := range metadata.Topics {
		name, err := *topic.Topic, kerr.ErrorForCode(topic.ErrorCode)
		forbidden := errors.Is(err, kerr.TopicAuthorizationFailed) && !slices.Contains(f.required, name)
		if name == f.heartbeatTopic {
			f.heartbeatForbidden.Store(forbidden)
		}
		if err != nil && !forbidden && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("the topic %s: %w", name, err)
		}
		for _, p := range topic.Partitions {
			found[partition{name, p.Partition}] = topic.TopicID
		}
	}
	f.layout.Store(&found)
	return found, nil
}

// missingTopics cannot tell a table that is still empty from one that the connector leaves out, or a misspelling.
func (f *feed) missingTopics(found layout) error {
	have := found.topics()
	missing := slices.DeleteFunc(slices.Clone(f.required), func(topic string) bool { return slices.Contains(have, topic) })
	if len(missing) == 0 {
		return nil
	}
	return &relay.SetupError{
		Problem: "Kafka has no topic " + strings.Join(missing, " or "),
		Cure:    "check the name and the connector's list of tables; for a table that has had no row yet, create the topic or write one",
	}
}

// offsets gives where each partition begins or ends, by one of kadm.Client's methods.
func (f *feed) offsets(ctx context.Context, of layout, list func(*kadm.Client, context.Context, ...string) (kadm.ListedOffsets, error)) (map[partition]int64, error) {
	listed, err := list(kadm.NewClient(f.client), ctx, of.topics()...)
	if err != nil {
		return nil, err
	}
	offsets := map[partition]int64{}
	for p := range of {
		offset, ok := listed.Lookup(p.topic, p.number)
		if !ok {
			offset.Err = kerr.UnknownTopicOrPartition
		}
		if offset.Err != nil {
			return nil, fmt.Errorf("%s: %w", p, offset.Err)
		}
		offsets[p] = offset.Offset
	}
	return offsets, nil
}
