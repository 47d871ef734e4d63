package rig

import (
	"fmt"
	"sync/atomic"
)

// A Judge counts stale reads: those older than a write that was acknowledged before they began.
// Its methods may run concurrently.
type Judge struct {
	acknowledged []atomic.Int64 // the newest version, by id
	reads, stale atomic.Int64
	first        atomic.Pointer[string]
}

// NewJudge returns a judge of the ids up to lastID.
func NewJudge(lastID int) *Judge { return &Judge{acknowledged: make([]atomic.Int64, lastID+1)} }

// Acknowledge notes a write's answer.
func (j *Judge) Acknowledge(id int, version int64) {
	for newest := &j.acknowledged[id]; ; {
		if old := newest.Load(); old >= version || newest.CompareAndSwap(old, version) {
			return
		}
	}
}

// A Read is one that is under way.
type Read struct {
	judge *Judge
	id    int
	owed  int64
}

// Begin must be called before the read is sent.
func (j *Judge) Begin(id int) Read { return Read{j, id, j.acknowledged[id].Load()} }

// Saw judges the version that the read returned. source says who answered, for the report.
func (r Read) Saw(version int64, source string) {
	r.judge.reads.Add(1)
	if version < r.owed && r.judge.stale.Add(1) == 1 {
		r.judge.first.Store(new(fmt.Sprintf("version %d of id %d, after %d was acknowledged (%s)", version, r.id, r.owed, source)))
	}
}

// Counts returns how many reads were stale, and how many were judged.
func (j *Judge) Counts() (stale, reads int64) { return j.stale.Load(), j.reads.Load() }

// Err reports the stale reads, if there were any.
func (j *Judge) Err() error {
	first := j.first.Load()
	if first == nil {
		return nil
	}
	stale, reads := j.Counts()
	return fmt.Errorf("%d of %d reads were stale, the first with %s", stale, reads, *first)
}
