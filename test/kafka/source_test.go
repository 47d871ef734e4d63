//go:build kafka

package kafka_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/shelflife/internal/stack"
	"example.com/shelflife/internal/stack/stacktest"
	"example.com/shelflife/kafka"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// A sink notes each key that it is given, and can be held up or fail.
type sink struct {
	gate sync.Mutex
	down atomic.Bool

	mu   sync.Mutex
	keys []string
}

func (s *sink) Invalidate(_ context.Context, changes ...relay.Change) error {
	if s.down.Load() {
		return errors.New("the sink is down")
	}
	s.mu.Lock()
	for _, change := range changes {
		s.keys = append(s.keys, change.Key...)
	}
	s.mu.Unlock()
	s.gate.Lock()
	defer s.gate.Unlock()
	return nil
}

func (*sink) Purge(context.Context) error { return nil }

func (s *sink) got() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.keys, " ")
}

func (s *sink) await(t *testing.T, keys string) {
	t.Helper()
	stacktest.Eventually(t, "the keys "+keys, func() bool { return s.got() == keys })
}

// source reads the table users, whose events the test writes itself. So there are no heartbeats to wait for.
func (w *world) source() (source kafka.Source, topic string) {
	return kafka.Source{
		Brokers: []string{broker.Addr}, SASL: plain.Auth{User: stack.KafkaUser, Pass: broker.Password}.AsMechanism(),
		Format: kafka.Debezium{Prefix: w.ID}, Group: w.ID, MaxDelay: time.Hour,
	}, w.ID + ".public.users"
}

func (w *world) startRelay(source kafka.Source, table string, s *sink) (*relay.Relay, error) {
	r, err := relay.Start(w.patiently(), relay.Options{
		Plan:   relay.Plan{Name: w.ID, Tables: []relay.Table{{Name: table, Columns: []string{"id"}}}},
		Source: source, Sink: s, Logger: slog.New(slog.NewTextHandler(w.Output(), nil)),
	})
	if r == nil {
		w.Fatal(err)
	}
	w.Cleanup(r.Close)
	return r, err
}

func (w *world) relay(source kafka.Source) (*relay.Relay, *sink, error) {
	s := &sink{}
	r, err := w.startRelay(source, "users", s)
	return r, s, err
}

func (w *world) awaitStatus(r *relay.Relay, what string, holds func(relay.Status) bool) {
	w.Helper()
	stacktest.Eventually(w, what, func() bool { return holds(r.Status()) })
}

func (w *world) streaming(source kafka.Source) (*relay.Relay, *sink) {
	w.Helper()
	r, s, _ := w.relay(source)
	w.awaitStatus(r, "the relay to stream", func(s relay.Status) bool { return s.State == relay.Streaming })
	return r, s
}

func inserted(topic string, partition int32, id, xid int64) *kgo.Record {
	return &kgo.Record{Topic: topic, Partition: partition, Value: fmt.Appendf(nil,
		`{"op":"c","after":{"id":%d},"source":{"connector":"postgresql","table":"users","txId":%d,"ts_ms":%d}}`, id, xid, time.Now().UnixMilli())}
}

func TestAnOffsetIsCommittedOnlyAfterBothInvalidations(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, topic := w.source()
	source.Repeat = 5 * time.Second
	w.createTopic(topic, 1)
	r, s := w.streaming(source)

	w.produce(inserted(topic, 0, 7, 0))
	s.await(t, "7")
	s.gate.Lock()
	s.await(t, "7 7")
	time.Sleep(time.Second) // Several commits would have been made.
	committed := w.committed(topic)
	s.gate.Unlock()
	if committed != 0 {
		t.Error("the offset was committed before its delivery had ended")
	}
	w.awaitCommitted(topic)
	w.awaitStatus(r, "no backlog", func(s relay.Status) bool { return s.Backlog != nil && s.Backlog.Events == 0 })
}

func TestAnEventWaitsUntilItsCommitShows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Exec(`CREATE TABLE users (id int PRIMARY KEY); CREATE PUBLICATION users FOR TABLE users`)
	source, topic := w.source()
	source.Origin = pg.Origin{URL: w.PrimaryURL}
	w.createTopic(topic, 1)
	_, s := w.streaming(source)

	// To the relay, a transaction that is still open is just like one that is logged and not yet visible.
	tx, err := w.Connect().Begin(t.Context())
	w.OK(err)
	var xid int64
	w.OK(tx.QueryRow(t.Context(), `SELECT txid_current()`).Scan(&xid))
	w.produce(inserted(topic, 0, 7, xid))
	w.Await(`EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'shelflife_relay' AND query LIKE '%pg_locks%')`)
	time.Sleep(time.Second)
	if got := s.got(); got != "" {
		t.Errorf("%s was invalidated before its commit showed", got)
	}
	w.OK(tx.Commit(t.Context()))
	w.awaitCommitted(topic)
	s.await(t, "7")
}

