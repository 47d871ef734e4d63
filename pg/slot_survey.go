package pg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/shelflife/relay"
)

// A survey is what the log can and cannot tell of the followed tables, as they are now.
type survey struct {
	// routes holds each table or partition that the publication should have, by its OID.
	routes map[uint32]route
	// generated says that some of them have generated columns, which Postgres 18 can publish.
	generated bool
	// history changes with any DDL that could change a value without logging a row.
	history string
	// files changes with TRUNCATE too.
	files []uint32
	flaws []error
}

// A route leads from the rows of one table or partition to keys.
type route struct {
	sqlName string
	keys    []relay.Table
	// flawed says that the operator is being told that the log lacks a column of one of the keys.
	flawed bool
}

// A surveyedRelation is a followed table, or one of its partitions or children.
type surveyedRelation struct {
	Table                string // the followed one, quoted
	OID, File            uint32
	SQLName, Kind        string
	Logged, Generated    bool
	Columns, Unpublished []string
	// Identity is the columns whose old values the log has. It is empty if Postgres would refuse to publish an UPDATE.
	Identity []string
	// Triggers is those that we ask about, and Always those of them that fire in every session.
	Triggers, Always []string
	Edition          string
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
	       t.names, t.always, md5(concat(a.edition, t.edition))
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
		FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0) AS a,
	LATERAL (
		SELECT array_agg(tgname::text) AS names, array_agg(tgname::text) FILTER (WHERE tgenabled = 'A') AS always,
		       string_agg(xmin::text, ',' ORDER BY tgname) AS edition
		FROM pg_trigger WHERE tgrelid = c.oid AND tgname = ANY ($2::text[])) AS t
	ORDER BY name, c.oid <> to_regclass(name), c.oid`

func (f *slotFeed) survey(ctx context.Context) (survey, error) {
	var names, triggers []string
	for _, table := range f.tables {
		names = append(names, quoteTable(table.name))
	}
	relations, err := slotRows[surveyedRelation](ctx, f.host, surveySQL, names, triggers)
	if err != nil {
		return survey{}, err
	}

	s, history := survey{routes: map[uint32]route{}}, []string{f.planHash}
	for i, table := range f.tables {
		if !slices.ContainsFunc(relations, func(r surveyedRelation) bool { return r.Table == names[i] }) {
			s.flaw("there is no table "+names[i], "create it, or name it as Postgres stores it: table or schema.table, without quotes")
		}
		for _, r := range relations {
			if r.Table != names[i] {
				continue
			}
			s.add(table, r)
			s.files = append(s.files, r.File)
			if len(table.keys) > 0 {
				r.File = 0 // It changes with TRUNCATE, which for this table is in the log.
			}
			history = append(history, fmt.Sprint(r.OID, r.File, r.Logged, r.Identity, r.Edition))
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

func (s *survey) add(table followedTable, r surveyedRelation) {
	switch {
	case r.Kind != "r" && r.Kind != "p":
		s.flaw(r.SQLName+" is not a table, so its rows are not in the log", "follow the tables that it reads")
		return
	case r.Kind == "p":
		// Its rows are in its partitions.
	default:
		s.addRoute(table, r)
	}
	for _, keys := range table.keys {
		s.checkColumns(r, keys.Columns)
		if keys.Version != "" {
			s.checkColumns(r, []string{keys.Version})
		}
	}
}

// addRoute names each partition on its own. Were their parent published, the UPDATEs of a
// new partition that has no replica identity would fail until the relay had noticed it.
func (s *survey) addRoute(table followedTable, r surveyedRelation) {
	if len(table.keys) == 0 {
		return
	}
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

	to := s.routes[r.OID]
	to.sqlName, to.keys = r.SQLName, append(to.keys, table.keys...)
	for _, keys := range table.keys {
		for _, column := range keys.Columns {
			switch {
			case !slices.Contains(r.Columns, column): // checkColumns says so.
			case slices.Contains(r.Unpublished, column):
				s.flaw(fmt.Sprintf("the log lacks the generated column %q of %s", column, r.SQLName), "follow it by a pg.Trigger")
			case !slices.Contains(r.Identity, column):
				s.flaw(fmt.Sprintf("the replica identity of %s lacks %q, so the log does not say which key a row had before an UPDATE or a DELETE", r.SQLName, column), logOldRows)
			default:
				continue
			}
			to.flawed = true
		}
	}
	s.routes[r.OID], s.generated = to, s.generated || r.Generated
}

func (s *survey) checkColumns(r surveyedRelation, columns []string) {
	for _, column := range columns {
		if !slices.Contains(r.Columns, column) {
			s.flaw(fmt.Sprintf("%s has no column %q", r.SQLName, column), "name one of "+strings.Join(r.Columns, ", "))
		}
	}
}
