package pg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/relay"
)

// A survey is what the WAL can and cannot tell of the followed tables, as they are now.
type survey struct {
	// routes holds each table or partition that the publication should have, by its OID.
	routes map[uint32]route
	// generated says that some of them have generated columns, which Postgres 18 can publish.
	generated bool
	// history changes with any DDL that could change a value without writing its row to the WAL.
	history string
	// files changes with TRUNCATE too.
	files []uint32
	flaws []error
}

// A route leads from the rows of one table or partition to keys.
type route struct {
	sqlName string
	keys    []relay.Table
}

// A surveyedRelation is a followed table, or one of its partitions or children.
type surveyedRelation struct {
	Table                string // the followed one, quoted
	OID, File            uint32
	SQLName, Kind        string
	Logged, Generated    bool
	Columns, Unpublished []string
	// Identity is the columns whose old values the WAL has. It is empty if Postgres would refuse to publish an UPDATE.
	Identity []string
	Edition  string
}

// surveySQL takes no lock on the tables, so it answers during a rewrite. A catalog
// row's xmin changes with each ALTER, even with one that leaves the definition as it was.
const surveySQL = `
	WITH RECURSIVE tree AS (
		SELECT name, to_regclass(name)::oid AS oid FROM unnest($1::text[]) AS name
		UNION SELECT name, inhrelid FROM tree JOIN pg_inherits ON inhparent = oid)
	SELECT name, oid, relfilenode, oid::regclass::text, relkind::text, relpersistence = 'p',
	       v18 AND a.generated, a.names, a.unpublished,
	       CASE WHEN v18 AND identity && a.unpublished THEN '{}' ELSE identity END,
	       md5(a.edition)
	FROM tree JOIN pg_class c USING (oid),
	LATERAL (SELECT current_setting('server_version_num')::int >= 180000 AS v18) AS server,
	LATERAL (
		SELECT array_agg(attname::text ORDER BY attnum) FILTER (WHERE NOT attisdropped) AS names,
		       array_agg(attname::text) FILTER (WHERE attgenerated = 'v' OR attgenerated = 's' AND NOT v18) AS unpublished,
		       bool_or(attgenerated = 's') IS TRUE AS generated,
		       array_agg(attname::text ORDER BY attnum) FILTER (WHERE NOT attisdropped AND (relreplident = 'f' OR EXISTS (
		           SELECT FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indimmediate
		           AND attnum = ANY ((indkey::int2[])[0:indnkeyatts - 1])
		           AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END))) AS identity,
		       string_agg(concat(xmin, ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = atttypid ORDER BY oid)), ',' ORDER BY attnum) AS edition
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS a
	ORDER BY name, c.oid <> to_regclass(name), c.oid`

func surveyTables(ctx context.Context, pool *pgxpool.Pool, tables []relay.Table) (survey, error) {
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = quoteTable(table.Name)
	}
	relations, err := slotRows[surveyedRelation](ctx, pool, surveySQL, names)
	if err != nil {
		return survey{}, err
	}

	s := survey{routes: map[uint32]route{}}
	var history []string
	for i, table := range tables {
		if !slices.ContainsFunc(relations, func(r surveyedRelation) bool { return r.Table == names[i] }) {
			s.flaw("there is no table "+names[i], "create it, or name it as Postgres stores it: table or schema.table, without quotes")
		}
		for _, r := range relations {
			if r.Table == names[i] {
				s.add(table, r)
				s.files = append(s.files, r.File)
				history = append(history, fmt.Sprint(r.OID, r.Logged, r.Identity, r.Edition))
			}
		}
	}
	s.history = shortHash(strings.Join(history, "\n"))
	return s, nil
}

func (s *survey) flaw(problem, cure string) {
	s.flaws = append(s.flaws, &relay.SetupError{Problem: problem, Cure: cure})
}

// err lists the first few flaws. A table of a thousand partitions may have the same one in each.
func (s *survey) err() error { return errors.Join(s.flaws[:min(len(s.flaws), 5)]...) }

func (s *survey) add(table relay.Table, r surveyedRelation) {
	if r.Kind != "r" && r.Kind != "p" {
		s.flaw(r.SQLName+" is not a table, so its rows are not in the WAL", "follow the tables that it reads")
		return
	}
	needed := slices.Clone(table.Columns)
	if table.Version != "" {
		needed = append(needed, table.Version)
	}
	for _, column := range needed {
		if !slices.Contains(r.Columns, column) {
			s.flaw(fmt.Sprintf("%s has no column %q", r.SQLName, column), "name one of "+strings.Join(r.Columns, ", "))
			return
		}
	}
	if r.Kind == "r" { // The rows of a partitioned table are in its partitions.
		s.addRoute(table, r)
	}
}

// addRoute names each partition on its own. Were their parent published, the UPDATEs of a
// new partition that has no replica identity would fail until the relay had noticed it.
func (s *survey) addRoute(table relay.Table, r surveyedRelation) {
	logOldRows := "ALTER TABLE " + r.SQLName + " REPLICA IDENTITY FULL"
	if !r.Logged {
		s.flaw(r.SQLName+" is not logged", "ALTER TABLE "+r.SQLName+" SET LOGGED")
		return
	}
	if len(r.Identity) == 0 {
		s.flaw(r.SQLName+" has no replica identity that can be published, and publishing it would make its UPDATEs fail",
			"give it a primary key, or run "+logOldRows)
		return
	}

	for _, column := range table.Columns {
		if slices.Contains(r.Unpublished, column) {
			s.flaw(fmt.Sprintf("the WAL lacks the generated column %q of %s", column, r.SQLName), "use a pg.Trigger instead of following the table")
		} else if !slices.Contains(r.Identity, column) {
			s.flaw(fmt.Sprintf("the replica identity of %s lacks %q, so the WAL does not say which key a row had before an UPDATE or a DELETE", r.SQLName, column), logOldRows)
		}
	}
	s.routes[r.OID] = route{r.SQLName, append(s.routes[r.OID].keys, table)}
	s.generated = s.generated || r.Generated
}
