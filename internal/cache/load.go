package cache

import (
	"context"
	"sync"

	"example.com/shelflife/changes"
)

// A Server says where a load may read.
type Server int

// The choices.
const (
	// Primary is always good for the reads that began before the load did.
	Primary Server = iota
	// ReplicaIfReplayed allows a replica that has reached Load.Needed. The loader must report how far it had replayed.
	ReplicaIfReplayed
	// Unverified is for a reader that accepts an old answer. The primary is probably down.
	Unverified
)

// AllKeys is the Scope.Key of what concerns every key of a load.
const AllKeys = -1

// A Load is one call of a loader. It tells package pg where to read, and collects what was read.
type Load struct {
	Began  View
	Server Server
	Needed uint64
	// FirstKey points at the first of the load's keys, and Keys counts them. By
	// these, a loader knows that nothing between it and the cache has changed them.
	FirstKey any
	Keys     int

	mu    sync.Mutex
	found Findings
}

// Findings is what a load has read.
type Findings struct {
	// Source names the server that answered.
	Source string
	// Replayed is how far the replica had replayed, or 0 if none was read.
	Replayed uint64
	// Statements and Entries are listed by the index of the key that they were read for, or under AllKeys.
	Statements map[int][]Statement
	Entries    map[int][]*Entry // of other caches
	// Incomplete says that something was read whose dependencies are unknown.
	Incomplete bool
	// Querier says that the loader was given one that reports its statements.
	Querier bool
}

// A Statement is one run of an SQL statement.
type Statement struct {
	SQL    string
	Tables []Table
	// Objects stands for the tables, views, functions and types whose alteration changes its result.
	Objects []changes.Dependency
	// Volatile says why its result can change without a commit, and Uncached why else it must not be cached.
	Volatile, Uncached string
	// Unwatched maps each table that no trigger watches to the Name of the Table that covers it once one does.
	Unwatched map[string]string
}

// A Table is what a statement read of one table.
type Table struct {
	Name  string
	Whole changes.Dependency
	// Feeds holds the keyspaces that the table's triggers report to.
	Feeds []changes.Dependency
	// Rows are those that the statement asked for, by these Columns. If it may have read any, Coarse says why.
	Columns []string
	Rows    []Rows
	Coarse  string
}

// Rows are those of a table that have one value in one column.
type Rows struct {
	Column, Text string
	Dependency   changes.Dependency
}

// Findings returns what has been read so far.
func (l *Load) Findings() Findings {
	l.mu.Lock()
	defer l.mu.Unlock()
	found := l.found
	l.found = Findings{} // A goroutine that the loader left behind may go on reporting.
	return found
}

// A Scope is the part of a load that works for one of its keys, or for AllKeys.
type Scope struct {
	*Load
	Key int
}

type scopeKey struct{}

// Into returns the context in which a loader runs.
func (s Scope) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// ScopeOf reports false outside a load.
func ScopeOf(ctx context.Context) (Scope, bool) {
	scope, ok := ctx.Value(scopeKey{}).(Scope)
	return scope, ok
}

func (s Scope) change(do func(*Findings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do(&s.found)
}

// GaveQuerier reports that the loader is to find its own dependencies.
func (s Scope) GaveQuerier() { s.change(func(f *Findings) { f.Querier = s.Server != Unverified }) }

// Ran reports a statement, before it is sent.
func (s Scope) Ran(statement Statement) {
	s.change(func(f *Findings) { f.Statements = appendAt(f.Statements, s.Key, statement) })
}

// Used reports a value that the loader took from another cache.
func (s Scope) Used(entry *Entry) {
	s.change(func(f *Findings) { f.Entries = appendAt(f.Entries, s.Key, entry) })
}

// Missed reports a read whose dependencies are unknown, as after an error that the loader may swallow.
func (s Scope) Missed() { s.change(func(f *Findings) { f.Incomplete = true }) }

// Answered reports which server answered and, for a replica, how far it had replayed before the first statement.
func (s Scope) Answered(source string, replayed uint64) {
	s.change(func(f *Findings) {
		f.Source = source
		if f.Replayed == 0 || replayed != 0 && replayed < f.Replayed {
			f.Replayed = replayed
		}
	})
}

func appendAt[T any](lists map[int][]T, key int, item T) map[int][]T {
	if lists == nil {
		lists = map[int][]T{}
	}
	lists[key] = append(lists[key], item)
	return lists
}
