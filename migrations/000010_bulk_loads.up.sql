-- An ETag is a product's version, so one id must never have the same version for two contents.
-- That could happen in two ways: the database loses writes, or a deleted id is loaded again.
LOCK products IN SHARE ROW EXCLUSIVE MODE;
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- Settles a restore that came just before this migration, while its evidence still stands.
SELECT catalog_enter_era();

-- Repairs what earlier logical replication left out.
INSERT INTO product_search SELECT id, search_fold(name), search_fold(sku) FROM products p
WHERE NOT EXISTS (SELECT FROM product_search s WHERE s.id = p.id);
SELECT setval('products_id_seq', used) FROM products_id_seq, (SELECT max(id) AS used FROM products) AS p
WHERE used >= last_value + is_called::int;

-- Rises by 100,000 a second, and so passes every id and version that was counted up one by one.
CREATE FUNCTION catalog_ticks() RETURNS bigint LANGUAGE sql
RETURN extract(epoch FROM clock_timestamp() - '2025-01-01Z') * 100000;

-- Any id up to the highest here may have belonged to a product that is gone. Writers add rows
-- instead of updating one, so that none waits for another.
CREATE TABLE retired_ids (id bigint NOT NULL);
CREATE INDEX retired_ids_by_id ON retired_ids (id);
ALTER TABLE retired_ids REPLICA IDENTITY FULL;
INSERT INTO retired_ids SELECT last_value FROM products_id_seq WHERE is_called;

-- A row for each run of the server that is known to have every earlier write. A row counts only
-- while it names its own transaction, which it does not after a dump is restored.
DELETE FROM catalog_unbroken;
ALTER TABLE catalog_unbroken SET LOGGED, REPLICA IDENTITY FULL, ADD server_started timestamptz DEFAULT pg_postmaster_start_time();
INSERT INTO catalog_unbroken DEFAULT VALUES;
UPDATE catalog_unbroken SET written_by = xmin;

-- Keeps its rows through a clean restart. A promotion, a base backup and any crash empty it.
CREATE UNLOGGED TABLE catalog_uncrashed ();
INSERT INTO catalog_uncrashed DEFAULT VALUES;

-- Makes ids and versions jump ahead if writes may have been lost, and returns the least version
-- that an update may give. Nothing was lost if the server process is the same, as it is after the
-- crash of a backend, or if it was restarted cleanly. A new process that had to recover cannot tell
-- its own files from a restored snapshot of them, so that counts as a loss.
CREATE FUNCTION catalog_skip_lost_writes() RETURNS bigint LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    same_process boolean; -- null if no row counts
    uncrashed boolean;
BEGIN
    SELECT bool_or(server_started = pg_postmaster_start_time()), EXISTS (SELECT FROM catalog_uncrashed)
    INTO same_process, uncrashed FROM catalog_unbroken WHERE written_by = xmin;

    IF same_process IS NULL OR NOT (same_process OR uncrashed) THEN
        PERFORM FROM catalog FOR UPDATE;
        -- Another writer may have jumped while this one waited.
        IF NOT EXISTS (SELECT FROM catalog_unbroken WHERE written_by = xmin AND server_started = pg_postmaster_start_time()) THEN
            INSERT INTO retired_ids
            SELECT setval('products_id_seq', least(greatest(catalog_ticks(), last_value + 1000000), 9007199254740991)) FROM products_id_seq;
            UPDATE catalog SET version_floor = greatest(catalog_ticks(), version_floor + 1);
            DELETE FROM catalog_unbroken;
        END IF;
    END IF;
    IF same_process IS NOT TRUE THEN
        INSERT INTO catalog_unbroken DEFAULT VALUES;
        UPDATE catalog_unbroken SET written_by = xmin WHERE written_by IS NULL;
    END IF;
    IF NOT uncrashed THEN
        INSERT INTO catalog_uncrashed DEFAULT VALUES;
    END IF;
    RETURN (SELECT version_floor FROM catalog);
END $$;

