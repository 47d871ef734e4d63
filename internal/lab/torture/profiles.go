package torture

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/internal/app"
	"example.com/shelflife/internal/redisconn"
	"example.com/shelflife/pg"
)

// A profile is a join of three tables, shaped so that the checks of a product can judge it:
// each write adds one to its version, and its price sums up the writes' marks.
const (
	profilesView = `CREATE OR REPLACE VIEW profiles AS
		SELECT user_id AS id, u.edits + coalesce(a.edits, 0) + coalesce(o.edits, 0) AS version,
			u.mark + coalesce(a.mark, 0) + coalesce(o.mark, 0) AS price, u.club
		FROM users u LEFT JOIN addresses a USING (user_id)
		LEFT JOIN (SELECT user_id, count(*) AS edits, sum(mark)::bigint AS mark FROM orders GROUP BY user_id) o USING (user_id);`
	profilesSchema = `
		CREATE TABLE users (user_id bigint PRIMARY KEY, mark bigint NOT NULL, edits bigint NOT NULL DEFAULT 1, club text NOT NULL);
		CREATE TABLE addresses (user_id bigint PRIMARY KEY, mark bigint NOT NULL, edits bigint NOT NULL DEFAULT 1, club text);
		CREATE TABLE orders (id bigserial PRIMARY KEY, user_id bigint NOT NULL, mark bigint NOT NULL, club text);
		CREATE INDEX ON users (club);
		CREATE INDEX ON orders (user_id);` + profilesView
)

// profileEdits is the statements that change a profile. Each takes the id, a mark and a club.
var profileEdits = map[string]string{
	"create": `INSERT INTO users (user_id, mark, club) VALUES ($1, $2, $3)`,
	"move":   `UPDATE users SET mark = $2, club = $3, edits = edits + 1 WHERE user_id = $1`,
	"order":  `INSERT INTO orders (user_id, mark, club) SELECT user_id, $2::bigint, $3::text FROM users WHERE user_id = $1`,
	"address": `INSERT INTO addresses (user_id, mark, club) SELECT user_id, $2::bigint, $3::text FROM users WHERE user_id = $1
		ON CONFLICT (user_id) DO UPDATE SET mark = $2, edits = addresses.edits + 1`,
}

func anyProfileEdit() string { return pick([]string{"move", "order", "address"}) }

func (c *cluster) createProfiles(ctx context.Context) error {
	return c.exec(ctx, profilesSchema+pg.Watch("users", "addresses", "orders"))
}

func loadProfile(ctx context.Context, q pg.Querier, id int64) (item, error) {
	it := item{Active: true}
	err := q.QueryRow(ctx, `SELECT * FROM profiles WHERE id = $1`, id).Scan(&it.ID, &it.Version, &it.Price, &it.Category)
	it.Name = nameAt(it.Price)
	return it, err
}

// loadClub takes a statement for each member, so that the list depends on rows, and on no whole table.
func loadClub(ctx context.Context, q pg.Querier, club string) (members []item, err error) {
	rows, _ := q.Query(ctx, `SELECT user_id FROM users WHERE club = $1 ORDER BY user_id`, club)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	for _, id := range ids {
		member, err := loadProfile(ctx, q, id)
		if err != nil {
			return nil, err
		}
		if member.Category == club { // It may have left since the first statement.
			members = append(members, member)
		}
	}
	return members, err
}

// profileService is a user of the library, with its own hub and pools. It declares no dependency.
type profileService struct {
	hub      *shelflife.Hub
	primary  *pgxpool.Pool
	profiles *shelflife.Cache[int64, item]
	clubs    *shelflife.Cache[string, []item]
}

// serveProfiles returns the service's URL. What it opens lasts as long as the process.
func serveProfiles(ctx context.Context, config app.Config) (url string, err error) {
	var s profileService
	var reads pg.Options
	client, err := redisconn.Open(redisconn.Options{URL: config.RedisURL})
	if err != nil {
		return "", err
	}
	mode := ""
	if config.DatabaseDirectURL != "" {
		mode = "&default_query_exec_mode=cache_describe" // as pgx needs behind a pooler
	}
	if s.primary, err = pgxpool.New(ctx, config.DatabaseURL+mode); err == nil && config.DatabaseReplicaURL != "" {
		reads.Replica, err = pgxpool.New(ctx, config.DatabaseReplicaURL+mode)
	}
	if err != nil {
		return "", err
	}
	db, err := pg.New(ctx, s.primary, reads)
	if err != nil {
		return "", err
	}
	s.hub, err = shelflife.New(client, shelflife.Options{Prefix: "profiles", Log: db, NearTTL: cmp.Or(config.NearCacheTTL, shelflife.Off), Logger: config.Logger})
	if err != nil {
		return "", err
	}
	s.profiles = shelflife.Define(s.hub, "profile", pg.One(db, loadProfile))
	s.clubs = shelflife.Define(s.hub, "club", pg.One(db, loadClub))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /profiles/{id}", func(w http.ResponseWriter, r *http.Request) {
		got, err := s.profiles.Read(r.Context(), pathNumber(r, "id"))
		respond(w, got, err, body{item: got.Value})
	})
	mux.HandleFunc("GET /clubs/{club}", func(w http.ResponseWriter, r *http.Request) {
		got, err := s.clubs.Read(r.Context(), r.PathValue("club"))
		respond(w, got, err, body{Items: got.Value})
	})
	mux.HandleFunc("POST /profiles/{id}/{edit}/{mark}/{club}", s.write)
	go func() { panic(http.Serve(listener, mux)) }()
	return "http://" + listener.Addr().String(), nil
}

// pathNumber trusts the path, which only the run's own clients send.
func pathNumber(r *http.Request, name string) int64 {
	n, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return n
}

func respond[V any](w http.ResponseWriter, got shelflife.Item[V], err error, b body) {
	status := "shelflife; fwd=" + string(got.Tier) + "; detail=" + got.Source
	if got.Tier == shelflife.Near || got.Tier == shelflife.Redis {
		status = "shelflife; hit; detail=" + string(got.Tier)
	}
	w.Header().Set("Cache-Status", status)
	switch {
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case !got.Found:
		w.WriteHeader(http.StatusNotFound)
	default:
		_ = json.MarshalWrite(w, b) // The client notices a body that was cut off.
	}
}

// write commits with plain pgx, and then syncs.
func (s *profileService) write(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	changed, err := s.primary.Exec(ctx, profileEdits[r.PathValue("edit")], pathNumber(r, "id"), pathNumber(r, "mark"), r.PathValue("club"))
	if err == nil {
		err = s.hub.Sync(ctx)
	}
	switch {
	case errors.Is(err, shelflife.ErrNotSynced) && changed.RowsAffected() > 0:
		w.WriteHeader(http.StatusGatewayTimeout)
	case err != nil:
		w.WriteHeader(http.StatusServiceUnavailable)
	case changed.RowsAffected() == 0:
		w.WriteHeader(http.StatusNotFound)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}
