package race

import (
	"time"
)

// The pauses lie around double-delete's 500 ms and the marker's 2 s, and below the tombstone's 10 s.
const (
	shortPause  = 100 * time.Millisecond
	middlePause = 300 * time.Millisecond // past guarded's wait for a lock
	longPause   = time.Second
	pastMarker  = 3 * time.Second

	crowd = 12
)

func racingWriters(r *run) {
	first := r.write(r.a, afterCommit)
	r.write(r.b, nowhere)
	r.release(first)
	aftermath(r)
}

func readDuringWrite(r *run) {
	writer := r.write(r.a, beforeCommit)
	r.read(r.b, nowhere)
	r.release(writer)
	aftermath(r)
}

func pausedReader(r *run, writesOn *instance, pause time.Duration) {
	reader := r.read(r.a, afterLoad)
	r.write(writesOn, nowhere)
	r.runRelay()
	r.pass(pause)
	r.release(reader)
	aftermath(r)
}

func leaseReuse(r *run) {
	first := r.read(r.a, afterLoad)
	r.write(r.b, nowhere)
	r.runRelay()
	second := r.read(r.b, afterLoad)
	r.release(first)
	r.read(r.a, nowhere)
	r.release(second)
	aftermath(r)
}

func replicaLag(r *run, lag time.Duration) {
	r.pauseReplay()
	r.write(r.a, nowhere)
	r.runRelay()
	r.pass(lag)
	r.read(r.b, nowhere)
	r.resumeReplay()
	aftermath(r)
}

// laggingFill is the worst case for double-delete: the old row is stored a lag and a pause after the write.
func laggingFill(r *run) {
	r.pauseReplay()
	r.write(r.a, nowhere)
	r.pass(r.scenario.setting(Lag))
	reader := r.read(r.b, afterLoad)
	r.runRelay()
	r.resumeReplay()
	r.pass(r.scenario.setting(Pause))
	r.release(reader)
	aftermath(r)
}

func evictedMarker(r *run) {
	r.pauseReplay()
	r.write(r.a, nowhere)
	r.runRelay()
	r.evict(entryKey, markerKey)
	r.read(r.b, nowhere)
	r.resumeReplay()
	aftermath(r)
}

func failedDelete(r *run) {
	r.cutOff(r.write(r.a, afterCommit))
	r.expireLocks()
	aftermath(r)
}

func redisRollback(r *run) {
	r.saveSnapshot()
	r.write(r.a, nowhere)
	r.runRelay()
	r.read(r.a, nowhere)
	r.restoreSnapshot()
	aftermath(r)
}

func reorderedEvents(r *run) {
	r.write(r.a, nowhere)
	r.write(r.a, nowhere)
	r.relayInOrder(3, 2)
	aftermath(r)
}

func writeAndRelay(r *run) {
	r.write(r.a, nowhere)
	r.runRelay()
	aftermath(r)
}

func slowNeighbour(r *run) {
	slow := r.read(r.a, afterLoad)
	r.readProduct(r.id+1, r.a, nowhere)
	r.release(slow)
}

// massExpiry looks closely at the last tenth of the TTL, which is what jitter may take off.
func massExpiry(r *run) {
	r.readUncached(r.a)
	r.pass(9 * time.Minute)
	for range 6 {
		r.pass(10 * time.Second)
		r.peakLoads = max(r.peakLoads, r.readUncached(r.b))
	}
}

func lostInvalidation(r *run) {
	r.kill(r.write(r.a, afterCommit))
	r.expireLocks()
	aftermath(r)
}

func evictedTombstone(r *run) {
	reader := r.read(r.a, afterLoad)
	r.write(r.b, nowhere)
	r.pass(middlePause)
	r.runRelay()
	r.evict(entryKey)
	r.release(reader)
	aftermath(r)
}

func expiredLock(r *run) {
	reader := r.read(r.a, afterLoad)
	r.expireLocks()
	r.write(r.b, nowhere)
	r.runRelay()
	r.release(reader)
	aftermath(r)
}

func rawSQL(r *run) {
	r.updateBySQL()
	aftermath(r)
}

func staleHotKey(r *run) {
	r.updateBySQL()
	r.read(r.b, nowhere)
	r.runRelay()
	for range 4 {
		r.pass(4 * time.Minute)
		r.read(r.b, nowhere)
	}
}

func stampede(r *run) {
	readers := make([]*actor, crowd)
	for i := range readers {
		readers[i] = r.read(r.either(i), afterLoad)
	}
	for _, reader := range readers {
		r.release(reader)
	}
}

func missingID(r *run) {
	for i := range crowd {
		r.read(r.either(i), nowhere)
	}
}

// aftermath reads before anything in the background has had its turn, and again after.
func aftermath(r *run) {
	r.read(r.b, nowhere)
	r.runRelay()
	r.pass(max(longPause, r.scenario.setting(Delay)))
	r.read(r.b, nowhere)
}
