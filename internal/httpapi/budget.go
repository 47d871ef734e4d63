package httpapi

import (
	"cmp"
	"context"
	"hash/maphash"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/shelflife/internal/product"
)

// The memory that responses may hold while their clients read them. docs/api.md states these limits.
const (
	tinyResponse  = 32 << 10 // fits a socket's buffer, and is not counted
	smallResponse = 1 << 20  // up to this size, responses have a room that larger ones cannot fill
	smallRoom     = 64 << 20
	largeRoom     = 64 << 20

	// A product that was not sent before may be of any size. It counts as unseenProduct while it is loaded.
	unseenProduct = 128 << 10
	unseenRoom    = 64 << 20

	// roomWait is how long a request waits for room before it gets 503.
	roomWait = 3 * time.Second
)

// A budget bounds the bytes of the responses in flight. A response has a size only once it is
// loaded, and by then the memory is spent, so a request is admitted by what the same products
// weighed last time. It waits for room with nothing loaded. Semaphores alone would have to
// load before they refuse, or else count each hit as if it were large: the tests show both.
type budget struct {
	small, large            *semaphore.Weighted
	batches, lists, shelves source // shelves are the cached pages of categories
	seed                    maphash.Seed
	throttle                throttle
}

// A source is a kind of load. Each has its own room for the unseen, so that slow lists hold up no batch.
type source struct {
	unseen *semaphore.Weighted
	sizes  *sizes
}

func newBudget() *budget {
	return &budget{
		seed:     maphash.MakeSeed(),
		throttle: newThrottle(),
		small:    semaphore.NewWeighted(smallRoom),
		large:    semaphore.NewWeighted(largeRoom),
		batches:  source{semaphore.NewWeighted(unseenRoom), new(sizes)},
		lists:    source{semaphore.NewWeighted(unseenRoom), new(sizes)},
		shelves:  source{semaphore.NewWeighted(unseenRoom), new(sizes)},
	}
}

// A forecast gives the bytes that a response is known to have, and the number of its products of unknown size.
type forecast func() (known, unseen int64)

// A reservation is a part of a room. The zero reservation holds nothing.
type reservation struct {
	room  *semaphore.Weighted
	bytes int64
}

func (r reservation) wait(ctx context.Context, deadline time.Time) error {
	if r.room == nil || r.room.TryAcquire(r.bytes) {
		return nil
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if r.room.Acquire(waiting, r.bytes) == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return refuse(http.StatusServiceUnavailable, "too many large responses are on their way; try again, or ask for fewer products at a time")
}

func (r reservation) release() {
	if r.room != nil {
		r.room.Release(r.bytes)
	}
}

// become exchanges a held reservation for another if that needs no wait, and else gives it up.
func (r reservation) become(other reservation) bool {
	if r.room == other.room && r.bytes >= other.bytes {
		reservation{r.room, r.bytes - other.bytes}.release()
		return true
	}
	if r.room == other.room {
		if r.room.TryAcquire(other.bytes - r.bytes) {
			return true
		}
		r.release()
		return false
	}
	r.release()
	return other.room == nil || other.room.TryAcquire(other.bytes)
}

// reservationFor returns what a response of this size must hold. One that is larger than its room takes all of it.
func (b *budget) reservationFor(size int64) reservation {
	switch {
	case size <= tinyResponse:
		return reservation{}
	case size <= smallResponse:
		return reservation{b.small, size}
	default:
		return reservation{b.large, min(size, largeRoom)}
	}
}

// respond sends the JSON that load returns. load runs once there is room for what is expected, and
// teaches from.sizes what it found. If there is no room for that, it is dropped and loaded again later.
func (b *budget) respond(w http.ResponseWriter, r *http.Request, from source, expect forecast, load func() (body, error)) error {
	if known, _ := expect(); known > tinyResponse {
		defer b.throttle.pass(r.Context())()
	}
	deadline := time.Now().Add(roomWait)
	var held, loading reservation
	defer func() {
		held.release()
		loading.release()
	}()
	take := func(into *reservation, wanted reservation) error {
		err := wanted.wait(r.Context(), deadline)
		if err == nil {
			*into = wanted
		}
		return err
	}
	// fits makes held the reservation for size, or nothing.
	fits := func(size int64) bool {
		wanted := b.reservationFor(size)
		if !held.become(wanted) {
			held = reservation{}
			return false
		}
		held = wanted
		return true
	}

	var size int64
	for {
		known, unseen := expect()
		if err := take(&held, b.reservationFor(max(size, known))); err != nil {
			return err
		}
		if size == 0 && unseen*unseenProduct > smallResponse {
			if err := take(&loading, reservation{from.unseen, unseen * unseenProduct}); err != nil {
				return err
			}
			known, _ = expect() // The loads that it waited for may have seen its products.
		}
		var loaded body
		if size = max(size, known); fits(size) {
			var err error
			if loaded, err = load(); loaded == nil {
				return err
			}
			size = loaded.size()
		}
		loading.release()
		loading = reservation{}
		if loaded != nil && fits(size) {
			loaded.stream(w)
			return nil
		}
	}
}

// respondWithPage is respond for a page of up to limit products, which it knows by its URL.
// A load that has answered by itself, as with 304, returns a nil body.
func (b *budget) respondWithPage(w http.ResponseWriter, r *http.Request, from source, limit *int64, load func() (body, error)) error {
	key := maphash.Comparable(b.seed, [2]string{r.URL.Path, r.URL.RawQuery})
	expect := func() (known, unseen int64) {
		if size, seen := from.sizes.get(key); seen {
			return size, 0
		}
		return 0, *cmp.Or(limit, new(int64(product.DefaultLimit)))
	}
	return b.respond(w, r, from, expect, func() (body, error) {
		page, err := load()
		if page != nil {
			from.sizes.set(key, page.size())
		}
		return page, err
	})
}

// send sends JSON that is loaded already, and so must be of a bounded size, as one product is.
func (b *budget) send(w http.ResponseWriter, r *http.Request, data string) error {
	if len(data) <= tinyResponse {
		sendHeader(w, http.StatusOK, jsonType, len(data))
		_, _ = io.WriteString(w, data) // fails only if the client has left
		return nil
	}
	held := reservation{b.small, min(int64(len(data)), smallRoom)}
	if err := held.wait(r.Context(), time.Now()); err != nil {
		return err
	}
	defer held.release()
	body{data}.stream(w)
	return nil
}

// sizes remembers the bytes that were last sent for a key, until another key takes its slot.
type sizes [1 << 18]atomic.Uint64

func (s *sizes) get(key uint64) (size int64, known bool) {
	slot := s[key%uint64(len(s))].Load()
	return int64(uint32(slot)), slot>>32 == s.mark(key)
}

func (s *sizes) set(key uint64, size int64) {
	s[key%uint64(len(s))].Store(s.mark(key)<<32 | uint64(uint32(size)))
}

// mark tells the keys of one slot apart, and is never that of an empty slot.
func (s *sizes) mark(key uint64) uint64 { return uint64(uint32(key/uint64(len(s))) | 1<<31) }