CREATE FUNCTION products_prepare_write() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM set_config('shelflife.version_floor', catalog_skip_lost_writes()::text, true);
    -- Readers see an asynchronous commit before it is on disk, and the crash of a backend would lose it.
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'local', true);
    END IF;
    RETURN NEW;
END $$;

-- The two functions that read retired_ids forbid scans, or a plan made for an empty table would stay.
CREATE FUNCTION products_retire_ids() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    highest bigint := (SELECT max(id) FROM retired_ids);
    gone bigint := OLD.id;
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        gone := (SELECT max(id) FROM products);
    END IF;
    IF gone IS NULL OR gone <= highest THEN
        RETURN NULL;
    END IF;
    INSERT INTO retired_ids VALUES (gone);
    -- At a stricter level this could fail the user's transaction.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        DELETE FROM retired_ids WHERE ctid = (SELECT ctid FROM retired_ids WHERE id = highest LIMIT 1 FOR UPDATE SKIP LOCKED);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION products_first_version() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    least_version bigint := nullif(current_setting('shelflife.version_floor', true), '');
BEGIN
    -- An id that is still taken may be freed by a delete that this insert will wait for.
    IF NEW.id <= (SELECT max(id) FROM retired_ids) OR EXISTS (SELECT FROM products WHERE id = NEW.id) THEN
        NEW.version := greatest(catalog_ticks(), least_version);
    ELSIF least_version > 0 THEN
        -- An id beyond the sequence came with its row, and a lost load may have brought it too.
        NEW.version := greatest(NEW.version, (SELECT least_version FROM products_id_seq WHERE NEW.id > last_value));
    END IF;
    RETURN NEW;
END $$;

-- Does for one row what search_insert and step_over_ids do for a statement.
CREATE FUNCTION products_take_replicated_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO product_search VALUES (NEW.id, search_fold(NEW.name), search_fold(NEW.sku))
    ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku;
    PERFORM setval('products_id_seq', NEW.id) FROM products_id_seq WHERE NEW.id >= last_value + is_called::int;
    RETURN NULL;
END $$;

REVOKE ALL ON FUNCTION products_prepare_write, products_retire_ids, products_first_version, products_take_replicated_row FROM PUBLIC;

DROP FUNCTION products_enter_era, catalog_enter_era CASCADE;
ALTER TABLE catalog DROP era;
CREATE TRIGGER prepare_write BEFORE INSERT OR UPDATE ON products FOR EACH STATEMENT EXECUTE FUNCTION products_prepare_write();
CREATE TRIGGER retire_id AFTER DELETE ON products FOR EACH ROW EXECUTE FUNCTION products_retire_ids();
CREATE TRIGGER retire_ids BEFORE TRUNCATE ON products FOR EACH STATEMENT EXECUTE FUNCTION products_retire_ids();
CREATE TRIGGER set_first_version BEFORE INSERT ON products FOR EACH ROW EXECUTE FUNCTION products_first_version();

-- Logical replication fires no statement trigger for an insert or an update, so row triggers take
-- their place there. Triggers fire in the order of their names, and this one must precede those that set versions.
CREATE TRIGGER prepare_replicated_write BEFORE INSERT OR UPDATE ON products FOR EACH ROW
    WHEN (coalesce(current_setting('shelflife.version_floor', true), '') = '') EXECUTE FUNCTION products_prepare_write();
CREATE TRIGGER take_replicated_row AFTER INSERT ON products FOR EACH ROW EXECUTE FUNCTION products_take_replicated_row();

ALTER TABLE products
    ENABLE ALWAYS TRIGGER prepare_write,
    ENABLE ALWAYS TRIGGER retire_id,
    ENABLE ALWAYS TRIGGER retire_ids,
    ENABLE ALWAYS TRIGGER set_first_version,
    ENABLE REPLICA TRIGGER prepare_replicated_write,
    ENABLE REPLICA TRIGGER take_replicated_row,
    ENABLE TRIGGER search_insert,
    ENABLE TRIGGER step_over_ids;
