package kafka

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"example.com/shelflife/relay"
)

// A user is keyed by its primary key, and an order by another column.
var followed = []relay.Table{
	{Name: "users", Keyspace: "user", Columns: []string{"id"}, Version: "version"},
	{Name: "orders", Keyspace: "orders", Columns: []string{"user_id"}},
}

const users, orders, routed = "shop.public.users", "shop.public.orders", "everything"

// says spells an event as the tests' tables do: "user:1@2 user:3! truncate".
func says(e event) string {
	var words []string
	for _, change := range e.Changes {
		word := change.Keyspace + ":" + strings.Join(change.Key, ":")
		if change.Deleted {
			word += "!"
		} else if change.Version != 0 {
			word += fmt.Sprint("@", change.Version)
		}
		words = append(words, word)
	}
	return strings.TrimSpace(strings.Join(append(words, string(e.Lost)), " "))
}

func whole(op, table, before, after string) string {
	return fmt.Sprintf(`{"before":%s,"after":%s,"source":{"connector":"postgresql","ts_ms":1700,"snapshot":"false","db":"shop","schema":"public","table":%q,"txId":731},"op":%q}`,
		before, after, table, op)
}

func wrapped(payload string) string {
	return `{"schema":{"type":"struct","fields":[]},"payload":` + payload + `}`
}

func message(prefix, content string) string {
	return fmt.Sprintf(`{"op":"m","source":{"connector":"postgresql","schema":"","table":"","txId":null},"message":{"prefix":%q,"content":%q}}`,
		prefix, base64.StdEncoding.EncodeToString([]byte(content)))
}

