package stack

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// The users of a private broker, who share its password.
const (
	KafkaUser  = "shelflife" // may do anything
	KafkaGuest = "guest"     // may do only what an ACL allows
)

// Kafka is one broker in KRaft mode, which always starts empty.
type Kafka struct {
	process

	// Addr takes SASL PLAIN. SecureAddr speaks TLS, and takes SCRAM-SHA-512 too.
	Addr, SecureAddr string
	Password         string
	// TLS and CAFile both verify SecureAddr.
	TLS    *tls.Config
	CAFile string

	space *workspace
	jvm   jvm
}

const brokerProperties = `
process.roles=broker,controller
node.id=1
log.dirs=data
controller.quorum.voters=1@{controller}
controller.listener.names=CONTROLLER
listeners=OPEN://{open},SECURE://{secure},CONTROLLER://{controller}
listener.security.protocol.map=OPEN:SASL_PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:SASL_PLAINTEXT
inter.broker.listener.name=OPEN

sasl.enabled.mechanisms=PLAIN
sasl.mechanism.inter.broker.protocol=PLAIN
sasl.mechanism.controller.protocol=PLAIN
listener.name.open.plain.sasl.jaas.config={login}
listener.name.controller.plain.sasl.jaas.config={login}
listener.name.secure.plain.sasl.jaas.config={login}
listener.name.secure.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.secure.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:{user}
ssl.keystore.type=PEM
ssl.keystore.location=keystore.pem

offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=4194304
log.index.size.max.bytes=65536
# A broker that was killed cannot register again until its old session has ended.
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=5000
`

// Kafka starts a broker. It needs Java, and the first time Maven.
func (s *Stack) Kafka(ctx context.Context) (*Kafka, error) {
	java, err := installJVM(ctx, kafkaPOM)
	if err != nil {
		return nil, err
	}
	dir, dirErr := s.space.scratchDir("kafka-")
	open, openErr := s.space.reservePort()
	secure, secureErr := s.space.reservePort()
	controller, controllerErr := s.space.reservePort()
	if err := errors.Join(dirErr, openErr, secureErr, controllerErr); err != nil {
		return nil, err
	}
	k := &Kafka{
		Addr: loopbackAddr(open), SecureAddr: loopbackAddr(secure), Password: rand.Text(),
		CAFile: filepath.Join(dir, certFile), space: s.space, jvm: java,
	}
	if k.TLS, err = issueCertificate(dir, loopback); err != nil {
		return nil, err
	}
	key, keyErr := os.ReadFile(filepath.Join(dir, keyFile))
	cert, certErr := os.ReadFile(k.CAFile)
	err = errors.Join(keyErr, certErr, writeFiles(dir, map[string]string{
		"keystore.pem": string(key) + string(cert),
		"broker.properties": strings.NewReplacer("{open}", k.Addr, "{secure}", k.SecureAddr,
			"{controller}", loopbackAddr(controller), "{login}", k.login(), "{user}", KafkaUser).Replace(brokerProperties),
		// In a file, since every user can read a process's arguments.
		"format": fmt.Sprintf("kafka.tools.StorageTool format --config broker.properties --cluster-id shelflife-private-stack --add-scram SCRAM-SHA-512=[name=%s,password=%s]", KafkaUser, k.Password),
	}))
	if err != nil {
		return nil, err
	}
	if output, err := java.command(ctx, dir, "@format").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("format Kafka's storage: %w\n%s", err, output)
	}
	k.name, k.ready = "Kafka", k.ping
	java.prepare(&k.process, s.space, dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "kafka.Kafka", "broker.properties")
	return k, k.Start(ctx)
}

// Client returns a client that is logged in at Addr.
func (k *Kafka) Client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(opts, kgo.SeedBrokers(k.Addr), kgo.SASL(plain.Auth{User: KafkaUser, Pass: k.Password}.AsMechanism()))...)
}

// Env names the broker to the server, which then takes its changes from there.
func (k *Kafka) Env() []string {
	return []string{"RELAY_SOURCE=kafka", "KAFKA_BROKERS=" + k.Addr, "KAFKA_SASL=plain", "KAFKA_USER=" + KafkaUser, "KAFKA_PASSWORD=" + k.Password}
}

// createTopics spares a relay the wait for each topic's first event. It leaves those that exist.
func (k *Kafka) createTopics(ctx context.Context, topics ...string) error {
	client, err := k.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	created, err := kadm.NewClient(client).CreateTopics(ctx, 3, 1, nil, topics...)
	for _, topic := range created {
		if !errors.Is(topic.Err, kerr.TopicAlreadyExists) {
			err = errors.Join(err, topic.Err)
		}
	}
	return err
}

func (k *Kafka) ping(ctx context.Context) error {
	client, err := k.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return client.Ping(ctx)
}

func (k *Kafka) login() string {
	return fmt.Sprintf(`org.apache.kafka.common.security.plain.PlainLoginModule required username="%[1]s" password="%[2]s" user_%[1]s="%[2]s" user_%[3]s="%[2]s";`,
		KafkaUser, k.Password, KafkaGuest)
}

// clientProperties log in a Java client whose settings start with prefix.
func (k *Kafka) clientProperties(prefix string) string {
	return fmt.Sprintf("%[1]ssecurity.protocol=SASL_PLAINTEXT\n%[1]ssasl.mechanism=PLAIN\n%[1]ssasl.jaas.config=%[2]s\n", prefix, k.login())
}
