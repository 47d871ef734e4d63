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
	// relayName is the relay's name in pg_stat_activity and pg_stat_replication.
	relayName = "shelflife_relay"
)

// SlotSource reads changes from a logical replication slot on the primary. The
// instance that holds the slot does the work, which needs no other election.
//
// It makes and mends its own slot, publication and table of notes, and never alters yours.
type SlotSource struct {
	// URL leads to the primary, directly or through a pooler that passes on replication connections.
	URL string
	// ReplicaURL, if set, is a standby on Postgres 16 or later whose own log is read. A key is
	// then invalidated only once that server has the change, however far behind it is.
	ReplicaURL string
	// NotesTable holds what one holder of the slot leaves for the next. Default shelflife_relay_state.
	NotesTable string
}

// Slot returns the source for Hub.Follow that reads the log of the primary at url.
func Slot(url string) SlotSource {
	return SlotSource{URL: url}
}

// SlotName gives the name of the slot, and of the publication, for a cache's key prefix.
func SlotName(prefix string) string { return "shelflife_" + shortHash(prefix) }

// ErrSlotInUse is the error of DropSlot while a relay holds the slot.
var ErrSlotInUse = errors.New("the slot is in use")

// DropSlot drops the slot and the publication of a key prefix, so that the primary
// keeps no WAL for them. Any relay that still runs creates them again.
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
	_, err = f.pool.Exec(ctx, "DROP PUBLICATION IF EXISTS "+f.slot)
	return err
}

// A slotFeed is one instance's use of a slot.
type slotFeed struct {
	// pool is the feed's own, so that an application that has used up its connections does not stall it.
	pool *pgxpool.Pool
	// host leads to the server that has the slot. It is pool, unless that server is a replica.
	host       *pgxpool.Pool
	slot       string
	notesTable string
	tables     []followedTable
	// planHash tells the instances that follow the same things from those that do not.
	planHash string

	hold atomic.Pointer[slotHold] // nil unless this instance streams
	// Only Check uses these.
	proof      slotProof
	identified identifiedSystem
}

// A followedTable is all that the plan asks of one table.
type followedTable struct {
	name string
	keys []relay.Table // read from its rows in the log
}

// Open implements shelflife.Source.
func (s SlotSource) Open(plan relay.Plan) (relay.Feed, error) {
	f, err := s.open(plan)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func (s SlotSource) open(plan relay.Plan) (*slotFeed, error) {
	var tables []followedTable
	table := func(name string) *followedTable {
		if !slices.ContainsFunc(tables, func(t followedTable) bool { return t.name == name }) {
			tables = append(tables, followedTable{name: name})
		}
		return &tables[slices.IndexFunc(tables, func(t followedTable) bool { return t.name == name })]
	}
	for _, keys := range plan.Tables {
		t := table(keys.Name)
		t.keys = append(t.keys, keys)
	}
	slices.SortFunc(tables, func(a, b followedTable) int { return cmp.Compare(a.name, b.name) })
	for _, t := range tables {
		if parts := strings.Split(t.name, "."); len(parts) > 2 || slices.Contains(parts, "") {
			return nil, fmt.Errorf("%q is not the name of a table: write table or schema.table", t.name)
		}
	}

	f, err := openSlotFeed(s.URL, plan.Name)
	if err != nil {
		return nil, err
	}
	if s.ReplicaURL != "" {
		if f.host, err = openRelayPool(s.ReplicaURL, nil); err != nil {
			f.pool.Close()
			return nil, err
		}
	}
	f.tables, f.planHash = tables, shortHash(fmt.Sprintf("%+v", tables))
	f.notesTable = quoteTable(cmp.Or(s.NotesTable, "shelflife_relay_state"))
	return f, nil
}

func openSlotFeed(url, prefix string) (*slotFeed, error) {
	pool, err := openRelayPool(url, pgconn.ValidateConnectTargetSessionAttrsReadWrite)
	return &slotFeed{pool: pool, host: pool, slot: SlotName(prefix)}, err
}

func openRelayPool(url string, validate pgconn.ValidateConnectFunc) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(strings.TrimSpace(url)) // A secret from a file ends in a newline.
	if err != nil {
		// pgx's message quotes the URL, and cannot always find the password in a malformed one.
		return nil, errors.New("cannot parse the slot's URL: write postgres://user:password@host:5432/database, with special characters percent-encoded")
	}
	// One each for the checks, the stream and the purges. A short life makes them follow an address that has moved.
	config.MaxConns, config.MinConns, config.MinIdleConns, config.MaxConnLifetime = 3, 0, 0, 5*time.Second
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, slotQueryTimeout)
	conn.ValidateConnect = validate
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // Any pooler can pass this on.
	conn.RuntimeParams["application_name"] = relayName
	return pgxpool.NewWithConfig(context.Background(), config)
}

func (f *slotFeed) Close() {
	f.pool.Close()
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
		cure = "the relay's role needs REPLICATION, CREATE on the database and the schema, ownership of the tables, and EXECUTE on any function named here"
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
