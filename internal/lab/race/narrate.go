package race

// In the words of a step, brackets mark the few that label it in a swimlane.

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"example.com/shelflife/internal/pattern"
)

var brackets = regexp.MustCompile(`\[(.*?)\]`)

// labelled returns the words without their brackets, and the first that were in them.
func labelled(words string) (action, label string) {
	if match := brackets.FindStringSubmatch(words); match != nil {
		label = match[1]
	}
	return brackets.ReplaceAllString(words, "$1"), label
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
func narrate(a *actor, cmds []redis.Cmder, before, after Box) (words, blockedBy string) {
	var parts []string
	var toldEntry bool // One round trip has one before and after, however many of its commands touch the entry.
	for _, cmd := range cmds {
		if redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") || toldEntry && kindChangedBy(cmd) == entryKey {
			continue
		}
		var part, refusedBy string
		switch kindChangedBy(cmd) {
		case entryKey:
			part = narrateEntry(a, cmd, before, after)
		case mutexKey:
			part, refusedBy = narrateMutex(cmd)
		case rwLockKey:
			part, refusedBy = narrateRWLock(a, cmd)
		case markerKey:
			part = "[sets the marker]"
		case queueKey:
			if cmd.Name() == "zadd" {
				part = "[queues] a second delete"
			}
		case otherKey:
		}
		if refusedBy != "" && cmd == cmds[0] {
			blockedBy = refusedBy
		} else if refusedBy != "" { // It came among other commands, and the wait is yet to come.
			part = "finds " + refusedBy + " [taken]"
		}
		if kindChangedBy(cmd) == entryKey && part != "" { // What became of the entry makes the best label.
			toldEntry = true
			for i := range parts {
				parts[i], _ = labelled(parts[i])
			}
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return list(shareVerbs(slices.Compact(parts))), blockedBy
}

// shareVerbs turns "takes this", "takes that" into "takes this and that".
func shareVerbs(parts []string) (shared []string) {
	for len(parts) > 0 {
		verb, _, _ := strings.Cut(strings.TrimPrefix(parts[0], "["), " ")
		group := []string{parts[0]}
		for parts = parts[1:]; len(parts) > 0 && strings.HasPrefix(strings.TrimPrefix(parts[0], "["), verb+" "); parts = parts[1:] {
			group = append(group, strings.Replace(parts[0], verb+" ", "", 1))
		}
		shared = append(shared, list(group))
	}
	return shared
}

func list(parts []string) string {
	if n := len(parts) - 1; n > 0 {
		return strings.Join(parts[:n], ", ") + " and " + parts[n]
	}
	return strings.Join(parts, "")
}

func narrateMutex(cmd redis.Cmder) (words, refusedBy string) {
	switch yes, _ := granted(cmd); {
	case cmd.Name() == "set" && yes:
		return "[takes the mutex]", ""
	case cmd.Name() == "set":
		return "", "the mutex"
	case yes:
		return "[releases the mutex]", ""
	default:
		return "", ""
	}
}

func narrateRWLock(a *actor, cmd redis.Cmder) (words, refusedBy string) {
	mine, theirs := "the read lock", "the write lock"
	if a.role == writer {
		mine, theirs = theirs, "the read/write lock"
	}
	switch yes, no := granted(cmd); {
	case cmd.Name() != "hdel" && yes:
		a.hasRWLock = true
		return "[takes " + mine + "]", ""
	case cmd.Name() != "hdel" && no:
		return "", theirs
	case cmd.Name() == "hdel" && a.blocked:
		return "has waited long enough, and [goes on] without " + mine, ""
	case cmd.Name() == "hdel" && a.hasRWLock:
		a.hasRWLock = false
		return "[releases " + mine + "]", ""
	default:
		return "", ""
	}
}

func narrateEntry(a *actor, cmd redis.Cmder, before, after Box) string {
	stored, refused := granted(cmd)
	changed := before.Holds != after.Holds || before.Version != after.Version
	var cancels string
	if before.Token != "" && after.Token == "" && a.role != reader {
		cancels = ", which cancels " + before.Token
	}

	switch {
	case cmd.Name() == "pexpire":
		a.hit = true
		return "[hits], and renews the TTL"
	case a.role == reader && a.loaded == 0:
		return narrateLease(a, before, after)
	case a.role == reader && refused:
		a.refusal = whyRefused(a, before)
		return fmt.Sprintf("is not allowed to store %s ([refused]: %s)", versionName(a.loaded), a.refusal)
	case a.role == reader && after.Holds == Nothing:
		return "[gives up] " + before.Token
	case after.Outdated && stored:
		return fmt.Sprintf("[stores %s] (%s), which the log has outdated already", after, after.Price)
	case after.Holds == Row && before.Holds == Row && changed:
		return fmt.Sprintf("[stores %s] (%s) over %s", after, after.Price, before)
	case after.Holds == Row && stored:
		return fmt.Sprintf("[stores %s] (%s)", after, after.Price)
	case after.Holds == NotFound:
		return "[stores " + versionName(after.Version) + "]"
	case after.Holds == Tombstone && changed:
		return "leaves a [tombstone at " + versionName(after.Version) + "]" + cancels
	case after.Holds == Nothing && changed:
		return "[deletes] the key" + cancels
	case after.Holds == Nothing:
		return "[deletes] the key (it was empty)"
	case refused:
		a.refusal = "the cache has seen " + versionName(before.Version)
		return "is [refused] because " + a.refusal
	default:
		return "[invalidates] the key, to no effect" + strings.Replace(cancels, ", which cancels", " but to cancel", 1)
	}
}

// narrateLease is for a reader that asks for a lease, which one alone gets.
func narrateLease(a *actor, before, after Box) string {
	if after.Token == "" || after.Token == before.Token {
		return ""
	}
	a.token = after.Token
	return "[takes " + after.Token + "]"
}

func whyRefused(a *actor, before Box) string {
	switch {
	case a.token != "" && before.Token == "":
		return "its " + a.token + " is gone"
	case a.token != before.Token:
		return "the key holds " + before.Token + ", not its " + a.token
	case before.Version > a.loaded:
		return "the cache has seen " + versionName(before.Version)
	default:
		return "that version is there already"
	}
}

func versionName(version int64) string {
	if version == pattern.Absent {
		return `"not found"`
	}
	return fmt.Sprint("v", version)
}
