package history

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
)

// These histories are of one product, whose price is a hundred times its version. Times are in milliseconds.

const lease = 100 * time.Millisecond

func rowAt(version int64) Row {
	if version == Absent {
		return Row{ID: 7, Version: Absent}
	}
	return Row{ID: 7, Version: version, Price: 100 * version}
}

func get(start, end int, version int64) Op {
	return Op{Kind: Get, Instance: 1, Start: time.Duration(start) * time.Millisecond, End: time.Duration(end) * time.Millisecond,
		Row: rowAt(version), CacheStatus: "shelflife; hit; detail=redis"}
}

func bypass(start, end int, version int64) Op {
	return with(get(start, end, version), func(o *Op) { o.CacheStatus = "shelflife; fwd=bypass; detail=primary" })
}

func batch(start, end int, version int64) Op {
	return with(get(start, end, version), func(o *Op) { o.Kind = Batch })
}

func list(start, end int, version int64) Op {
	return with(bypass(start, end, version), func(o *Op) { o.Kind = List })
}

func write(start, end int, version int64, outcome Outcome) Op {
	return with(get(start, end, version), func(o *Op) {
		o.Kind, o.Mark, o.Outcome, o.CacheStatus = Update, o.Price, outcome, ""
		switch version {
		case 1:
			o.Kind = Create
		case Absent:
			o.Kind = Delete
		}
	})
}

func acked(start, end int, version int64) Op {
	return write(start, end, version, Acknowledged)
}

func refusal(start, end int) Op {
	return with(acked(start, end, 99), func(o *Op) { o.Version, o.Refused = 0, true })
}

// shelved makes a write leave the product on sale in the kitchen. Other writes take it out of there.
func shelved(op Op) Op {
	return with(op, func(o *Op) { o.SKU, o.Category, o.Active = "cup", "kitchen", true })
}

// view is a read of the kitchen, which shows no product of ours.
func view(kind Kind, start, end, size int) Op {
	return with(get(start, end, 0), func(o *Op) {
		o.Kind, o.Row, o.View = kind, Row{}, &View{Filter: Filter{Category: "kitchen"}, Size: size}
	})
}

func imported(r *Round) { r.Ops[0].Kind, r.Ops[0].Row = Import, Row{} }

func basketWithProduct8(r *Round) {
	r.Ops[0].Kind = Basket
	r.Ops = slices.Insert(r.Ops, 0, with(r.Ops[0], func(o *Op) { o.ID = 8 }))
}

func with(op Op, change func(*Op)) Op {
	change(&op)
	return op
}

// roundOf returns a round in which every write committed, and was seen to by its end.
// Unless ops has a create, one is acknowledged at 1 ms.
func roundOf(ops ...Op) *Round {
	r := &Round{Lease: lease, Ops: slices.Clone(ops)}
	if !slices.ContainsFunc(ops, func(o Op) bool { return o.Kind == Create }) {
		r.Ops = append(r.Ops, acked(0, 1, 1))
	}
	for i, op := range r.Ops {
		if op.isRead() || op.Refused {
			continue
		}
		r.Commits = append(r.Commits, Commit{Row: op.Row, Mark: op.Mark, Seen: op.End})
		if op.Outcome == Unanswered && op.Kind != Delete {
			r.Ops[i].Version = 0
		}
	}
	return r
}

func (r *Round) but(change func(*Round)) *Round {
	change(r)
	return r
}

func linearizable(r *Round) { r.Linearizable, r.Lease = true, 0 }

// lostAt50 has the primary die, and take the first write with it.
func lostAt50(r *Round) {
	r.Failover, r.Commits[0].Lost = &Failover{Began: 50 * time.Millisecond, Killed: 51 * time.Millisecond}, true
}

func postgresHas(versions ...int64) func(*Round) {
	return func(r *Round) {
		r.Commits = nil
		for _, version := range versions {
			r.Commits = append(r.Commits, Commit{Row: rowAt(version), Mark: rowAt(version).Price})
		}
	}
}

