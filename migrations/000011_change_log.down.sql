-- An earlier release also needs the trigger of migration 8 again.
SELECT shelflife_unwatch('products');
CREATE TABLE relay_state (
    slot          text PRIMARY KEY,
    purge_owed    text NOT NULL DEFAULT '',
    timeline      text NOT NULL DEFAULT '',
    redis_masters text NOT NULL DEFAULT ''
);
ALTER TABLE catalog ADD upgrading boolean NOT NULL DEFAULT false, ADD cached_era uuid;
