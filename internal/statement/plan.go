package statement

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// paramOffset is added to the number of each parameter. Before Postgres 17, a plan
// also calls the results of its subqueries $0, $1 and so on, which must not pass for arguments.
const paramOffset = 256

// beginSQL asks for a plan that holds for all arguments, and that has each table's conditions in one place.
// With pruning, it would lack the scans of partitions that the sample arguments rule out.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;
SET LOCAL jit = off;
SET LOCAL max_parallel_workers_per_gather = 0;
SET LOCAL plan_cache_mode = force_generic_plan;
SET LOCAL enable_partition_pruning = off;
SET LOCAL constraint_exclusion = off;
SET LOCAL enable_indexscan = off;
SET LOCAL enable_bitmapscan = off;
SAVEPOINT analysis`

// A plan is what Postgres makes of a statement.
type plan struct {
	params []uint32 // the type of each
	types  []uint32 // of the parameters and the result
	locked []uint32 // every relation that planning opened
	scans  []node
	custom bool
}

type node struct {
	Type        string `json:"Node Type"`
	Schema      string
	Relation    string `json:"Relation Name"`
	Alias       string
	Filter      string
	IndexCond   string `json:"Index Cond"`
	SubplanName string `json:"Subplan Name"`
	Removed     int    `json:"Subplans Removed"`
	Plans       []node
}

func (s *session) plan(ctx context.Context, sql string) (*plan, error) {
	pg := s.conn.PgConn()
	if pg.ParameterStatus("standard_conforming_strings") != "on" {
		return nil, refusalError("standard_conforming_strings is off: turn it on")
	}
	tokens := lex(sql)
	if err := checkIsQuery(sql, tokens); err != nil {
		return nil, err
	}
	s.begun = true
	if err := pg.Exec(ctx, beginSQL).Close(); err != nil {
		return nil, err
	}
	described, err := pg.Prepare(ctx, "", sql, nil) // It refuses a script.
	if err != nil {
		return nil, err
	}
	p := &plan{params: described.ParamOIDs, types: slices.Clone(described.ParamOIDs)}
	for _, field := range described.Fields {
		p.types = append(p.types, field.DataTypeOID)
	}

	name := "shelflife_" + strings.ToLower(rand.Text())
	prepare := fmt.Sprintf("PREPARE %s (bool%s) AS %s", name, strings.Repeat(", bool", paramOffset-1), shiftParams(sql, tokens))
	if err := pg.ExecParams(ctx, prepare, nil, nil, nil, nil).Read().Err; err != nil {
		return nil, err
	}
	s.prepared = name
	results, err := pg.Exec(ctx, fmt.Sprintf(`EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) EXECUTE %s (NULL%s);
		SELECT relation, mode FROM pg_catalog.pg_lock_status() WHERE pid = pg_catalog.pg_backend_pid() AND locktype = 'relation';
		SET LOCAL enable_indexscan = on`, name, strings.Repeat(", NULL", paramOffset-1+len(p.params)))).ReadAll()
	if err != nil {
		return nil, err
	}
	for _, lock := range results[1].Rows {
		if string(lock[1]) != "AccessShareLock" {
			return nil, refusalError("it writes or locks rows")
		}
		oid, _ := strconv.ParseUint(string(lock[0]), 10, 32) // Postgres printed it.
		p.locked = append(p.locked, uint32(oid))
	}
	var plans []struct{ Plan node }
	if err := json.Unmarshal(results[0].Rows[0][0], &plans); err != nil || len(plans) != 1 {
		return nil, refusalError("its plan is not understood")
	}
	return p, p.walk(plans[0].Plan)
}

func checkIsQuery(sql string, tokens []token) error {
	first := slices.IndexFunc(tokens, func(t token) bool { return !t.is(mark, "(") })
	if first < 0 || tokens[first].kind != word || !slices.Contains([]string{"select", "with", "values", "table"}, tokens[first].text) {
		return refusalError("it is not a SELECT")
	}
	for i, t := range tokens[1:] {
		switch before := tokens[i]; {
		case t.is(word, "into") && !before.is(word, "as") && !before.is(mark, "."):
			return refusalError("it writes")
		case (t.kind == quoted || t.kind == literal) && strings.EqualFold(sql[max(0, t.start-2):t.start], "U&"):
			return refusalError("it has Unicode escapes")
		}
	}
	return nil
}

func shiftParams(sql string, tokens []token) string {
	var b strings.Builder
	copied := 0
	for _, t := range tokens {
		if t.kind == param {
			n, _ := strconv.Atoi(t.text) // Postgres has accepted it.
			fmt.Fprintf(&b, "%s$%d", sql[copied:t.start], n+paramOffset)
			copied = t.end
		}
	}
	return b.String() + sql[copied:]
}

func (p *plan) walk(n node) error {
	for _, t := range lex(n.SubplanName) {
		if result, _ := strconv.Atoi(t.text); t.kind == param && result > paramOffset/2 {
			return refusalError("it has too many subqueries")
		}
	}
	if n.Removed > 0 {
		return refusalError("its plan leaves out partitions")
	}
	p.custom = p.custom || n.Type == "Custom Scan"
	if n.Relation != "" {
		p.scans = append(p.scans, n)
	}
	for _, child := range n.Plans {
		if err := p.walk(child); err != nil {
			return err
		}
	}
	return nil
}

// scansByRoot groups the scans by the watched table under which their rows are logged.
func (p *plan) scansByRoot(relations []relation) (map[uint32][]node, error) {
	scans := map[uint32][]node{}
	for _, scan := range p.scans {
		i := slices.IndexFunc(relations, func(r relation) bool { return r.Name == scan.Relation && r.Schema == scan.Schema })
		if i < 0 {
			return nil, refusalError(fmt.Sprintf("it reads %s.%s, which is temporary or unknown", scan.Schema, scan.Relation))
		}
		scans[relations[i].root] = append(scans[relations[i].root], scan)
	}
	return scans, nil
}