func record(topic, key, value string) *kgo.Record {
	r := &kgo.Record{Topic: topic, Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

var debeziumCases = []struct{ name, topic, key, value, want string }{
	{"insert", users, `{"id":1}`, whole("c", "users", "null", `{"id":1,"version":1}`), "user:1@1"},
	{"update", users, `{"id":1}`, whole("u", "users", "null", `{"id":1,"version":2,"bio":"`+unavailable+`"}`), "user:1@2"},
	{"delete", users, `{"id":1}`, whole("d", "users", `{"id":1,"version":0}`, "null"), "user:1!"},
	{"truncate", users, ``, whole("t", "users", "null", "null"), "truncate"},
	{"an id past 2^53", users, `{"id":9007199254740993}`, whole("c", "users", "null", `{"id":9007199254740993}`), "user:9007199254740993"},
	{"a key that is left out as large", users, `{"id":"a"}`, whole("u", "users", "null", `{"id":"`+unavailable+`"}`), "user:a"},
	{"a move", orders, `{"id":7}`, whole("u", "orders", `{"user_id":1}`, `{"user_id":2}`), "orders:1 orders:2"},
	{"a move from NULL", orders, `{"id":7}`, whole("u", "orders", `{"user_id":null}`, `{"user_id":2}`), "orders:2"},
	{"a move without the old row", orders, `{"id":7}`, whole("u", "orders", "null", `{"user_id":2}`), "orders:2 unreadable"},
	{"a column that the connector drops", orders, `{"id":7}`, whole("c", "orders", "null", `{"id":7}`), "unreadable"},
	{"inside a snapshot", users, `{"id":1}`, strings.Replace(whole("r", "users", "null", `{"id":1}`), "false", "true", 1), "user:1"},
	{"a snapshot's first row", users, `{"id":1}`, strings.Replace(whole("r", "users", "null", `{"id":1}`), "false", "first", 1), "user:1 snapshot"},
	{"a partition, routed to its parent's topic", users, `{"id":1}`, whole("c", "users_2026", "null", `{"id":1}`), "user:1"},
	{"one topic for all", routed, `{"id":1}`, whole("c", "users", "null", `{"id":1}`), "user:1"},
	{"another table", routed, `{"id":1}`, whole("c", "carts", "null", `{"id":1}`), ""},
	{"MySQL", routed, `{"id":1}`, `{"op":"c","after":{"id":1},"source":{"connector":"mysql","db":"shop","table":"users"}}`, "user:1"},
	{"MySQL's DDL", "shop", ``, "{\"source\":{},\"ddl\":\"ALTER TABLE `Users` DROP bio\"}", "schema_change"},
	{"DDL on another table", "shop", ``, `{"source":{},"ddl":"DROP TABLE users_old"}`, ""},
	{"the log's own row", routed, ``, whole("c", "shelflife_log", "null", `{"id":1}`), ""},
	{"another's message", "shop.message", ``, message("outbox", `?`), ""},
	{"a heartbeat", "__debezium-heartbeat.shop", ``, `{"ts_ms":1700}`, ""},
	{"flattened", users, `{"id":1}`, `{"id":1,"version":3,"op":"a column","source":"another"}`, "user:1@3"},
	{"flattened, a rewritten delete", users, `{"id":1}`, `{"id":1,"version":0,"__deleted":"true"}`, "user:1!"},
	{"flattened, a tombstone", users, `{"id":1}`, ``, "user:1!"},
	{"flattened, with its table", routed, `{"id":7}`, `{"user_id":2,"__table":"orders","__op":"c"}`, "orders:2"},
	{"flattened, a move", orders, `{"id":7}`, `{"id":7,"user_id":2}`, "orders:2 unreadable"},
	{"flattened, of no known table", routed, `{"id":1}`, `{"id":1}`, "unreadable"},
	{"an unknown op", users, `{"id":1}`, whole("x", "users", "null", `{"id":1}`), "unreadable"},
	{"cut short", users, `{"id":1}`, `{"before":null,"aft`, "unreadable"},
	{"no object", users, `{"id":1}`, `[1]`, "unreadable"},
}

func TestDebeziumInEachShape(t *testing.T) {
	for _, c := range debeziumCases {
		shapes := []*kgo.Record{record(c.topic, c.key, c.value)}
		if c.key != "" && c.value != "" {
			shapes = append(shapes, record(c.topic, wrapped(c.key), wrapped(c.value)))
		}
		for _, r := range shapes {
			if e := (Debezium{Prefix: "shop"}).reader(followed)(r); says(e) != c.want {
				t.Errorf("%s: %s gave %q (%v), want %q", c.name, r.Value, says(e), e.Err, c.want)
			}
		}
	}
}

func TestTombstoneAfterAWholeDeleteIsNoNews(t *testing.T) {
	read := Debezium{Prefix: "shop"}.reader(followed)
	if e := read(record(orders, `{"id":7}`, whole("d", "orders", `{"user_id":1}`, "null"))); says(e) != "orders:1" || e.xid != 731 || e.at != 1700 {
		t.Errorf("the delete gave %+v", e)
	}
	if got := says(read(record(orders, `{"id":7}`, ""))); got != "" {
		t.Errorf("its tombstone gave %q", got)
	}
}

func flat(kind, table, data, old string) string {
	return fmt.Sprintf(`{"data":%s,"database":"shop","es":1700,"id":3,"isDdl":false,"old":%s,"pkNames":["id"],"sql":"","table":%q,"type":%q}`, data, old, table, kind)
}

func ddl(kind, table, statement string) string {
	return fmt.Sprintf(`{"data":null,"database":"shop","isDdl":true,"old":null,"sql":%q,"table":%q,"type":%q}`, statement, table, kind)
}

var canalCases = map[string]string{
	flat("INSERT", "users", `[{"id":"1","version":"1"},{"id":"2","version":"1"}]`, "null"):     "user:1@1 user:2@1",
	flat("UPDATE", "users", `[{"id":"1","version":"2"}]`, `[{"version":"1"}]`):                 "user:1@2",
	flat("UPDATE", "users", `[{"id":"5"}]`, `[{"id":"1"}]`):                                    "user:1! user:5",
	flat("UPDATE", "orders", `[{"user_id":"2"},{"user_id":null}]`, `[{},{"user_id":"1"}]`):     "orders:2 orders:1",
	flat("DELETE", "users", `[{"id":"1"}]`, "null"):                                            "user:1!",
	flat("INSERT", "carts", `[{"id":"1"}]`, "null"):                                            "",
	strings.Replace(flat("INSERT", "users", `[{"id":"1"}]`, "null"), `"shop"`, `"staging"`, 1): "",
	flat("QUERY", "users", "null", "null"):                                                     "",
	flat("UPDATE", "users", "null", "null"):                                                    "unreadable",
	flat("UPDATE", "users", `[{"id":"1"}]`, "null"):                                            "unreadable",
	flat("UPDATE", "orders", `[{"total":"1"}]`, `[{}]`):                                        "unreadable",
	ddl("TRUNCATE", "users", "TRUNCATE users"):                                                 "truncate",
	ddl("ALTER", "users", "ALTER TABLE users DROP bio"):                                        "schema_change",
	ddl("RENAME", "old", "RENAME TABLE `shop`.`users` TO old"):                                 "schema_change",
	ddl("CINDEX", "users", "CREATE INDEX i ON users (bio)"):                                    "",
	ddl("ERASE", "carts", "DROP TABLE carts"):                                                  "",
	whole("c", "users", "null", `{"id":1}`):                                                    "unreadable",
	"":                                                                                         "unreadable",
}

func TestCanal(t *testing.T) {
	for value, want := range canalCases {
		if e := (Canal{Database: "shop"}).reader(followed)(record("canal", "", value)); says(e) != want {
			t.Errorf("%s gave %q (%v), want %q", value, says(e), e.Err, want)
		}
	}
}

func TestBinaryEventsNameTheSettingThatCuresThem(t *testing.T) {
	for cure, e := range map[string]event{
		"JsonConverter": Debezium{Prefix: "shop"}.reader(followed)(record(users, "", "\x00\x00\x00\x00\x07\x02secret")),
		"flatMessage":   Canal{}.reader(followed)(record("canal", "", "\x10\x01\x18\x07*secret")),
	} {
		flaw, ok := errors.AsType[*relay.SetupError](e.Err)
		if !ok || e.Lost != relay.Unreadable || !strings.Contains(flaw.Cure, cure) || strings.Contains(flaw.Error(), "secret") {
			t.Errorf("want a purge, and %s: %+v", cure, e)
		}
	}
}

func TestAnyTextComesBackAsItsKey(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		was, is := rapid.String().Draw(t, "was"), rapid.String().Draw(t, "is")
		object := func(text string) string {
			data, _ := json.Marshal(map[string]string{"user_id": text})
			return string(data)
		}
		update := whole("u", "orders", object(was), object(is))
		for _, e := range []event{
			Debezium{Prefix: "shop"}.reader(followed)(record(orders, `{"id":7}`, update)),
			Debezium{Prefix: "shop"}.reader(followed)(record(orders, wrapped(`{"id":7}`), wrapped(update))),
			Canal{}.reader(followed)(record("canal", "", flat("UPDATE", "orders", "["+object(is)+"]", "["+object(was)+"]"))),
		} {
			var keys []string
			for _, change := range e.Changes {
				keys = append(keys, change.Key...)
			}
			if e.Lost != "" || !slices.Equal(keys, slices.Compact([]string{was, is})) {
				t.Fatalf("a move from %q to %q gave %+v", was, is, e)
			}
		}
	})
}

