package race

import (
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// A keyKind says what a Redis key is for.
type keyKind int

const (
	otherKey keyKind = iota // such as guarded's journal, which no story needs
	entryKey
	markerKey
	mutexKey
	rwLockKey
	queueKey
)

// parseKey reads "<prefix>:{<product>}<suffix>".
func parseKey(name string) (kind keyKind, product int64) {
	_, rest, _ := strings.Cut(name, "{")
	subject, suffix, _ := strings.Cut(rest, "}")
	product, err := strconv.ParseInt(strings.TrimPrefix(subject, withFee+":"), 10, 64)
	switch {
	case subject == "queue":
		return queueKey, 0
	case err != nil, strings.HasSuffix(suffix, ":probe"):
		return otherKey, 0
	case strings.HasSuffix(suffix, ":mutex"):
		return mutexKey, product
	case strings.HasSuffix(suffix, ":rw"):
		return rwLockKey, product
	case strings.HasSuffix(suffix, ":marker"):
		return markerKey, product
	default:
		return entryKey, product
	}
}

// changes returns the kind of key that a command may change.
func changes(cmd redis.Cmder) keyKind {
	position := 1
	if strings.HasPrefix(cmd.Name(), "eval") {
		position = 3
	}
	if len(cmd.Args()) <= position || slices.Contains([]string{"get", "hmget", "pttl", "exists", "zrange"}, cmd.Name()) {
		return otherKey
	}
	name, _ := cmd.Args()[position].(string)
	kind, _ := parseKey(name)
	return kind
}