func TestTopicsThatComeGoAndGrow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, topic := w.source()
	r, s, err := w.relay(source)
	if _, ok := errors.AsType[*relay.SetupError](err); !ok || !strings.Contains(err.Error(), "no topic "+topic) {
		t.Errorf("the start gave %v", err)
	}
	heard := ""
	carries := func(partition int32, id int64) {
		t.Helper()
		w.awaitStatus(r, "a purge", func(s relay.Status) bool { return s.Healthy() && s.Purges[relay.NoOffset] >= int(id) })
		w.client.PurgeTopicsFromClient(topic)
		w.produce(inserted(topic, partition, id, 0))
		heard = strings.TrimSpace(fmt.Sprint(heard, " ", id, " ", id))
		s.await(t, heard)
		w.awaitCommitted(topic)
	}

	w.createTopic(topic, 1)
	carries(0, 1)
	_, err = w.admin.UpdatePartitions(w.patiently(), 2, topic)
	w.OK(err)
	carries(1, 2)
	_, err = w.admin.DeleteTopic(w.patiently(), topic)
	w.OK(err)
	w.awaitStatus(r, "the topic to be missed", func(s relay.Status) bool { return s.State == relay.Refused })
	w.createTopic(topic, 1)
	carries(0, 3)
}

func TestTLSAndSASL(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, topic := w.source()
	w.createTopic(topic, 1)
	source.Brokers, source.TLS = []string{" " + broker.SecureAddr + "\n", ""}, broker.TLS
	source.SASL = scram.Auth{User: stack.KafkaUser, Pass: broker.Password}.AsSha512Mechanism()

	for cure, mistake := range map[string]func(*kafka.Source){
		"the password":        func(s *kafka.Source) { s.SASL = scram.Auth{User: stack.KafkaUser, Pass: "wrong"}.AsSha512Mechanism() },
		"trust the authority": func(s *kafka.Source) { s.TLS = &tls.Config{} },
		"use TLS and SASL":    func(s *kafka.Source) { s.SASL = nil },
		"speaks TLS":          func(s *kafka.Source) { s.TLS = nil },
	} {
		mistaken := source
		mistake(&mistaken)
		r, _, _ := w.relay(mistaken)
		w.awaitStatus(r, "a refusal that says: "+cure, func(s relay.Status) bool { return s.State == relay.Refused && strings.Contains(s.Err.Error(), cure) })
		r.Close()
	}

	_, s := w.streaming(source)
	w.produce(inserted(topic, 0, 7, 0))
	s.await(t, "7 7")
}

// Kafka answers "not authorized" for every other topic, whether it exists or not.
func TestRightsOnTheTablesTopicAreEnough(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"without an origin", "with an origin"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			source, topic := w.source()
			source.SASL = plain.Auth{User: stack.KafkaGuest, Pass: broker.Password}.AsMechanism()
			source.MaxDelay, source.Repeat = 2*time.Second, time.Millisecond
			if name == "with an origin" {
				w.Exec(`CREATE TABLE users (id int PRIMARY KEY); CREATE PUBLICATION users FOR TABLE users`)
				source.Origin = pg.Origin{URL: w.PrimaryURL}
			}
			w.createTopic(topic, 1)
			w.createTopic(w.ID+".message", 1)
			r, s, err := w.relay(source)
			if _, ok := errors.AsType[*relay.SetupError](err); !ok || !strings.Contains(err.Error(), "the topic "+topic) {
				t.Errorf("with no rights, the start gave %v", err)
			}

			_, err = w.admin.CreateACLs(w.patiently(), kadm.NewACLs().Allow("User:"+stack.KafkaGuest).
				Topics(topic).Groups(w.ID).Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral))
			w.OK(err)
			w.awaitStatus(r, "the relay to stream", relay.Status.Healthy)
			w.produce(inserted(topic, 0, 7, 0))
			s.await(t, "7 7")
			w.awaitCommitted(topic)
			w.awaitStatus(r, "an idle table not to pass for a stopped connector", func(s relay.Status) bool {
				return s.Healthy() && s.Backlog != nil && s.Backlog.Delay > source.MaxDelay+time.Second
			})
		})
	}
}

func TestTheServerTakesTLSAndSCRAM(t *testing.T) {
	t.Parallel()
	c := followed(t, 1)
	in := c.start(relay.Streaming, "KAFKA_BROKERS="+broker.SecureAddr, "KAFKA_CA_FILE="+broker.CAFile, "KAFKA_SASL=SCRAM-SHA-512")
	c.heals(in, `UPDATE products SET price_minor = 250`, product(1), price(250))
	if strings.Contains(in.Log.String(), broker.Password) {
		t.Error("the log has the password")
	}
}

func TestAnothersGroupIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	source, topic := w.source()
	w.createTopic(topic, 1)
	joined := make(chan struct{})
	done := sync.OnceFunc(func() { close(joined) })
	other, err := broker.Client(kgo.ConsumerGroup(w.ID), kgo.ConsumeTopics(topic),
		kgo.OnPartitionsAssigned(func(context.Context, *kgo.Client, map[string][]int32) { done() }))
	w.OK(err)
	defer other.Close()
	<-joined
	r, _, _ := w.relay(source)
	w.awaitStatus(r, "a refusal", func(s relay.Status) bool {
		return s.State == relay.Refused && strings.Contains(s.Err.Error(), "a consumer group of its own")
	})
}
