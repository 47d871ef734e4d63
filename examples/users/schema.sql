CREATE TABLE IF NOT EXISTS users (id bigint PRIMARY KEY, name text NOT NULL);
CREATE TABLE IF NOT EXISTS addresses (user_id bigint REFERENCES users, city text, PRIMARY KEY (user_id, city));
CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, user_id bigint NOT NULL REFERENCES users);
-- user_id is not in the primary key, and the log must say whose order was deleted or moved.
ALTER TABLE orders REPLICA IDENTITY FULL;
INSERT INTO users VALUES (1, 'Lan') ON CONFLICT DO NOTHING;