func TestJudge(t *testing.T) {
	const fine Check = ""
	tests := []struct {
		name  string
		round *Round
		want  Check
	}{
		{"new after a write", roundOf(acked(10, 20, 2), get(21, 22, 2)), fine},
		{"old during a write", roundOf(acked(10, 20, 2), get(20, 30, 1)), fine},
		{"old after a write", roundOf(acked(10, 20, 2), get(21, 22, 1)), ReadAfterWrite},
		{"old in a batch", roundOf(acked(10, 20, 2), batch(21, 22, 1)), ReadAfterWrite},
		{"old in a list", roundOf(acked(10, 20, 2), list(21, 22, 1)), ReadAfterWrite},
		{"old without Redis", roundOf(acked(10, 20, 2), bypass(21, 22, 1)), ReadAfterWrite},
		{"writes answered out of order", roundOf(acked(10, 30, 2), acked(11, 20, 3), get(31, 32, 2)), ReadAfterWrite},
		{"missing during its create", roundOf(acked(10, 20, 1), get(15, 25, Absent)), fine},
		{"missing after its create", roundOf(get(5, 6, Absent)), ReadAfterWrite},
		{"missing before its delete began", roundOf(get(5, 6, Absent), acked(10, 20, Absent)), ReadAfterWrite},
		{"missing during its delete", roundOf(acked(10, 20, Absent), get(11, 12, Absent)), fine},
		{"found after its delete", roundOf(acked(10, 20, Absent), get(21, 22, 1)), ReadAfterWrite},
		{"found after a write was told 404", roundOf(acked(10, 90, Absent), refusal(20, 30), get(31, 32, 1)), ReadAfterWrite},

		{"old within a lease of raw SQL", roundOf(write(10, 20, 2, RawSQL), get(120, 121, 1)), fine},
		{"old a lease after raw SQL", roundOf(write(10, 20, 2, RawSQL), get(121, 122, 1)), WithinLease},
		{"old a lease after a failed Sync", roundOf(write(10, 20, 2, Unconfirmed), get(121, 122, 1)), WithinLease},
		{"old within a lease of an unanswered write", roundOf(write(10, 20, 2, Unanswered), get(21, 22, 1)), fine},
		{"old a lease after it", roundOf(write(10, 20, 2, Unanswered), get(121, 122, 1)), WithinLease},
		{"old a lease after a commit whose answer is slow", roundOf(acked(10, 900, 2), get(121, 122, 1)).but(func(r *Round) { r.Commits[0].Seen = lease / 5 }), WithinLease},
		{"a lease does not reach an earlier write", roundOf(acked(5, 6, 2), write(10, 20, 3, RawSQL), get(21, 22, 1)), ReadAfterWrite},
		{"a lease ends with the next write", roundOf(write(10, 20, 2, RawSQL), acked(30, 40, 3), get(41, 42, 2)), ReadAfterWrite},

		{"a failover loses a write", roundOf(acked(30, 40, 2), get(60, 61, 1)).but(lostAt50), fine},
		{"but not before it happens", roundOf(acked(30, 40, 2), get(45, 46, 1)).but(lostAt50), ReadAfterWrite},
		{"a lost write shows for a lease", roundOf(acked(30, 40, 2), get(151, 152, 2)).but(lostAt50), fine},
		{"but no longer", roundOf(acked(30, 40, 2), get(152, 153, 2)).but(lostAt50), GenuineValues},
		{"a write is lost without a failover", roundOf(acked(30, 40, 2)).but(func(r *Round) { r.Commits[0].Lost = true }), NoLostWrite},

		{"a version nobody wrote", roundOf(get(5, 6, 2)), GenuineValues},
		{"a version before its write", roundOf(get(5, 6, 2), acked(10, 20, 2)), GenuineValues},
		{"another version's price", roundOf(acked(10, 20, 2), with(get(21, 22, 2), func(o *Op) { o.Price = 100 })), GenuineValues},
		{"a write that never committed", roundOf(write(10, 20, 2, Unanswered), get(21, 22, 2)).but(postgresHas(1)), GenuineValues},
		{"a flawed answer", roundOf(with(get(5, 6, 1), func(o *Op) { o.Flaw = "wrong ETag" })), GenuineValues},
		{"a 404 to a write with no delete", roundOf(refusal(20, 30)), GenuineValues},

		{"an unanswered write may vanish", roundOf(write(10, 20, 2, Unanswered)).but(postgresHas(1)), fine},
		{"an acknowledged one may not", roundOf(acked(10, 20, 2)).but(postgresHas(1)), NoLostWrite},
		{"nor one whose Sync failed", roundOf(write(10, 20, 2, Unconfirmed)).but(postgresHas(1)), NoLostWrite},
		{"an answer with the wrong version", roundOf(acked(10, 20, 2)).but(func(r *Round) { r.Ops[0].Version = 3 }), NoLostWrite},
		{"a write applied twice", roundOf(acked(10, 20, 2)).but(postgresHas(1, 2, 2)), NoLostWrite},

		{"an import's row, of which the answer says nothing", roundOf(acked(10, 20, 2)).but(imported), fine},
		{"old after an import", roundOf(acked(10, 20, 2), get(21, 22, 1)).but(imported), ReadAfterWrite},
		{"an import's row that vanished", roundOf(acked(10, 20, 2)).but(imported).but(postgresHas(1)), NoLostWrite},
		{"a basket that vanished whole", roundOf(write(10, 20, 2, Unanswered)).but(basketWithProduct8).but(postgresHas(1)), fine},
		{"half a basket", roundOf(write(10, 20, 2, Unanswered)).but(basketWithProduct8), NoLostWrite},

		{"off the page during its move there", roundOf(shelved(acked(10, 20, 2)), view(Page, 15, 25, 0)), fine},
		{"off the page after it", roundOf(shelved(acked(10, 20, 2)), view(Page, 21, 22, 0)), ReadAfterWrite},
		{"off the page during its move away", roundOf(shelved(acked(10, 20, 2)), acked(30, 40, 3), view(Page, 21, 30, 0)), fine},
		{"off the page before its move away", roundOf(shelved(acked(10, 20, 2)), acked(30, 40, 3), view(Page, 21, 29, 0)), ReadAfterWrite},
		{"past the end of the page", roundOf(shelved(acked(10, 20, 2)), with(view(Page, 21, 22, 0), func(o *Op) { o.View.Through = 6 })), fine},
		{"before its start", roundOf(shelved(acked(10, 20, 2)), with(view(Page, 21, 22, 0), func(o *Op) { o.View.After = 7 })), fine},
		{"off the page a lease after raw SQL", roundOf(shelved(write(10, 20, 2, RawSQL)), view(Page, 121, 122, 0)), WithinLease},
		{"not found by its new SKU", roundOf(shelved(acked(10, 20, 2)), with(view(BySKU, 21, 22, 0), func(o *Op) { o.View.SKU = "cup" })), ReadAfterWrite},
		{"not found by another", roundOf(shelved(acked(10, 20, 2)), with(view(BySKU, 21, 22, 0), func(o *Op) { o.View.SKU = "mug" })), fine},
		{"counted or not during a move", roundOf(shelved(acked(10, 20, 2)), view(Count, 15, 16, 0), view(Count, 15, 16, 1)), fine},
		{"counted before it", roundOf(shelved(acked(10, 20, 2)), view(Count, 5, 6, 1)), ReadAfterWrite},
		{"not counted after it", roundOf(shelved(acked(10, 20, 2)), view(Count, 21, 22, 0)), ReadAfterWrite},
		{"counted after it has left", roundOf(shelved(acked(10, 20, 2)), acked(30, 40, 3), view(Count, 41, 42, 1)), ReadAfterWrite},
		{"not counted a lease after raw SQL", roundOf(shelved(write(10, 20, 2, RawSQL)), view(Count, 121, 122, 0)), WithinLease},

		{"an instance never answers", roundOf().but(func(r *Round) { r.Unrecovered = []string{"GET /products/7"} }), Recovery},

		{"new then old, where that is allowed", roundOf(acked(10, 90, 2), get(20, 21, 2), get(30, 31, 1)), fine},
		{"new then old", roundOf(acked(10, 90, 2), get(20, 21, 2), get(30, 31, 1)).but(linearizable), Linearizable},
		{"new and old at once", roundOf(acked(10, 90, 2), get(20, 30, 2), get(25, 35, 1)).but(linearizable), fine},
		{"gone then back", roundOf(acked(10, 90, Absent), get(20, 21, Absent), batch(30, 31, 1)).but(linearizable), Linearizable},
		{"new without Redis, then old", roundOf(acked(10, 90, 2), bypass(20, 21, 2), get(30, 31, 1)).but(linearizable), Linearizable},
		{"found then missing during the create", roundOf(acked(10, 90, 1), get(20, 21, 1), get(30, 31, Absent)).but(linearizable), Linearizable},
		{"versions against the order of writes", roundOf(acked(10, 20, 3), acked(30, 40, 2)).but(linearizable), Linearizable},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			violations := test.round.Judge(Coverage{})
			if test.want == fine && len(violations) > 0 || test.want != fine && (len(violations) != 1 || violations[0].Check != test.want) {
				t.Fatalf("want a violation of %q alone, got %+v", test.want, violations)
			}
			if test.want == Linearizable && len(violations[0].Witness) != 2 {
				t.Errorf("want a pair of witnesses, got %+v", violations[0].Witness)
			}
		})
	}
}

