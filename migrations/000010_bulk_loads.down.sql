SELECT catalog_skip_lost_writes();
DROP FUNCTION products_prepare_write, products_retire_ids, products_first_version, products_take_replicated_row,
    catalog_skip_lost_writes, catalog_ticks CASCADE;
ALTER TABLE catalog ADD era uuid NOT NULL DEFAULT gen_random_uuid();
DROP TABLE retired_ids, catalog_unbroken, catalog_uncrashed;
ALTER TABLE products ENABLE ALWAYS TRIGGER search_insert, ENABLE ALWAYS TRIGGER step_over_ids;

-- The rest is as migration 7 made it.
CREATE UNLOGGED TABLE catalog_unbroken (written_by xid);
INSERT INTO catalog_unbroken DEFAULT VALUES;
UPDATE catalog_unbroken SET written_by = xmin;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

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
