package pg

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/relay"
)

// Origin is the primary that Debezium reads, for kafka.Source. It opens no slot and needs no
// REPLICATION right. It reads the system catalogs, and writes only a heartbeat to the WAL.
type Origin struct {
	URL string
}

// Connect implements relay.Origin.
func (o Origin) Connect(plan relay.Plan) (relay.OriginConn, error) {
	pool, err := openRelayPool(o.URL, pgconn.ValidateConnectTargetSessionAttrsReadWrite)
	if err != nil {
		return nil, err
	}
	return originConn{pool, plan.Tables}, nil
}

type originConn struct {
	pool   *pgxpool.Pool
	tables []relay.Table
}

// publishedSQL does not know which publication the connector reads, so any but a relay's own will do.
const publishedSQL = `
	SELECT relation, string_agg(concat(p.oid, ' ', p.xmin, ' ', r.xmin), ',' ORDER BY p.oid)
	FROM unnest($1::oid[]) AS relation
	JOIN pg_publication p ON pubinsert AND pubupdate AND pubdelete AND pubname !~ '^shelflife_[0-9a-f]{16}$'
	JOIN LATERAL pg_get_publication_tables(pubname::text) AS t
	  ON t.relid = relation OR t.relid IN (SELECT pg_partition_ancestors(relation))
	LEFT JOIN pg_publication_rel r ON prpubid = p.oid AND prrelid = t.relid
	WHERE prqual IS NULL
	GROUP BY relation ORDER BY relation`

type publishedRelation struct {
	OID     uint32
	Edition string
}

// Check takes a table's file for part of its history, as Debezium skips TRUNCATE by default, and always once it flattens.
func (o originConn) Check(ctx context.Context) (relay.History, error) {
	tables, err := surveyTables(ctx, o.pool, o.tables)
	if err != nil {
		return relay.History{}, explainRefusal(err)
	}
	relations := slices.Sorted(maps.Keys(tables.routes))
	published, err := slotRows[publishedRelation](ctx, o.pool, publishedSQL, relations)
	if err != nil {
		return relay.History{}, explainRefusal(err)
	}
	for _, oid := range relations {
		if !slices.ContainsFunc(published, func(r publishedRelation) bool { return r.OID == oid }) {
			tables.flaw("no publication passes on every change to "+tables.routes[oid].sqlName,
				"add it to the connector's table.include.list and to its publication, with no row filter and with insert, update and delete")
		}
	}
	started, err := slotRows[struct{ At string }](ctx, o.pool, `SELECT extract(epoch FROM pg_postmaster_start_time())::text`)
	if err != nil {
		return relay.History{}, explainRefusal(err)
	}
	return relay.History{Schema: shortHash(fmt.Sprint(tables.history, tables.files, published)), Server: started[0].At}, tables.err()
}

func (o originConn) AwaitVisible(ctx context.Context, xids []uint32) error {
	return awaitVisible(ctx, o.pool, xids)
}

// Emit is transactional, since nothing else would flush the message to where Debezium reads.
func (o originConn) Emit(ctx context.Context, message []byte) error {
	return explainRefusal(slotExec(ctx, o.pool, `SELECT pg_logical_emit_message(true, $1::text, $2::text)`, relay.HeartbeatPrefix, string(message)))
}

func (o originConn) Close() { o.pool.Close() }
