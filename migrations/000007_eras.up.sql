ALTER TABLE catalog
    -- True while instances of the first release may run.
    ADD upgrading     boolean NOT NULL DEFAULT false,
    -- An era is a time in which the database cannot have forgotten a write. A failover, a restore
    -- or a crash begins a new one, and so does a copy.
    ADD era           uuid    NOT NULL DEFAULT gen_random_uuid(),
    ADD version_floor bigint  NOT NULL DEFAULT 0,
    -- The era that the cache was last made to agree with; null until this release has run.
    ADD cached_era    uuid;

UPDATE catalog SET upgrading = inherited, cached_era = CASE WHEN NOT inherited THEN era END
FROM shelflife_migrations;

-- The era lasts while this holds a row that names its own transaction. A promotion, a base backup
-- and crash recovery empty an unlogged table, and a restored dump writes the row anew.
CREATE UNLOGGED TABLE catalog_unbroken (written_by xid);
INSERT INTO catalog_unbroken DEFAULT VALUES;
UPDATE catalog_unbroken SET written_by = xmin;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- Begins a new era if the last has ended, and returns the least version that an update may give.
-- Clients may hold ids and ETags of lost writes, so both jump past any that was given out. How far
-- the lost history got is unknown, and one backup may be restored twice: hence the clock, at
-- 100,000 a second.
CREATE FUNCTION catalog_enter_era() RETURNS bigint LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    ticks bigint;
BEGIN
    IF NOT EXISTS (SELECT FROM catalog_unbroken WHERE written_by = xmin) THEN
        PERFORM FROM catalog FOR UPDATE;
        IF NOT EXISTS (SELECT FROM catalog_unbroken WHERE written_by = xmin) THEN
            ticks := extract(epoch FROM clock_timestamp() - '2025-01-01Z') * 100000;
            PERFORM setval('products_id_seq', least(greatest(ticks, last_value + 1000000), 9007199254740991)) FROM products_id_seq;
            UPDATE catalog SET era = DEFAULT, version_floor = greatest(ticks, version_floor + 1000000);
            DELETE FROM catalog_unbroken;
            INSERT INTO catalog_unbroken DEFAULT VALUES;
            UPDATE catalog_unbroken SET written_by = xmin;
        END IF;
    END IF;
    RETURN (SELECT version_floor FROM catalog);
END $$;

-- As a trigger, it comes before the first write of an era, whoever makes that.
CREATE FUNCTION products_enter_era() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM set_config('shelflife.version_floor', catalog_enter_era()::text, true);
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION products_enter_era FROM PUBLIC;

CREATE TRIGGER enter_era BEFORE INSERT OR UPDATE ON products
    FOR EACH STATEMENT EXECUTE FUNCTION products_enter_era();
ALTER TABLE products ENABLE ALWAYS TRIGGER enter_era;

CREATE OR REPLACE FUNCTION products_raise_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.id <> OLD.id THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'the id of a product cannot change';
    END IF;
    NEW.version := greatest(OLD.version + 1, nullif(current_setting('shelflife.version_floor', true), '')::bigint);
    NEW.updated_at := greatest(clock_timestamp(), OLD.updated_at + interval '1 microsecond');
    RETURN NEW;
END $$;