func TestUndecidedIsAViolation(t *testing.T) {
	// Every subset of these reads is tried before the impossible last one is given up.
	ops := []Op{acked(10, 900, 2)}
	for range 60 {
		ops = append(ops, get(20, 30, 1))
	}
	r := roundOf(append(ops, get(40, 41, 2), get(50, 51, 1))...)
	j := &judge{Round: r, coverage: Coverage{}}
	products, _ := j.byProduct()
	j.checkLinearizable(products[0], time.Millisecond)
	if len(j.violations) != 1 || !strings.Contains(j.violations[0].Summary, string(porcupine.Unknown)) {
		t.Fatalf("got %+v", j.violations)
	}
}

func TestEachReadIsCoveredByThePromiseThatBindsIt(t *testing.T) {
	coverage := Coverage{}
	roundOf(get(5, 6, 1), write(10, 20, 2, RawSQL), get(21, 22, 1), get(123, 124, 2), list(125, 126, 2)).Judge(coverage)
	const want = "read-after-write  covered 2: get (cache hit) 2\n" +
		"within the lease  covered 2: get (cache hit) 1, list 1\n"
	if got := coverage.String(); !strings.HasPrefix(got, want) {
		t.Errorf("got\n%swant it to start with\n%s", got, want)
	}
}

