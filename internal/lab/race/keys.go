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
	otherKey keyKind = iota // one that no story needs
	entryKey
	markerKey
	mutexKey
	rwLockKey
	queueKey
)

// parseKey reads "<prefix>:{<product>}<suffix>". Guarded puts its cache's name before the product.
func parseKey(name string) (kind keyKind, product int64) {
	_, rest, _ := strings.Cut(name, "{")
	subject, suffix, _ := strings.Cut(rest, "}")
	product, err := strconv.ParseInt(subject[strings.LastIndex(subject, ":")+1:], 10, 64)
	switch {
	case subject == "queue":
		return queueKey, 0
	case err != nil:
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

// kindChangedBy returns the kind of key that a command may change.
func kindChangedBy(cmd redis.Cmder) keyKind {
	position := 1
	if strings.HasPrefix(cmd.Name(), "eval") {
		position = 3
	}
	if len(cmd.Args()) <= position || slices.Contains([]string{"get", "pttl", "exists", "zrange", "publish"}, cmd.Name()) {
		return otherKey
	}
	name, _ := cmd.Args()[position].(string)
	kind, _ := parseKey(name)
	return kind
}
