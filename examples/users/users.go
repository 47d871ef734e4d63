// Package users caches a value that is built from three tables, those of schema.sql.
// It stays right on every instance, and after raw SQL on any of the three.
package users

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/shelflife"
	"example.com/shelflife/pg"
)

// Profile is a user, with their order count and addresses.
type Profile struct {
	ID        int64
	Name      string
	Orders    int
	Addresses []string
}

// Service is one instance's view of the users.
type Service struct {
	hub      *shelflife.Hub
	pool     *pgxpool.Pool
	profiles *shelflife.Cache[int64, Profile]
}

// Open defines the cache, and has the relay say which profile each changed row belongs to.
func Open(ctx context.Context, hub *shelflife.Hub, pool *pgxpool.Pool, db *pg.DB) (*Service, error) {
	profiles := shelflife.Define(hub, "profile", pg.Loader(db, loadProfiles))
	_, err := hub.Follow(ctx, pg.Slot(pool.Config().ConnString()),
		profiles.From("users", "id"), profiles.From("orders", "user_id"), profiles.From("addresses", "user_id"))
	return &Service{hub, pool, profiles}, err
}

// Profile is as new as the last order that any instance has acknowledged.
func (s *Service) Profile(ctx context.Context, id int64) (Profile, error) {
	return s.profiles.Get(ctx, id)
}

// PlaceOrder changes a table that the profile is built from, so it touches the profile.
func (s *Service) PlaceOrder(ctx context.Context, userID int64) (deferred bool, err error) {
	return pg.Write(ctx, s.hub, s.pool, func(tx pg.Tx) error {
		tx.Touch(s.profiles.Key(userID))
		_, err := tx.Exec(ctx, `INSERT INTO orders (user_id) VALUES ($1)`, userID)
		return err
	})
}

func loadProfiles(ctx context.Context, q pg.Querier, ids []int64) (map[int64]Profile, error) {
	rows, _ := q.Query(ctx, `
		SELECT id, name,
			(SELECT count(*) FROM orders WHERE user_id = users.id),
			ARRAY(SELECT city FROM addresses WHERE user_id = users.id ORDER BY city)
		FROM users WHERE id = ANY ($1)`, ids)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Profile])
	profiles := map[int64]Profile{}
	for _, profile := range found {
		profiles[profile.ID] = profile
	}
	return profiles, err
}
