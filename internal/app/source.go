package app

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/shelflife/internal/product/productsql"
	"example.com/shelflife/kafka"
	"example.com/shelflife/pg"
	"example.com/shelflife/relay"
)

// The values of RELAY_SOURCE.
const (
	FromSlot    = "slot"
	FromReplica = "replica"
	FromKafka   = "kafka"
)

// Changes says where the relay reads them.
type Changes struct {
	RelaySource string `env:"RELAY_SOURCE" default:"slot" help:"Where a cdc strategy's relay reads changes: slot (the primary's WAL), replica (its own WAL, on Postgres 16 or later) or kafka (Debezium's events)."`

	KafkaBrokers     string `env:"KAFKA_BROKERS" placeholder:"HOST:PORT,..." help:"Some of the cluster's brokers."`
	KafkaTopicPrefix string `env:"KAFKA_TOPIC_PREFIX" default:"shelflife" help:"The connector's topic.prefix."`
	KafkaTopic       string `env:"KAFKA_TOPIC" placeholder:"TOPIC" help:"The topic of the table products, if not PREFIX.public.products."`
	KafkaGroup       string `env:"KAFKA_GROUP" placeholder:"GROUP" help:"The relay's own consumer group. By default it is named after the cache's prefix."`
	KafkaTLS         bool   `env:"KAFKA_TLS" name:"kafka-tls" help:"Speak TLS to the brokers. Any of the three files implies it."`
	KafkaCAFile      string `env:"KAFKA_CA_FILE" name:"kafka-ca-file" placeholder:"FILE" help:"The authorities to trust, if not the system's."`
	KafkaCertFile    string `env:"KAFKA_CERT_FILE" placeholder:"FILE" help:"A client certificate, as PEM."`
	KafkaKeyFile     string `env:"KAFKA_KEY_FILE" placeholder:"FILE" help:"Its key, if that is not in the same file."`
	KafkaSASL        string `env:"KAFKA_SASL" name:"kafka-sasl" placeholder:"MECHANISM" help:"plain, scram-sha-256 or scram-sha-512."`
	KafkaUser        string `env:"KAFKA_USER" placeholder:"USER" help:"The user for SASL."`
	KafkaPassword    string `env:"KAFKA_PASSWORD" placeholder:"PASSWORD" help:"The password for SASL."`
}

// Source is RELAY_SOURCE in its one spelling.
func (c Changes) Source() string {
	return cmp.Or(strings.ToLower(strings.TrimSpace(c.RelaySource)), FromSlot)
}

// changeSource contacts no server.
func (c Config) changeSource() (relay.Source, error) {
	slot := productsql.ChangeSource(c.DirectURL())
	switch c.Source() {
	case FromSlot:
		return slot, nil
	case FromReplica:
		slot.ReplicaURL = c.DatabaseReplicaURL
		return slot, require(slot.ReplicaURL != "", "RELAY_SOURCE=replica needs DATABASE_REPLICA_URL")
	case FromKafka:
		security, tlsErr := c.kafkaTLS()
		login, loginErr := c.kafkaSASL()
		return kafka.Source{
				Brokers: strings.Split(c.KafkaBrokers, ","), TLS: security, SASL: login,
				Format: kafka.Debezium{Prefix: cmp.Or(strings.TrimSpace(c.KafkaTopicPrefix), "shelflife")},
				Topics: []string{c.KafkaTopic}, Group: c.KafkaGroup,
				Origin: pg.Origin{URL: slot.URL},
			}, errors.Join(tlsErr, loginErr, require(strings.Trim(c.KafkaBrokers, ", \n") != "" && !strings.ContainsAny(c.KafkaBrokers, "/@"),
				"RELAY_SOURCE=kafka needs KAFKA_BROKERS: write host:9092,host:9092, with no scheme and no login"))
	default:
		return nil, fmt.Errorf("RELAY_SOURCE is %q: choose slot, replica or kafka", c.RelaySource)
	}
}

func (c Config) checkSource() (err error) {
	if c.Relays() {
		_, err = c.changeSource()
	}
	return err
}

func (c Changes) kafkaTLS() (*tls.Config, error) {
	if !c.KafkaTLS && c.KafkaCAFile+c.KafkaCertFile+c.KafkaKeyFile == "" {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.KafkaCAFile != "" {
		authorities, err := os.ReadFile(c.KafkaCAFile)
		if err != nil {
			return nil, fmt.Errorf("KAFKA_CA_FILE: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("KAFKA_CA_FILE holds no certificate as PEM: export a Java truststore with keytool -exportcert -rfc")
		}
	}
	if c.KafkaCertFile+c.KafkaKeyFile != "" {
		pair, err := tls.LoadX509KeyPair(c.KafkaCertFile, cmp.Or(c.KafkaKeyFile, c.KafkaCertFile))
		if err != nil {
			return nil, fmt.Errorf("KAFKA_CERT_FILE and KAFKA_KEY_FILE: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (c Changes) kafkaSASL() (sasl.Mechanism, error) {
	name := strings.ToLower(strings.TrimSpace(c.KafkaSASL))
	user, password := strings.TrimSpace(c.KafkaUser), strings.TrimRight(c.KafkaPassword, "\r\n") // A secret from a file ends in a newline.
	if name+user+password == "" {
		return nil, nil
	}
	mechanism := map[string]sasl.Mechanism{
		"plain":         plain.Auth{User: user, Pass: password}.AsMechanism(),
		"scram-sha-256": scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		"scram-sha-512": scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
	}[name]
	return mechanism, require(mechanism != nil && user != "" && password != "",
		"a login to Kafka needs KAFKA_USER, KAFKA_PASSWORD and KAFKA_SASL, which is plain, scram-sha-256 or scram-sha-512")
}
