package shelflife

import (
	"slices"
	"strings"

	"example.com/shelflife/changes"
	"example.com/shelflife/internal/cache"
)

// mostRows is how many values of a column an entry may depend on for one statement. Past that it depends on the whole table.
const mostRows = 1000

// reads is what a load has read, with the rows that Spec.KeyColumn gives to single keys set apart.
type reads struct {
	cache.Findings
	// own holds such rows, by the index of their key.
	own map[int][]cache.Table
}

func (c *Cache[K, V]) sortOut(found cache.Findings, keys []K) reads {
	r := reads{Findings: found}
	if c.spec.KeyColumn == "" || len(keys) == 1 {
		return r
	}
	owners := make(map[string][]int, len(keys))
	for i, key := range keys {
		text := c.texts(key)[0][0]
		owners[text] = append(owners[text], i)
	}
	r.own = map[int][]cache.Table{}
	for _, statement := range found.Statements[cache.AllKeys] {
		for t, table := range statement.Tables {
			statement.Tables[t].Rows = slices.DeleteFunc(slices.Clone(table.Rows), func(rows cache.Rows) bool {
				if !c.isKeyColumn(table, rows) {
					return false
				}
				for _, i := range owners[rows.Text] {
					r.own[i] = append(r.own[i], cache.Table{Whole: table.Whole, Feeds: table.Feeds, Rows: []cache.Rows{rows}})
				}
				return owners[rows.Text] != nil
			})
		}
	}
	return r
}

func (c *Cache[K, V]) isKeyColumn(table cache.Table, rows cache.Rows) bool {
	return strings.HasSuffix("."+table.Name+"."+rows.Column, "."+c.spec.KeyColumn)
}

// setDependencies gives an entry all that its value rests on: its own key, its tags, what its
// statements read, and what the values that it took from other caches rest on.
func (c *Cache[K, V]) setDependencies(e *entry[K, V], own Key, r reads, index int) error {
	var tags []Key
	if c.spec.KeyTags != nil {
		tags = c.spec.KeyTags(e.key)
	}
	if c.spec.ValueTags != nil && e.Found {
		tags = slices.Concat(tags, c.spec.ValueTags(e.value))
	}
	if err := c.hub.owns(tags); err != nil {
		return err
	}
	declared := dependenciesOf(tags)
	all := append(own.Dependencies(), declared...)

	statements := slices.Concat(r.Statements[cache.AllKeys], r.Statements[index])
	for _, statement := range statements {
		if why := c.whyUncached(statement); why != "" {
			e.Uncached = true
			c.ledger.complain(c.hub.log, c.name, "its values are not cached: "+why)
		}
		all = append(all, statement.Objects...)
		for _, table := range statement.Tables {
			all = appendTable(all, table, declared)
		}
	}
	for _, table := range r.own[index] {
		all = appendTable(all, table, declared)
	}
	c.ledger.note(statements, tags)

	entries := slices.Concat(r.Entries[cache.AllKeys], r.Entries[index])
	for _, used := range entries {
		all = append(all, used.Dependencies...)
		e.Uncached = e.Uncached || used.Uncached
		e.Expires = min(e.Expires, used.Expires)
	}

	// A value that does not exist has no ValueTags, so no write could name it.
	unreachable := !e.Found && c.spec.ValueTags != nil && tags == nil && statements == nil
	bypassed := r.Querier && !r.Incomplete && len(tags)+len(statements)+len(entries) == 0
	if bypassed && e.Found {
		c.ledger.complain(c.hub.log, c.name, "its values are not cached: the loader ran no statement on the Querier that it was given")
	}
	e.Uncached = e.Uncached || r.Incomplete || unreachable || bypassed
	slices.Sort(all)
	e.Dependencies = slices.Clone(slices.Compact(all))
	return nil
}

func (c *Cache[K, V]) whyUncached(statement cache.Statement) string {
	if statement.Uncached == "" && statement.Volatile != "" && !c.spec.AcceptVolatile {
		return statement.Volatile + "; pass such a value as an argument, or set Spec.AcceptVolatile"
	}
	return statement.Uncached
}

func appendTable(all []changes.Dependency, table cache.Table, declared []changes.Dependency) []changes.Dependency {
	switch {
	case slices.ContainsFunc(declared, func(tag changes.Dependency) bool { return slices.Contains(table.Feeds, tag.Whole()) }):
	case table.Coarse != "" || len(table.Rows) > mostRows:
		return append(all, table.Whole.Some())
	case len(table.Rows) > 0:
		for _, rows := range table.Rows {
			all = append(all, rows.Dependency)
		}
		return all
	}
	return append(all, table.Whole)
}