func TestABatchIsTheSameInAnyOrderAndWithDuplicates(t *testing.T) {
	change := rapid.Custom(func(t *rapid.T) relay.Change {
		return relay.Change{
			Key:     rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "aa", `"`}), 2, 2).Draw(t, "key"),
			Version: rapid.Int64Range(0, 3).Draw(t, "version"), Deleted: rapid.Bool().Draw(t, "deleted"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		changes := rapid.SliceOf(change).Draw(t, "changes")
		shuffled := event{Batch: relay.Batch{Changes: rapid.Permutation(slices.Concat(changes, changes)).Draw(t, "order")}}
		batch := shuffled.distinct()
		for _, c := range changes {
			same := slices.DeleteFunc(slices.Clone(batch.Changes), func(d relay.Change) bool { return !slices.Equal(d.Key, c.Key) })
			if len(same) != 1 || same[0].Version < c.Version || c.Deleted && !same[0].Deleted {
				t.Fatalf("%+v became %+v", c, same)
			}
		}
	})
}

func TestAHeartbeatThatNeverCameIsAPurge(t *testing.T) {
	ps := heartbeats{relay: "ours"}
	for _, step := range []struct {
		heartbeat heartbeat
		at        int64
		lost      relay.Cause
	}{
		{heartbeat{Relay: "ours", At: 20, After: 10}, 20, ""},
		{heartbeat{Relay: "ours", At: 30, After: 20}, 30, ""},
		{heartbeat{Relay: "ours", At: 20, After: 10}, 20, ""}, // a duplicate
		{heartbeat{Relay: "theirs", At: 99, After: 98}, 0, ""},
		{heartbeat{Relay: "ours", At: 40}, 40, ""}, // a new holder's first
		{heartbeat{Relay: "ours", At: 60, After: 50}, 60, relay.MissedEvents},
	} {
		content, _ := json.Marshal(step.heartbeat)
		e := Debezium{Prefix: "shop"}.reader(followed)(record("shop.message", "", message("shelflife", string(content))))
		if at := ps.hear(&e); at != step.at || e.Lost != step.lost {
			t.Errorf("%s gave the time %d and %q", content, at, e.Lost)
		}
	}
}

// checkEvent holds for any bytes: what is not JSON is never skipped, a purge for it has a cause, and a key has its parts.
func checkEvent(t *testing.T, value []byte, e event) {
	if value != nil && !json.Valid(value) && e.Lost != relay.Unreadable || e.Lost == relay.Unreadable && e.Err == nil {
		t.Fatalf("%q gave %+v", value, e)
	}
	for _, change := range e.distinct().Changes {
		if len(change.Key) != 1 || change.Version < 0 || change.Row != nil && !json.Valid(change.Row) {
			t.Fatalf("%q gave %+v", value, change)
		}
	}
}

var withRows = append([]relay.Table{{Name: "public.users", Columns: []string{"id"}, WholeRow: true}}, followed...)

func FuzzDebezium(f *testing.F) {
	for _, c := range debeziumCases {
		f.Add(c.topic, []byte(c.key), []byte(c.value))
		f.Add(c.topic, []byte(wrapped(c.key)), []byte(wrapped(c.value)))
	}
	read := Debezium{Prefix: "shop"}.reader(withRows)
	f.Fuzz(func(t *testing.T, topic string, key, value []byte) {
		checkEvent(t, value, read(&kgo.Record{Topic: topic, Key: key, Value: value}))
	})
}

func FuzzCanal(f *testing.F) {
	for value := range canalCases {
		f.Add([]byte(value))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		checkEvent(t, value, Canal{}.reader(withRows)(&kgo.Record{Value: value}))
	})
}
