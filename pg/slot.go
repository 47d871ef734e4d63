package pg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife/relay"
)

const (
	// slotTick paces the reports to Postgres.
	slotTick         = 250 * time.Millisecond
	slotQueryTimeout = 3 * time.Second
	// transactionPatience bounds each wait for someone else's transaction. The
	// slot holds WAL meanwhile, and a temporary one has no other bound.
	transactionPatience = 30 * time.Second
	// relayName begins the relay's name in pg_stat_activity and pg_stat_replication.
	relayName = "shelflife_relay"
)

// SlotSource reads changes from Postgres's WAL, through a logical replication slot.
// The instance that holds the slot does the work, which needs no other election.
//
// It makes its own publication and slot, and never alters your tables. The slot is temporary,
// so it keeps no WAL once its holder has gone, and the next holder begins with a purge.
type SlotSource struct {
	// URL leads to the primary, directly or through a pooler that passes on replication connections.
	URL string
	// ReplicaURL, if set, is a standby on Postgres 16 or later whose own WAL is read. A key is
	// then invalidated only once that server has the change, however far behind it is.
	ReplicaURL string
}

// Slot returns the source for Hub.Follow that reads the WAL of the primary at url.
func Slot(url string) SlotSource { return SlotSource{URL: url} }

// SlotName gives the name of the slot, and of the publication, for a cache's key prefix.
func SlotName(prefix string) string { return "shelflife_" + shortHash(prefix) }

// ErrSlotInUse is the error of DropSlot while a relay holds the slot.
var ErrSlotInUse = errors.New("the slot is in use")

// DropSlot drops the publication that the relays of a key prefix have left, and any idle
// slot by that name. A relay that still runs creates them again.
func DropSlot(ctx context.Context, url, prefix string) error {
	f, err := openSlotFeed(url, prefix)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.dropSlot(ctx); sqlStateIs(err, pgerrcode.ObjectInUse) {
		return fmt.Errorf("%s: %w", f.slot, ErrSlotInUse)
	} else if err != nil {
		return err
	}
	_, err = f.primary.Exec(ctx, "DROP PUBLICATION IF EXISTS "+f.slot)
	return err
}

// A slotFeed is one instance's use of a slot.
type slotFeed struct {
	// primary is the feed's own pool, so that an application that has used up its connections does not stall it.
	// host leads to the server that has the slot. It is the same pool, unless that server is a replica.
	primary, host *pgxpool.Pool
	slot          string
	tables        []relay.Table
	// holderName is this instance's name while it streams. It tells the others whether it follows their tables.
	holderName string

	hold atomic.Pointer[slotHold] // nil unless this instance streams
	goal slotGoal                 // only Check uses it
}

// Open implements relay.Source.
func (s SlotSource) Open(plan relay.Plan) (relay.Feed, error) {
	f, err := openSlotFeed(s.URL, plan.Name)
	if err != nil {
		return nil, err
	}
	if s.ReplicaURL != "" {
		if f.host, err = openRelayPool(s.ReplicaURL, nil); err != nil {
			f.primary.Close()
			return nil, err
		}
	}
	f.tables, f.holderName = plan.Tables, relayName+"_"+shortHash(fmt.Sprintf("%+v", plan.Tables))
	return f, nil
}

func openSlotFeed(url, prefix string) (*slotFeed, error) {
	pool, err := openRelayPool(url, pgconn.ValidateConnectTargetSessionAttrsReadWrite)
	return &slotFeed{primary: pool, host: pool, slot: SlotName(prefix)}, err
}

func openRelayPool(url string, validate pgconn.ValidateConnectFunc) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(strings.TrimSpace(url)) // A secret from a file ends in a newline.
	if err != nil {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("cannot parse the slot's URL: write postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	// One each for the checks, the stream and the heartbeat. A short life makes them follow an address that has moved.
	config.MaxConns, config.MinConns, config.MinIdleConns, config.MaxConnLifetime = 3, 0, 0, 5*time.Second
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, slotQueryTimeout)
	conn.ValidateConnect = validate
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // Any pooler can pass this on.
	conn.RuntimeParams["application_name"] = relayName
	return pgxpool.NewWithConfig(context.Background(), config)
}

func (f *slotFeed) Close() {
	f.primary.Close()
	f.host.Close()
}

// slotExec runs a brief statement.
func slotExec(ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, slotQueryTimeout)
	defer cancel()
	_, err := pool.Exec(ctx, sql, args...)
	return err
}

// slotRows runs a brief query, whose columns are the fields of T in order.
func slotRows[T any](ctx context.Context, pool *pgxpool.Pool, sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, slotQueryTimeout)
	defer cancel()
	rows, _ := pool.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// explainRefusal turns the answers of Postgres that another try will not change into a SetupError.
func explainRefusal(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	var cure string
	switch refusal.Code {
	case pgerrcode.InsufficientPrivilege:
		cure = "the relay's role needs REPLICATION, CREATE on the database, ownership of the tables, and EXECUTE on any function named here"
	case pgerrcode.InvalidAuthorizationSpecification, pgerrcode.InvalidPassword, pgerrcode.InvalidCatalogName:
		cure = "check the role, the password and the database in the URL, and pg_hba.conf"
	case pgerrcode.ConfigurationLimitExceeded:
		cure = "raise max_replication_slots, or drop a slot that is not used"
	default:
		return err
	}
	return &relay.SetupError{Problem: refusal.Error(), Cure: cure}
}

func sqlStateIs(err error, codes ...string) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pgErr.Code)
}

func quoteTable(name string) string { return pgx.Identifier(strings.Split(name, ".")).Sanitize() }

func shortHash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:8])
}
