// Package kafka lets a relay take its changes from Kafka, where Debezium or Canal has put them.
//
//	relay, err := hub.Follow(ctx, kafka.Source{
//		Brokers: []string{"kafka:9092"},
//		Format:  kafka.Debezium{Prefix: "shop"},
//		Origin:  pg.Origin{URL: url},
//	}, profiles.From("users", "id"))
//
// Every instance joins one consumer group, in which one member gets all the partitions and the
// others stand by. It commits an offset only after the event has reached the cache.
// Invalidations commute and can be repeated, so order and duplicates do no harm.
// Whatever it cannot read, or finds missing, is a purge.
package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"

	"example.com/shelflife/relay"
)

const (
	// tick paces the commits.
	tick           = 250 * time.Millisecond
	requestTimeout = 3 * time.Second
)

// Source is a pipeline that ends in Kafka, for Hub.Follow. It writes nothing there but its offsets.
type Source struct {
	// Brokers are some of the cluster's, each as host:port.
	Brokers []string
	// TLS, if set, encrypts the connections. SASL, if set, logs in: see franz-go's packages under sasl.
	TLS  *tls.Config
	SASL sasl.Mechanism

	// Format is Debezium or Canal.
	Format Format
	// Topics hold the tables' events. Canal needs them. For Debezium they replace its default of one for each table.
	Topics []string
	// Group is the consumer group, which must be the relay's alone. Default: shelflife.PREFIX, after the hub's key prefix.
	Group string

	// Origin, such as pg.Origin, is the Postgres that Debezium reads. With it the relay waits until a commit
	// shows, notices DDL and failovers, and sends a message through the whole pipeline every second.
	Origin relay.Origin
	// Heartbeat is for a pipeline with neither an Origin nor Debezium's heartbeats, where the relay
	// would take an idle database for a connector that has stopped, and purge. The instance that
	// streams calls it every second, and it must change a row whose events go to one of the topics.
	Heartbeat func(context.Context) error

	// MaxDelay is how old the newest event or heartbeat may be before the relay is blind. It
	// compares the pipeline's clocks with this machine's. Default 6 s.
	MaxDelay time.Duration
	// Repeat is how long a commit may be in the log before readers see it. Unless the Origin can
	// tell when they do, each key is invalidated at once and again after this. Default 500 ms.
	Repeat time.Duration
}

// Format says how events are written.
type Format interface {
	topics(s Source, tables []relay.Table) (topicSet, error)
	reader(tables []relay.Table) reader
}

// A topicSet names what a relay reads. Only the required topics must exist and be readable.
type topicSet struct {
	required []string // hold the tables' rows
	// These two are "" if the format has no such topic.
	heartbeatTopic, ddlTopic string
}

// A reader makes sense of any record. It is not safe for concurrent use.
type reader func(*kgo.Record) event

// A feed is one instance's use of a Source.
type feed struct {
	Source
	plan relay.Plan
	topicSet
	topics []string // all of the set
	// planHash tells the instances that follow the same things from those that do not.
	planHash string

	client *kgo.Client      // for questions; it consumes nothing
	origin relay.OriginConn // nil without an Origin
	member atomic.Pointer[member]

	// layout and history are what the last check saw.
	layout  atomic.Pointer[layout]
	history atomic.Pointer[relay.History]
	// heartbeatForbidden says that an ACL keeps the relay from the heartbeats.
	heartbeatForbidden atomic.Bool
	// The last trouble with a record, a commit and a heartbeat.
	badRecord, badCommit, badBeat trouble
	progress                      progress
}

