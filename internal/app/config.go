package app

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"time"

	"example.com/shelflife"
	"example.com/shelflife/internal/pattern"
)

// Config is everything that an instance needs. The tags make each field a flag
// and an environment variable.
type Config struct {
	Servers  `embed:""`
	Settings `embed:""`

	// AllowMistakes admits the strategies that exist only to show a bug.
	AllowMistakes bool         `kong:"-"`
	Logger        *slog.Logger `kong:"-"`
	// OpenCache, if set, stands in for the strategy and its relay. So the benchmark's peers run in the same service.
	OpenCache func(*Catalog) (pattern.Cache, error) `kong:"-"`
}

// Database says where the primary is.
type Database struct {
	DatabaseURL       string `env:"DATABASE_URL" placeholder:"URL" help:"The Postgres primary: postgres://user:password@host:5432/database."`
	DatabaseDirectURL string `env:"DATABASE_DIRECT_URL" placeholder:"URL" help:"The primary itself, for migrations and the relay, if DATABASE_URL leads to a pooler."`
}

// DirectURL is for work that needs a session of its own.
func (d Database) DirectURL() string { return cmp.Or(d.DatabaseDirectURL, d.DatabaseURL) }

// Servers says where a catalog lives.
type Servers struct {
	Database `embed:""`

	DatabaseReplicaURL string        `env:"DATABASE_REPLICA_URL" placeholder:"URL" help:"A streaming replica, for misses and lists. Optional."`
	RedisURL           string        `env:"REDIS_URL" placeholder:"URL" help:"Redis: redis://:password@host:6379/0. Use rediss for TLS, and add +sentinel or +cluster to the scheme for those."`
	RedisCAFile        string        `env:"REDIS_CA_FILE" name:"redis-ca-file" placeholder:"FILE" help:"The authorities to trust for rediss, if not the system's."`
	RedisTimeout       time.Duration `env:"REDIS_TIMEOUT" default:"200ms" help:"How long a call to Redis may take before the request goes on without it."`
	CachePrefix        string        `env:"CACHE_PREFIX" placeholder:"PREFIX" help:"Starts every Redis key. By default it comes from the database."`

	// Tracer, if set, traces each request, and the calls to these servers that it makes.
	Tracer Tracer `kong:"-"`
}

// Settings says how an instance behaves.
type Settings struct {
	Changes `embed:""`

	ListenAddr     string        `env:"LISTEN_ADDR" default:"127.0.0.1:8080" help:"Where to serve HTTP. Any address but loopback needs a token."`
	APIToken       string        `env:"API_TOKEN" placeholder:"TOKEN" help:"The bearer token that writes need."`
	CacheStrategy  string        `env:"CACHE_STRATEGY" default:"guarded" help:"The caching pattern. Stop every instance before you change it."`
	CacheTTL       time.Duration `env:"CACHE_TTL" default:"10m" help:"The longest life of a cached product."`
	NearCacheTTL   time.Duration `env:"NEAR_CACHE_TTL" default:"100ms" help:"The lease: how long the instance answers from its cache before it must ask the primary what has changed. At most 1s; 0 asks before each read."`
	NearCacheBytes int64         `env:"NEAR_CACHE_BYTES" placeholder:"BYTES" help:"The most memory that copies of entries may take. Default: 33554432, which is 32 MiB."`
	StaleIfError   time.Duration `env:"STALE_IF_ERROR" placeholder:"DURATION" help:"For how long reads go on, marked unverified, while the primary cannot be reached. By default they get 503."`
	RebuildWait    time.Duration `env:"REBUILD_WAIT" default:"3s" help:"How long a miss waits for another instance's load of the same product."`
	MaxWaiting     int           `env:"MAX_WAITING" default:"2048" help:"How many misses, and how many lists and writes, may wait for Postgres. Further ones get 503."`
	DrainDelay     time.Duration `env:"DRAIN_DELAY" default:"${drain=5s}" help:"How long the instance serves on, unready, after SIGTERM. Longer than your balancer takes to notice."`
	Migrate        bool          `env:"MIGRATE" default:"true" negatable:"" help:"Bring the schema up to date at start."`
	Seed           bool          `env:"SEED" default:"${seed=false}" negatable:"" help:"Add the sample products, once."`

	Operations `embed:""`
}

// Check reports a missing URL.
func (d Database) Check() error {
	if d.DatabaseURL == "" {
		return errors.New("DATABASE_URL is not set: point it at your Postgres primary, or try `server dev`, which brings its own")
	}
	return nil
}

// Check reports every setting that is missing or out of range.
func (s Servers) Check() error {
	return errors.Join(
		s.Database.Check(),
		require(s.RedisURL != "", "REDIS_URL is not set: write redis://:password@host:6379/0"),
		require(s.RedisTimeout >= time.Millisecond, "REDIS_TIMEOUT must be 1ms or more"),
		require(!strings.ContainsAny(s.CachePrefix, "{}"), "CACHE_PREFIX must not contain braces, which would put the whole cache in one Cluster slot"),
	)
}

// Check reports every setting that is out of range or at odds with another.
func (s Settings) Check() error {
	return errors.Join(
		s.checkListenAddr(),
		s.checkOperations(),
		require(s.APIToken == strings.TrimSpace(s.APIToken), "API_TOKEN starts or ends with white space, which no client can send"),
		require(s.CacheTTL >= time.Millisecond, "CACHE_TTL must be 1ms or more"),
		require(s.NearCacheTTL == 0 || s.NearCacheTTL >= time.Millisecond, "NEAR_CACHE_TTL must be 1ms or more, or 0 to ask the primary before each read"),
		require(s.NearCacheTTL <= shelflife.MaxLease, fmt.Sprint("NEAR_CACHE_TTL must be ", shelflife.MaxLease, " or less, as a write waits that long for an instance that does not answer")),
		require(s.StaleIfError >= 0, "STALE_IF_ERROR must not be negative"),
		require(s.NearCacheBytes >= 0, "NEAR_CACHE_BYTES must not be negative"),
		require(s.RebuildWait > 0, "REBUILD_WAIT must be positive"),
		require(s.DrainDelay >= 0, "DRAIN_DELAY must not be negative"),
		require(s.MaxWaiting > 0, "MAX_WAITING must be 1 or more"),
	)
}

func (s Settings) checkListenAddr() error {
	addr, err := net.ResolveTCPAddr("tcp", s.ListenAddr)
	if err != nil {
		return fmt.Errorf("LISTEN_ADDR must be host:port, such as 127.0.0.1:8080: %w", err)
	}
	if s.APIToken == "" && list(s.APITokens) == nil && !addr.IP.IsLoopback() {
		return fmt.Errorf("LISTEN_ADDR %q is open to the network: set API_TOKEN, or listen on 127.0.0.1", s.ListenAddr)
	}
	return nil
}

func require(holds bool, otherwise string) error {
	if holds {
		return nil
	}
	return errors.New(otherwise)
}
