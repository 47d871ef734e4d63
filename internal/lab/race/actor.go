package race

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"example.com/shelflife"
)

// A role is a kind of actor. Its text is what a Result says healed the cache.
type role string

const (
	reader   role = "later read"
	writer   role = "write"
	relay    role = "relay"
	worker   role = "second delete"
	poller   role = "next poll"
	expiry   role = "TTL"
	eviction role = "eviction"
)

// A point is a place at which the lab can hold an actor.
type point string

const (
	nowhere      point = ""
	afterLoad    point = "is [held] before it stores"
	beforeCommit point = "is [held] just before its commit"
	afterCommit  point = "is [held] before it touches the cache"
)

// An actor is a request or a background job. It travels in its context.
type actor struct {
	name     string
	role     role
	instance *instance
	product  int64
	holdAt   point
	// unwatched says that its steps are too many to tell, and that it is never held.
	unwatched bool

	wrote     Box    // what the primary held after its commit
	token     string // the lease that it took
	refusal   string // why its store was refused, until that is on record
	hasRWLock bool
	failures  int   // of its tries to reach Redis
	loaded    int64 // the version that it has read from the database
	hit       bool  // it found its answer in the cache
	spoke     bool  // it has a step on record
	blocked   bool  // and the last one says that it is blocked
	retries   bool  // it was let go from a refusal, and has yet to succeed or be refused again
	done      bool

	within shelflife.Step // the step of guarded's protocol that it is in, if any
	// foreground closes once a reader has answered, or a writer has come to its Sync.
	foreground    chan struct{}
	endForeground func()
}

type actorKey struct{}

// A gate stops one goroutine until the lab opens it.
type gate struct {
	actor *actor
	kind  Kind // Held or Blocked; or Acts for a worker between its rounds
	// steps is the length of the record at the arrival: until that grows, trying again is pointless.
	steps int
	open  chan struct{}
}

// start runs work as a new actor, and returns when everything has come to rest.
func (r *run) start(a *actor, work func(context.Context) error) *actor {
	if !r.ok() {
		return a
	}
	r.mu.Lock()
	a.foreground = make(chan struct{})
	a.endForeground = sync.OnceFunc(func() { close(a.foreground) })
	r.actors = append(r.actors, a)
	r.mu.Unlock()

	watched(r.ctx, func() { r.running.Go(func() { r.perform(a, work) }) })
	r.settle()
	return a
}

func (r *run) perform(a *actor, work func(context.Context) error) {
	if err := work(context.WithValue(r.ctx, actorKey{}, a)); err != nil {
		r.fail(fmt.Errorf("%s: %w", a.name, err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a.done = true
	a.endForeground()
}

// awaitForeground gives guarded's background work, a store or an unlock, one place in the story.
func (r *run) awaitForeground(a *actor) {
	if a.instance != nil && a.instance.member != nil && !a.unwatched && a.foreground != nil {
		select {
		case <-a.foreground:
		case <-r.ctx.Done():
		}
	}
}

// cast numbers the actors of a role.
func (r *run) cast(title string, role role, on *instance, holdAt point) *actor {
	number := 1
	for _, other := range r.actors {
		if other.role == role {
			number++
		}
	}
	return &actor{name: fmt.Sprint(title, " ", number), role: role, instance: on, product: r.id, holdAt: holdAt}
}

// reach holds the actor if this is its point.
func (r *run) reach(ctx context.Context, a *actor, p point) {
	r.mu.Lock()
	hold := a.holdAt == p
	if hold {
		a.within = "" // Each point is at the edge of a step.
		r.record(a, Held, string(p))
	}
	r.mu.Unlock()
	if hold {
		r.wait(ctx, a, Held)
	}
}

// block keeps an actor that was refused from asking again until something has changed.
func (r *run) block(ctx context.Context, a *actor, by string) {
	r.mu.Lock()
	if !a.blocked {
		r.record(a, Blocked, "is [blocked] "+by)
	}
	r.mu.Unlock()
	r.wait(ctx, a, Blocked)
}

func (r *run) wait(ctx context.Context, a *actor, kind Kind) {
	r.mu.Lock()
	g := &gate{actor: a, kind: kind, steps: len(r.steps), open: make(chan struct{})}
	r.gates, a.retries = append(r.gates, g), false
	r.mu.Unlock()
	select {
	case <-g.open:
	case <-ctx.Done():
	case <-r.ctx.Done():
	}
}

// openFirst opens the first gate that matches, if there is one, and waits for what follows to come to rest.
func (r *run) openFirst(matches func(*gate) bool) bool {
	r.mu.Lock()
	i := slices.IndexFunc(r.gates, matches)
	if i >= 0 {
		r.gates[i].actor.retries = r.gates[i].kind == Blocked
		close(r.gates[i].open)
		r.gates = slices.Delete(r.gates, i, i+1)
	}
	r.mu.Unlock()
	if i >= 0 {
		r.rest()
	}
	return i >= 0 && r.ok()
}

// settle lets the blocked actors try again, one at a time, until none gets further.
func (r *run) settle() {
	r.rest()
	for again := true; again; {
		again = r.openFirst(func(g *gate) bool { return g.kind == Blocked && g.steps < r.lastChange() })
	}
}

// lastChange is the length that the record had after the last step that could unblock someone.
func (r *run) lastChange() int {
	n := len(r.steps)
	for n > 0 && r.steps[n-1].Kind != Acts {
		n--
	}
	return n
}

// rest waits until no goroutine of a strategy can go on by itself. An actor
// that is then neither finished nor at a gate is waiting for another, in memory.
func (r *run) rest() {
	r.check(await(r.ctx, "the actors to come to rest", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return !slices.ContainsFunc(r.actors, r.goesOn) && !anyWorking()
	}))

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.actors {
		if r.atLarge(a) && !a.blocked {
			r.record(a, Blocked, "is [blocked] behind another request in its own process")
		}
	}
}

func (r *run) atLarge(a *actor) bool {
	return !a.done && !slices.ContainsFunc(r.gates, func(g *gate) bool { return g.actor == a })
}

// goesOn tells a wait for a timer, which a dump cannot, from a wait for another actor:
// this one is between
// two tries at a lock, is inside one of guarded's steps, or has nobody in its process to wait for.
func (r *run) goesOn(a *actor) bool {
	inTheWay := func(g *gate) bool { return g.actor.instance == a.instance && g.kind != Acts }
	return r.atLarge(a) && (a.retries || a.within != "" || !slices.ContainsFunc(r.gates, inTheWay))
}
