package race

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"example.com/shelflife/changes"
)

// answerPatience is how long a Sync waits for a member that its message can reach.
const answerPatience = 10 * time.Second

var errDead = errors.New("the instance is dead")

// A steadyLog puts guarded's lease on the story's time. That stands still between two moves, while the
// hub goes on polling by the real clock. So a poll is told that nothing has happened since the last,
// unless the lab has opened the way to the primary: for a Sync, or because time has passed.
type steadyLog struct {
	changes.Log
	instance *instance

	mu       sync.Mutex
	opened   int
	own      string       // the member's name
	last     changes.Poll // of the primary
	begun    int          // polls so far
	answered int          // the number of the last poll that the primary answered
	applied  int          // and of the last such poll that the hub has dealt with
}

// open lets polls reach the primary until the result is called.
func (l *steadyLog) open() (shut func()) {
	add := func(n int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.opened += n
	}
	add(1)
	return func() { add(-1) }
}

// awaitPoll returns once the hub has applied a new poll of the primary.
func (l *steadyLog) awaitPoll(ctx context.Context) error {
	shut := sync.OnceFunc(l.open())
	defer shut()
	l.mu.Lock()
	before := l.begun
	l.mu.Unlock()
	return await(ctx, "a poll", func() bool {
		l.mu.Lock()
		answered, applied := l.answered > before, l.applied > before
		l.mu.Unlock()
		if answered {
			shut()
		}
		return applied
	})
}

func (l *steadyLog) Poll(ctx context.Context, era uint64, since changes.Snapshot) (poll changes.Poll, err error) {
	if l.instance.dead.Load() {
		return poll, errDead
	}
	l.mu.Lock()
	l.begun++
	l.applied = l.answered // A hub sends one poll at a time.
	poll, opened, own := l.last, l.opened > 0, l.own
	l.mu.Unlock()

	if opened {
		if poll, err = l.Log.Poll(ctx, era, since); err != nil {
			return poll, err
		}
		l.mu.Lock()
		l.last, l.answered = poll, l.begun
		l.mu.Unlock()
	} else {
		poll.Snapshot, poll.Since, poll.Changes, poll.Position = since, since.Clock(), nil, 0
	}

	// On a busy machine an answer can take longer than a lease, and the Sync would tell of a silence that is not in the story.
	poll.Members = slices.Clone(poll.Members)
	for i, member := range poll.Members {
		if member.Name != own && l.instance.reachesPeer() {
			poll.Members[i].Lease = answerPatience
		}
	}
	return poll, nil
}

func (l *steadyLog) Join(ctx context.Context, name string, lease time.Duration) error {
	l.mu.Lock()
	l.own = name
	l.mu.Unlock()
	return l.Log.Join(ctx, name, lease)
}

// Mark does nothing: evicting a silent member goes by the real clock, and is in no story.
func (*steadyLog) Mark(context.Context, []string, string) error { return nil }

// Prune does nothing, as each run starts with an empty log.
func (*steadyLog) Prune(context.Context, time.Duration) error { return nil }
