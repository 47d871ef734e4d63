package race

import (
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/cache"
)

// A keyKind says what a Redis key is for.
type keyKind int

const (
	entryKey keyKind = iota
	mutexKey
	rwLockKey
	markerKey
	queueKey
)

func kindOf(key string) keyKind {
	switch {
	case strings.HasSuffix(key, ":mutex"):
		return mutexKey
	case strings.HasSuffix(key, ":rw"):
		return rwLockKey
	case strings.HasSuffix(key, ":marker"):
		return markerKey
	case strings.Contains(key, "{queue}"):
		return queueKey
	default:
		return entryKey
	}
}

// keyOf returns the key of ours that a command names, or "".
func keyOf(cmd redis.Cmder) string {
	for _, arg := range cmd.Args() {
		if key, _ := arg.(string); strings.HasPrefix(key, prefix+":{") {
			return key
		}
	}
	return ""
}

func mayChange(cmd redis.Cmder) bool {
	return keyOf(cmd) != "" && !slices.Contains([]string{"get", "hmget", "exists", "zrange"}, cmd.Name())
}

// granted reads the yes or no of a lock or a store. A command that failed has neither.
func granted(cmd redis.Cmder) (yes, no bool) {
	switch cmd := cmd.(type) {
	case *redis.BoolCmd:
		return cmd.Val(), !cmd.Val()
	case *redis.Cmd:
		return cmd.Val() == int64(1) || cmd.Val() == "OK", cmd.Val() == int64(0) || cmd.Val() == "refused"
	default:
		return false, false
	}
}

// narrate puts one round trip into words, from its replies and from what it did to the entry.
func narrate(a *actor, cmds []redis.Cmder, before, after Box) (action, blockedBy string) {
	var actions []string
	for _, cmd := range cmds {
		var action string
		switch kindOf(keyOf(cmd)) {
		case entryKey:
			action = narrateEntry(a, cmd, before, after)
		case mutexKey:
			action, blockedBy = narrateMutex(cmd)
		case rwLockKey:
			action, blockedBy = narrateRWLock(a, cmd)
		case markerKey:
			action = "sets the marker"
		case queueKey:
			if cmd.Name() == "zadd" {
				action = "queues a second delete"
			}
		}
		if action != "" {
			actions = append(actions, action)
		}
	}
	return strings.Join(slices.Compact(actions), " and "), blockedBy
}

func narrateMutex(cmd redis.Cmder) (action, blockedBy string) {
	switch yes, _ := granted(cmd); {
	case cmd.Name() == "set" && yes:
		return "takes the mutex", ""
	case cmd.Name() == "set":
		return "", "by the mutex"
	case yes:
		return "releases the mutex", ""
	default:
		return "", ""
	}
}

func narrateRWLock(a *actor, cmd redis.Cmder) (action, blockedBy string) {
	mine, theirs := "the read lock", "the write lock"
	if a.role == writer {
		mine, theirs = theirs, "the read/write lock"
	}
	release, isRelease := cmd.(*redis.IntCmd)
	switch yes, no := granted(cmd); {
	case yes:
		return "takes " + mine, ""
	case no:
		return "", "by " + theirs
	case isRelease && a.blocked:
		return "has waited long enough, and goes on without " + mine, ""
	case isRelease && release.Val() > 0:
		return "releases " + mine, ""
	default:
		return "", ""
	}
}

func narrateEntry(a *actor, cmd redis.Cmder, before, after Box) string {
	stored, refused := granted(cmd)
	changed := before.Holds != after.Holds || before.Version != after.Version
	var cancels string
	if before.claim != "" && after.claim == "" && a.role != reader {
		cancels = ", which cancels the " + before.claim
	}

	switch {
	case cmd.Name() == "pexpire":
		a.hit = true
		return "hits, and renews the TTL"
	case a.role == reader && a.loaded == 0: // It is asking for a lease or a ticket.
		if after.claim != before.claim {
			return "takes a " + after.claim
		}
		return ""
	case a.role == reader && refused:
		return "is not allowed to store " + versionName(a.loaded)
	case a.role == reader && after.Holds == Nothing:
		return "gives up its " + before.claim
	case after.Holds == Row && before.Holds == Row && changed:
		return fmt.Sprintf("stores %s over %s", after, before)
	case after.Holds == Row && stored, after.Holds == NotFound:
		return "stores " + versionName(after.Version)
	case after.Holds == Tombstone && changed:
		return "leaves a tombstone at " + versionName(after.Version) + cancels
	case after.Holds == Nothing && changed:
		return "deletes the key" + cancels
	case after.Holds == Nothing:
		return "deletes the key (it was empty)"
	default:
		return "invalidates the key, to no effect"
	}
}

func versionName(version int64) string {
	if version == cache.Absent {
		return `"not found"`
	}
	return fmt.Sprint("v", version)
}
