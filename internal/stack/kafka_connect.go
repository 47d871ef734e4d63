package stack

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"

	"example.com/shelflife/deploy/debezium"
)

// Connect is one worker of Kafka Connect, with Debezium. Unlike the other servers, its loopback port asks for no password.
type Connect struct {
	process

	broker *Kafka
	url    string
	// connectors holds each one's configuration by its name, as a standalone worker forgets them when it ends.
	connectors sync.Map
}

const connectProperties = `
key.converter=org.apache.kafka.connect.json.JsonConverter
value.converter=org.apache.kafka.connect.json.JsonConverter
offset.storage.file.filename=offsets
offset.flush.interval.ms=1000
plugin.discovery=service_load
`

// Connect starts a worker that writes to this broker. It has no connectors yet.
func (k *Kafka) Connect(ctx context.Context) (*Connect, error) {
	dir, dirErr := k.space.scratchDir("connect-")
	port, portErr := k.space.reservePort()
	if err := errors.Join(dirErr, portErr); err != nil {
		return nil, err
	}
	c := &Connect{broker: k, url: "http://" + loopbackAddr(port)}
	err := writeFiles(dir, map[string]string{
		"connect.properties": fmt.Sprintf("bootstrap.servers=%s\nlisteners=%s\n", k.Addr, c.url) + connectProperties +
			k.clientProperties("") + k.clientProperties("producer.") + k.clientProperties("admin."),
	})
	if err != nil {
		return nil, err
	}
	c.name, c.ready = "Kafka Connect", c.restore
	k.jvm.prepare(&c.process, k.space, dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"org.apache.kafka.connect.cli.ConnectStandalone", "connect.properties")
	return c, c.Start(ctx)
}

// Follow runs the shipped connector, with these settings changed, on a database that has its tables already.
// The name is also the prefix of its topics. It returns once Debezium streams, after its snapshot.
func (c *Connect) Follow(ctx context.Context, server *Postgres, database, name string, changed map[string]string) error {
	var config map[string]string
	if err := json.Unmarshal(debezium.Connector, &config); err != nil {
		return err
	}
	slot := name + "_debezium"
	maps.Copy(config, map[string]string{
		"database.hostname": loopback, "database.port": strconv.Itoa(server.port), "database.dbname": database,
		"database.user": superuser, "database.password": server.password, "topic.prefix": name, "slot.name": slot,
	})
	maps.Copy(config, changed)
	if err := c.broker.createTopics(ctx, config["topic.prefix"]+".public.products", config["topic.prefix"]+".message"); err != nil {
		return err
	}
	// A slot from an earlier run belongs to topics that are gone.
	if err := server.exec(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '"+slot+"'"); err != nil {
		return err
	}
	if err := c.register(ctx, name, config); err != nil {
		return err
	}
	err := server.await(ctx, `SELECT EXISTS (SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
		WHERE slot_name = '`+slot+`' AND state <> 'startup')`)
	if err != nil {
		return fmt.Errorf("start Debezium: %w\n%s", err, c.logTail())
	}
	return nil
}

// FollowMariaDB carries the later changes of db's database to topics that begin with name.
func (c *Connect) FollowMariaDB(ctx context.Context, db *MariaDB, name string) error {
	err := c.register(ctx, name, map[string]string{
		"connector.class": "io.debezium.connector.mariadb.MariaDbConnector", "topic.prefix": name,
		"database.hostname": loopback, "database.port": strconv.Itoa(db.port), "database.user": mariaUser, "database.password": db.password,
		"database.server.id": "3", "database.include.list": Database, "snapshot.mode": "no_data", "poll.interval.ms": "10",
		"schema.history.internal": "io.debezium.relational.history.MemorySchemaHistory",
	})
	if err != nil {
		return err
	}
	if err := retry(ctx, db.checkBinlogIsRead); err != nil {
		return fmt.Errorf("start Debezium: %w\n%s", err, c.logTail())
	}
	return nil
}

func (c *Connect) register(ctx context.Context, name string, config map[string]string) error {
	body, _ := json.Marshal(config) // Strings always encode.
	if err := c.call(ctx, http.MethodPut, "/connectors/"+name+"/config", body); err != nil {
		return err
	}
	c.connectors.Store(name, body)
	return nil
}

// Remove stops a connector for good. Its slot and its offsets stay.
func (c *Connect) Remove(ctx context.Context, name string) error {
	c.connectors.Delete(name)
	return c.call(ctx, http.MethodDelete, "/connectors/"+name, nil)
}

// restore succeeds once the worker answers, and has the connectors that it had before.
func (c *Connect) restore(ctx context.Context) error {
	err := c.call(ctx, http.MethodGet, "/health", nil)
	for name, config := range c.connectors.Range {
		if err == nil {
			err = c.call(ctx, http.MethodPut, fmt.Sprint("/connectors/", name, "/config"), config.([]byte))
		}
	}
	return err
}

func (c *Connect) call(ctx context.Context, method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s answers %s to %s %s: %s", c.name, response.Status, method, path, answer)
	}
	return err
}
