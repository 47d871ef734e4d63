package statement

import (
	"cmp"
	"slices"
	"strings"

	"example.com/shelflife/changes"
)

// A Table is a watched table that a statement reads, with its partitions and children.
type Table struct {
	Name string // schema.table
	// Whole is a dependency of every result, beside those that Rows returns.
	Whole changes.Dependency
	// Feeds is the Whole of each keyspace that a pg.Trigger on the table feeds.
	Feeds []changes.Dependency
	// Columns are those that narrow its scans.
	Columns []string
	// Coarse says why the result depends on every row, or is empty.
	Coarse string

	terms []term // Each row that any scan lets through meets one of them.
}

// Rows stands for the rows whose Column has the value Text, or for all rows if Column is empty.
type Rows struct {
	Column, Text string
	Dependency   changes.Dependency
}

// Rows returns the rows that the statement can read with these arguments, whether they exist or not.
// There are none if an argument is NULL or an empty array.
func (t Table) Rows(args []any) []Rows {
	all := []Rows{{Dependency: t.Whole.Some()}}
	if t.Coarse != "" {
		return all
	}
	var rows []Rows
	for _, term := range t.terms {
		texts, ok := term.texts(args)
		if !ok {
			return all
		}
		for _, text := range texts {
			rows = append(rows, Rows{term.column.Name, text, t.Whole.Of(term.column.Name, text)})
		}
	}
	slices.SortFunc(rows, func(a, b Rows) int { return cmp.Or(cmp.Compare(a.Column, b.Column), cmp.Compare(a.Text, b.Text)) })
	return slices.Compact(rows)
}

func (w watchedTable) table(scans []node, params []uint32, r *reach) Table {
	t := Table{Name: w.Name, Whole: changes.Dependency(w.Wholes[0])}
	for _, whole := range w.Wholes[1:] {
		t.Feeds = append(t.Feeds, changes.Dependency(whole))
	}
	t.terms, t.Coarse = w.narrow(scans, params, r)
	for _, term := range t.terms {
		t.Columns = append(t.Columns, term.column.Name)
	}
	slices.Sort(t.Columns)
	t.Columns = slices.Compact(t.Columns)
	return t
}

func (w watchedTable) narrow(scans []node, params []uint32, r *reach) (terms []term, coarse string) {
	switch {
	case w.Altered != "":
		return nil, "its column " + w.Altered + " was dropped, renamed or given another type: run the SQL of pg.Watch again"
	case len(w.Columns) == 0:
		return nil, "none of its columns is watched"
	case len(scans) == 0:
		return nil, "the plan shows no scan of it"
	case len(w.Family) > 1 && slices.ContainsFunc(w.Family, func(m member) bool { return r.stored[m.Name] }):
		// The plan gives the children's columns the names that they had when the view was created.
		return nil, "it has partitions or children, and a view, a policy or a function reads it"
	}
	usable := conditions{params: params}
	var names, exceptions []string
	for _, c := range w.Columns {
		names = append(names, c.Name)
		switch {
		case c.OwnEquality:
			exceptions = append(exceptions, ", other than "+c.Name+", whose type has an = of your own")
		case r.looseText != "" && c.kind().isText:
			exceptions = append(exceptions, ", other than "+c.Name+", where "+r.looseText)
		default:
			usable.columns = append(usable.columns, c)
		}
	}
	for _, scan := range scans {
		if r.renamesColumns(scan.Alias) {
			return nil, "its alias " + scan.Alias + " may rename its columns"
		}
		usable.alias = scan.Alias
		required := mostSelective(usable.required(lex(scan.Filter)), usable.required(lex(scan.IndexCond)))
		if required == nil {
			return nil, "a scan of it does not require a watched column (" + strings.Join(names, ", ") + ") to equal an argument or a constant" + strings.Join(exceptions, "")
		}
		for _, t := range required {
			if !slices.ContainsFunc(terms, t.equal) {
				terms = append(terms, t)
			}
		}
	}
	return terms, ""
}
