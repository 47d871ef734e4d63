package torture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/pg"
)

const profilesSchema = `
	CREATE TABLE users (user_id bigint PRIMARY KEY, mark bigint NOT NULL, edits bigint NOT NULL DEFAULT 1);
	CREATE TABLE addresses (LIKE users INCLUDING ALL);
	CREATE TABLE orders (id bigserial PRIMARY KEY, user_id bigint NOT NULL, mark bigint NOT NULL);
	ALTER TABLE orders REPLICA IDENTITY FULL;
	CREATE VIEW profiles AS
		SELECT user_id AS id, u.edits + coalesce(a.edits, 0) AS edits,
			ARRAY[u.mark, coalesce(a.mark, 0)] AS marks, ARRAY(SELECT mark FROM orders WHERE user_id = u.user_id) AS orders
		FROM users u LEFT JOIN addresses a USING (user_id)`

// profileEdits is the statement that changes a profile in each table. It takes the id and a mark.
var profileEdits = map[string]string{
	"users":     `INSERT INTO users VALUES ($1, $2) ON CONFLICT (user_id) DO UPDATE SET mark = $2, edits = users.edits + 1`,
	"addresses": `INSERT INTO addresses VALUES ($1, $2) ON CONFLICT (user_id) DO UPDATE SET mark = $2, edits = addresses.edits + 1`,
	"orders":    `INSERT INTO orders (user_id, mark) VALUES ($1, $2)`,
}

// A profile is a value from three tables. Its cache is given no version, so the ticket alone guards it.
type profile struct {
	ID, Edits     int64
	Marks, Orders []int64
}

// asItem lets the checks of a product judge it: each write adds one to the version, and the price sums up their marks.
func (p profile) asItem() item {
	it := item{ID: p.ID, Version: p.Edits + int64(len(p.Orders))}
	for _, mark := range append(p.Marks, p.Orders...) {
		it.Price += mark
	}
	return it
}

func loadProfiles(ctx context.Context, q pg.Querier, ids []int64) (map[int64]profile, error) {
	rows, _ := q.Query(ctx, `SELECT * FROM profiles WHERE id = ANY ($1)`, ids)
	loaded, err := pgx.CollectRows(rows, pgx.RowToStructByPos[profile])
	byID := map[int64]profile{}
	for _, p := range loaded {
		byID[p.ID] = p
	}
	return byID, err
}

// profileService is an adopter of the library, with its own hub, pools and relay.
type profileService struct {
	hub      *shelflife.Hub
	primary  *pgxpool.Pool
	profiles *shelflife.Cache[int64, profile]
}

// serveProfiles returns the service's URL. What it opens lasts as long as the process.
func serveProfiles(ctx context.Context, config app.Config) (url string, err error) {
	var s profileService
	var reads pg.Options
	client, err := redisconn.Open(redisconn.Options{URL: config.RedisURL})
	if err != nil {
		return "", err
	}
	if s.primary, err = pgxpool.New(ctx, config.DatabaseURL); err == nil && config.DatabaseReplicaURL != "" {
		reads.Replica, err = pgxpool.New(ctx, config.DatabaseReplicaURL)
	}
	if err != nil {
		return "", err
	}
	db, err := pg.New(ctx, s.primary, reads)
	if err != nil {
		return "", err
	}
	s.hub, err = shelflife.New(client, shelflife.Options{Prefix: "profiles", NearTTL: cmp.Or(config.NearCacheTTL, shelflife.Off), Logger: config.Logger})
	if err != nil {
		return "", err
	}
	s.profiles = shelflife.Define(s.hub, "profile", pg.Loader(db, loadProfiles))

	starting, cancel := context.WithTimeout(ctx, 2*time.Second) // Past that, the relay goes on trying.
	defer cancel()
	relay, err := s.hub.Follow(starting, pg.Slot(config.DatabaseURL),
		s.profiles.From("users", "user_id"), s.profiles.From("addresses", "user_id"), s.profiles.From("orders", "user_id"))
	if relay == nil {
		return "", err
	}

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /profiles/{id}", s.read)
	mux.HandleFunc("POST /profiles/{id}/{table}/{mark}", s.write)
	go func() { panic(http.Serve(listener, mux)) }()
	return "http://" + listener.Addr().String(), nil
}

func (s *profileService) read(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64)
	got, err := s.profiles.Read(r.Context(), id)
	status := "shelflife; fwd=" + string(got.Tier)
	if got.Tier == shelflife.Near || got.Tier == shelflife.Redis {
		status = "shelflife; hit; detail=" + string(got.Tier)
	} else if got.Stored {
		status += "; stored"
	}
	w.Header().Set("Cache-Status", status)
	switch it := got.Value.asItem(); {
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !got.Found:
		w.WriteHeader(http.StatusNotFound)
	default:
		fmt.Fprintf(w, `{"id":%d,"version":%d,"price_minor":%d,"name":%q}`, it.ID, it.Version, it.Price, nameAt(it.Price))
	}
}

func (s *profileService) write(w http.ResponseWriter, r *http.Request) {
	id, idErr := strconv.ParseInt(r.PathValue("id"), 10, 64)
	mark, markErr := strconv.ParseInt(r.PathValue("mark"), 10, 64)
	if errors.Join(idErr, markErr) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	deferred, err := pg.Write(ctx, s.hub, s.primary, func(tx pg.Tx) error {
		tx.Touch(s.profiles.Key(id))
		tx.Queue(profileEdits[r.PathValue("table")], id, mark)
		return nil
	})
	if deferred {
		w.Header().Set("Cache-Invalidation", "deferred")
	}
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
