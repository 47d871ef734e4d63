-- Stands in for the function of migration 8, and announces nothing. This binary only migrates up, and cannot restore the real one.
-- To run a release of schema 8 again, apply 000008_announce_moves.down.sql by hand, and then run that release's binary:
-- `server migrate force 7`, then `server migrate`.
CREATE FUNCTION products_announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

SELECT shelflife_unwatch('products');
CREATE TABLE relay_state (
    slot          text PRIMARY KEY,
    purge_owed    text NOT NULL DEFAULT '',
    timeline      text NOT NULL DEFAULT '',
    redis_masters text NOT NULL DEFAULT ''
);
ALTER TABLE catalog ADD upgrading boolean NOT NULL DEFAULT false, ADD cached_era uuid;
