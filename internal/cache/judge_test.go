package cache

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"example.com/shelflife/changes"
)

var books, authors = changes.Table("books"), changes.Table("authors")

func entryAt(s changes.Snapshot, dependencies ...changes.Dependency) *Entry {
	return &Entry{Record: Record{Version: Version{1, s}, Dependencies: dependencies}}
}

func TestMemoryStaysBoundedAndForgettingOutdatesOnlyThatTable(t *testing.T) {
	var judge Judge
	at := changes.Snapshot{Next: 10}
	judge.Apply(changes.Poll{Era: 1, Snapshot: at})
	changed, busy, other := entryAt(at, books.Of("0")), entryAt(at, books.Of("busy")), entryAt(at, authors.Of("1"))

	for n := 0; n < 1_000_000; {
		poll := changes.Poll{Era: 1, Since: at.Clock(), Position: at.Next}
		for range 1000 {
			poll.Changes = append(poll.Changes, changes.Change{Transaction: at.Next, Dependency: books.Of(strconv.Itoa(n))})
			n++
		}
		at.Next++
		poll.Snapshot = at
		if judge.Apply(poll); !judge.Good(busy) {
			t.Fatal("an entry that is read all the time was outdated by forgetting")
		}
	}
	if notes := len(judge.newer) + len(judge.older); notes > 2*generation || len(judge.history.changes) > 2*mostChanges || len(judge.history.positions) > mostPositions {
		t.Errorf("it holds %d notes, %d changes and %d positions", notes, len(judge.history.changes), len(judge.history.positions))
	}
	if judge.Good(changed) {
		t.Error("wrong read: a change was forgotten, and the entry that it outdated is good")
	}
	if !judge.Good(other) {
		t.Error("an entry of another table was outdated")
	}
}

// A database is a model of transactions that commit out of order.
type database struct {
	snapshot  changes.Snapshot
	committed []changes.Change
}

func (d *database) poll(since changes.Snapshot) changes.Poll {
	poll := changes.Poll{Era: 1, Snapshot: d.snapshot, Since: since.Clock()}
	for _, c := range d.committed {
		if !since.Sees(c.Transaction, c.Transaction) {
			poll.Changes = append(poll.Changes, c)
		}
	}
	return poll
}

// Polls arrive late, and messages overtake them. No entry that lacks a change which its judge has heard of may be good.
func TestJudgeAgreesWithAModel(t *testing.T) {
	all := []changes.Dependency{books.Of("1"), books.Of("2"), books.Of("3"), books.Some(), authors.Of("1"), authors.Of("2"), authors.Whole()}
	good := 0
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		db := database{snapshot: changes.Snapshot{Next: 3}}
		var judges [3]Judge
		var inFlight [3]changes.Poll
		var entries []*Entry
		for i := range judges {
			inFlight[i] = db.poll(changes.Snapshot{})
			judges[i].Apply(inFlight[i])
		}
		for range 300 {
			i := random.IntN(len(judges))
			judge, open := &judges[i], slices.Clone(db.snapshot.Open)
			switch random.IntN(6) {
			case 0:
				db.snapshot = changes.Snapshot{Next: db.snapshot.Next + 1, Open: append(open, db.snapshot.Next)}
			case 1:
				if len(open) > 0 {
					n := random.IntN(len(open))
					db.committed = append(db.committed, changes.Change{Transaction: open[n], Dependency: all[random.IntN(len(all))]})
					db.snapshot.Open = slices.Delete(open, n, n+1)
				}
			case 2:
				judge.Apply(inFlight[i])
				inFlight[i] = db.poll(judge.View().Snapshot)
			case 3:
				judge.Hear(judges[random.IntN(len(judges))].Recent())
			default:
				entries = append(entries, entryAt(judge.View().Snapshot, all[random.IntN(len(all))]))
			}
			for _, e := range entries[max(len(entries)-8, 0):] {
				on := e.Dependencies[0]
				lacks := slices.ContainsFunc(db.committed, func(c changes.Change) bool {
					concerns := c.Dependency == on || c.Dependency == on.Whole() || c.Dependency.Some() == on
					return concerns && judge.View().Sees(c.Transaction, c.Transaction) && !e.Sees(c.Transaction, c.Transaction)
				})
				if judge.Good(&Entry{Record: e.Record}) {
					if good++; lacks {
						t.Fatalf("wrong read: with the seed %d, an entry that lacks a change is good", seed)
					}
				}
			}
		}
	}
	if good < 100_000 {
		t.Errorf("only %d entries were good", good)
	}
}