func TestThinCoverageIsNotSufficient(t *testing.T) {
	judged := func(rounds int, reads ...Op) error {
		total := Coverage{}
		for range rounds {
			one := Coverage{}
			roundOf(append(reads, write(10, 20, 2, RawSQL))...).Judge(one)
			total.Add(one)
		}
		return total.Sufficient(Get.Hits(), string(Get), string(List))
	}
	early := []Op{get(5, 6, 1), bypass(5, 6, 1), batch(5, 6, 1), list(5, 6, 1)}
	late := get(130, 131, 2)
	if err := judged(minCovered, append(early, late)...); err != nil {
		t.Errorf("a full run: %v", err)
	}
	for name, err := range map[string]error{
		"no rounds":              judged(0),
		"too few rounds":         judged(minCovered-1, append(early, late)...),
		"no lists":               judged(minCovered, early[0], early[1], late),
		"no reads after raw SQL": judged(minCovered, early...),
	} {
		if err == nil {
			t.Errorf("%s: taken as sufficient", name)
		}
	}
}

func TestExplain(t *testing.T) {
	stored := with(get(15, 25, 1), func(o *Op) { o.CacheStatus = "shelflife; fwd=miss; stored" })
	r := roundOf(get(3, 4, 1), acked(10, 20, 2), stored, get(30, 31, 1))
	r.Faults = []Fault{
		{"flush", 0, 0, 5 * time.Millisecond},
		{"delay-redis", 2, 8 * time.Millisecond, 90 * time.Millisecond},
		{"evict", 0, 40 * time.Millisecond, 90 * time.Millisecond},
	}
	const want = `VIOLATION of read-after-write, product 7: a read returned v1, though it began 10.00 ms after the update (v2) was due
   from ms  to ms  instance  request  answer
   0.00     1.00   1         create   v1, price 100 (acknowledged)
>  10.00    20.00  1         update   v2, price 200 (acknowledged)
   15.00    25.00  1         get      v1, price 100 (fwd=miss; stored)
>  30.00    31.00  1         get      v1, price 100 (hit; detail=redis)
  fault earlier: flush, from 0.00 to 5.00 ms
  fault active: delay-redis on instance 2, from 8.00 to 90.00 ms
`
	if got := r.Explain(r.Judge(Coverage{})[0]); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}