// Open implements relay.Source.
func (s Source) Open(plan relay.Plan) (relay.Feed, error) {
	s.Brokers, s.Topics = tidy(s.Brokers), tidy(s.Topics)
	s.Group = cmp.Or(strings.TrimSpace(s.Group), "shelflife."+strings.TrimPrefix(plan.Name, "shelflife:"))
	s.MaxDelay, s.Repeat = cmp.Or(s.MaxDelay, 6*time.Second), cmp.Or(s.Repeat, 500*time.Millisecond)
	if err := s.check(); err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	set, err := s.Format.topics(s, plan.Tables)
	if err != nil {
		return nil, fmt.Errorf("kafka: %w", err)
	}
	f := &feed{Source: s, plan: plan, topicSet: set, topics: tidy(append([]string{set.heartbeatTopic, set.ddlTopic}, set.required...))}
	if i := slices.IndexFunc(f.topics, func(topic string) bool { return !validTopic.MatchString(topic) }); i >= 0 {
		return nil, fmt.Errorf("kafka: %q cannot be a topic, whose name holds only letters, digits, _, . and -", f.topics[i])
	}
	f.planHash = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %+v", f.topics, plan.Tables)))
	f.progress.opened = time.Now()
	f.history.Store(&relay.History{})

	if f.client, err = f.dial(); err != nil {
		return nil, fmt.Errorf("kafka: write each broker as host:port: %w", err)
	}
	if s.Origin != nil {
		if f.origin, err = s.Origin.Connect(plan); err != nil {
			f.client.Close()
			return nil, err
		}
	}
	return f, nil
}

func (s Source) check() error {
	switch {
	case len(s.Brokers) == 0:
		return errors.New("name a broker, as host:port")
	case strings.ContainsAny(strings.Join(s.Brokers, ""), "/@"): // Not quoted: it may hold a password.
		return errors.New("write each broker as host:port, with no scheme and no login")
	case s.Format == nil:
		return errors.New("set Format to kafka.Debezium or kafka.Canal")
	case s.MaxDelay < 0 || s.Repeat < 0 || s.Repeat >= s.MaxDelay:
		return errors.New("MaxDelay must be longer than Repeat, and neither negative")
	case s.Origin != nil && s.Heartbeat != nil:
		return errors.New("an Origin has a heartbeat of its own: leave Heartbeat out")
	}
	return nil
}

// tidy takes a list as strings.Split leaves it.
func tidy(list []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(strings.Fields(strings.Join(list, " ")))))
}

// dial shortens the client's pauses, whose defaults would add seconds to every recovery.
func (f *feed) dial(opts ...kgo.Opt) (*kgo.Client, error) {
	opts = append(opts, kgo.SeedBrokers(f.Brokers...), kgo.ClientID("shelflife"), kgo.DisableClientMetrics(), kgo.DialTimeout(requestTimeout),
		kgo.MetadataMinAge(tick), kgo.RetryBackoffFn(func(int) time.Duration { return tick }), kgo.RetryTimeout(requestTimeout/2))
	if f.TLS != nil {
		opts = append(opts, kgo.DialTLSConfig(f.TLS))
	}
	if f.SASL != nil {
		opts = append(opts, kgo.SASL(f.SASL))
	}
	return kgo.NewClient(opts...)
}

func (f *feed) Close() {
	f.leave()
	f.client.Close()
	if f.origin != nil {
		f.origin.Close()
	}
}

// explain turns the answers of Kafka that another try will not change into a SetupError.
func explain(err error) error {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	hangUp, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	var cure string
	switch {
	case untrusted:
		cure = "trust the authority that signed the broker's certificate, and use a name that is in it"
	case hungUp:
		err, cure = hangUp, "use TLS and SASL just as the broker's listener does"
	case err != nil && strings.Contains(err.Error(), "tls alert"): // The client has no type for it.
		cure = "the broker's listener speaks TLS: turn it on"
	case is(kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		cure = "check the SASL mechanism, the user and the password"
	case is(kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed):
		cure = "allow the relay's user to read its topics and its group"
	case is(kerr.InconsistentGroupProtocol):
		cure = "give the relay a consumer group of its own"
	case is(kerr.InvalidSessionTimeout):
		cure = fmt.Sprintf("set the brokers' group.min.session.timeout.ms to %d or less", sessionTimeout.Milliseconds())
	default:
		return err
	}
	return &relay.SetupError{Problem: "Kafka refuses the relay (" + err.Error() + ")", Cure: cure}
}
