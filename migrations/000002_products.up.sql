-- The constraints repeat the API's limits, so that a row written by hand is one the API can serve.
CREATE TABLE products (
    id          bigint GENERATED ALWAYS AS IDENTITY (MAXVALUE 9007199254740991) PRIMARY KEY,
    sku         text NOT NULL CONSTRAINT products_sku_key UNIQUE
                CHECK (length(sku) BETWEEN 1 AND 255 AND sku = btrim(sku, E' \t\r\n')),
    name        text NOT NULL CHECK (length(name) <= 1000 AND btrim(name, E' \t\r\n') <> ''),
    description text NOT NULL DEFAULT '' CHECK (length(description) <= 100000),
    category    text NOT NULL DEFAULT '' CHECK (length(category) <= 255),
    price_minor bigint NOT NULL CHECK (price_minor BETWEEN 0 AND 9007199254740991),
    currency    text NOT NULL CHECK (currency COLLATE "C" ~ '^[A-Z]{3}$'),
    stock       bigint NOT NULL DEFAULT 0 CHECK (stock BETWEEN 0 AND 9007199254740991),
    active      boolean NOT NULL DEFAULT true,
    images      text[] NOT NULL DEFAULT '{}'
                CHECK (cardinality(images) <= 100 AND array_position(images, NULL) IS NULL),
    -- json keeps the text as sent. jsonb would reorder keys, rewrite 1e2 and refuse 1e999999.
    attributes  json NOT NULL DEFAULT '{}'
                CHECK (json_typeof(attributes) = 'object' AND length(attributes::text) <= 65536),
    -- 2^53-1 is the version of a row that is absent.
    version     bigint NOT NULL DEFAULT 1 CHECK (version BETWEEN 1 AND 9007199254740990),
    created_at  timestamptz NOT NULL DEFAULT now()
                CHECK (created_at BETWEEN '0001-01-01Z' AND '9999-01-01Z'),
    updated_at  timestamptz NOT NULL DEFAULT now()
                CHECK (updated_at BETWEEN '0001-01-01Z' AND '9999-01-01Z')
);

-- One index for each keyset sort. A whole name could overflow a btree entry, and
-- the ICU collation gives dictionary order whatever the database's locale.
CREATE INDEX products_by_name ON products ((left(name, 256) COLLATE "und-x-icu"), id);
CREATE INDEX products_by_price ON products (price_minor, id);
CREATE INDEX products_by_updated_at ON products (updated_at, id);
CREATE INDEX products_by_category ON products (category, id);

-- The cache orders the states of a row by version, so every update raises it, whoever makes it.
CREATE FUNCTION products_raise_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.id <> OLD.id THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'the id of a product cannot change';
    END IF;
    NEW.version := OLD.version + 1;
    NEW.updated_at := greatest(clock_timestamp(), OLD.updated_at + interval '1 microsecond');
    RETURN NEW;
END $$;

CREATE TRIGGER raise_version BEFORE UPDATE ON products
    FOR EACH ROW EXECUTE FUNCTION products_raise_version();

-- Triggers that write elsewhere run with their owner's rights, so that rights on products are all
-- that raw SQL needs. They keep this search path, on which no temporary table can stand in for ours.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- A reused id would give two products the same cache key and ETag. So the sequence steps over
-- ids that came with their rows (as with COPY), and TRUNCATE ... RESTART IDENTITY does not rewind it.
CREATE FUNCTION products_never_reuse_ids() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    used bigint;
BEGIN
    IF TG_WHEN = 'BEFORE' THEN
        PERFORM set_config('shelflife.last_id', (last_value - 1 + is_called::int)::text, true)
        FROM products_id_seq;
        RETURN NULL;
    ELSIF TG_OP = 'TRUNCATE' THEN
        used := current_setting('shelflife.last_id');
    ELSE
        used := (SELECT max(id) FROM inserted);
    END IF;
    PERFORM setval('products_id_seq', used) FROM products_id_seq WHERE used >= last_value + is_called::int;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION products_never_reuse_ids FROM PUBLIC;

CREATE TRIGGER step_over_ids AFTER INSERT ON products REFERENCING NEW TABLE AS inserted
    FOR EACH STATEMENT EXECUTE FUNCTION products_never_reuse_ids();
CREATE TRIGGER note_last_id BEFORE TRUNCATE ON products
    FOR EACH STATEMENT EXECUTE FUNCTION products_never_reuse_ids();
CREATE TRIGGER restore_last_id AFTER TRUNCATE ON products
    FOR EACH STATEMENT EXECUTE FUNCTION products_never_reuse_ids();

-- The answer to each request that carried an Idempotency-Key, written in that request's transaction.
CREATE TABLE idempotency_keys (
    key         text COLLATE "C" PRIMARY KEY,
    fingerprint bytea NOT NULL,
    product_id  bigint NOT NULL,
    version     bigint NOT NULL,
    response    bytea NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now()
);

CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

-- Holds a row once the sample products were added, so that they stay deleted when someone deletes them.
CREATE TABLE samples_seeded (
    seeded boolean PRIMARY KEY DEFAULT true CHECK (seeded)
);
