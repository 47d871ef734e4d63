-- Stands in for the function of migration 8. Before you run a release of schema 8, take that migration down and up again.
CREATE FUNCTION products_announce() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

SELECT shelflife_unwatch('products');
CREATE TABLE relay_state (
    slot          text PRIMARY KEY,
    purge_owed    text NOT NULL DEFAULT '',
    timeline      text NOT NULL DEFAULT '',
    redis_masters text NOT NULL DEFAULT ''
);
ALTER TABLE catalog ADD upgrading boolean NOT NULL DEFAULT false, ADD cached_era uuid;
