-- One row that tells this catalog from others on the same servers.
CREATE TABLE catalog (
    only_row   boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    -- The Redis key prefix and the replication slot's name derive from it.
    id         text    NOT NULL DEFAULT left(md5(gen_random_uuid()::text), 12),
    -- The generation rises with each change of strategy, which disowns the
    -- entries that earlier runs left in Redis.
    strategy   text    NOT NULL DEFAULT 'guarded',
    generation integer NOT NULL DEFAULT 1
);

INSERT INTO catalog DEFAULT VALUES;

-- What the relay must remember when it moves to another instance.
CREATE TABLE relay_state (
    slot          text PRIMARY KEY,
    -- Why the cache must be purged, until it has been; else empty.
    purge_owed    text NOT NULL DEFAULT '',
    -- The histories of Postgres and Redis that the cache is known to agree with.
    timeline      text NOT NULL DEFAULT '',
    redis_masters text NOT NULL DEFAULT ''
);
