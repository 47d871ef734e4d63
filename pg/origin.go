package pg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"example.com/shelflife/relay"
)

// Origin is the primary that Debezium reads, for kafka.Source. It opens no slot and needs no REPLICATION
// right. It reads the system catalogs, and writes only logical messages. Its fields are those of SlotSource.
type Origin struct {
	URL string
}

// Witness implements kafka.Origin.
func (o Origin) Witness(plan relay.Plan) (relay.Witness, error) {
	f, err := SlotSource{URL: o.URL}.open(plan)
	if err != nil {
		return nil, err
	}
	return witness{f}, nil
}

type witness struct{ *slotFeed }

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

// Testify takes a table's file for part of its history, as Debezium skips TRUNCATE by default, and always once it flattens.
func (w witness) Testify(ctx context.Context) (map[relay.Cause]string, error) {
	tables, err := w.survey(ctx)
	if err != nil {
		return nil, explainRefusal(err)
	}
	relations := slices.Sorted(maps.Keys(tables.routes))
	published, err := slotRows[publishedRelation](ctx, w.pool, publishedSQL, relations)
	if err != nil {
		return nil, explainRefusal(err)
	}
	for _, oid := range relations {
		if !slices.ContainsFunc(published, func(r publishedRelation) bool { return r.OID == oid }) {
			tables.flaw("no publication passes on every change to "+tables.routes[oid].sqlName,
				"add it to the connector's table.include.list and to its publication, with no row filter and with insert, update and delete")
		}
	}
	log, err := w.logPosition(ctx)
	return map[relay.Cause]string{
		relay.SchemaChange: shortHash(fmt.Sprint(tables.history, tables.files, published)),
		relay.NewTimeline:  log.History,
	}, cmp.Or(tables.err(), explainRefusal(err))
}

func (w witness) AwaitVisible(ctx context.Context, xids []uint32) error {
	return w.awaitVisible(ctx, xids)
}

// Emit is transactional, since nothing else would flush the message to where Debezium reads.
func (w witness) Emit(ctx context.Context, message []byte) error {
	return explainRefusal(slotExec(ctx, w.pool, `SELECT pg_logical_emit_message(true, $1::text, $2::text)`, relay.MessagePrefix, string(message)))
}
