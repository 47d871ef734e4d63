-- Removes case and character width. ICU knows every script whatever the database's locale.
-- Lower then upper joins ß, ẞ and ss, and σ and ς; the replacement joins Turkish İ with i and ı.
CREATE FUNCTION search_fold(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length(t) = length(t) THEN upper(t COLLATE "C")
    ELSE replace(upper(lower(normalize(t, NFKC) COLLATE "und-x-icu")) COLLATE "C", U&'I\0307', 'I')
END;

-- What the index holds of a text: a 20-bit hash of each run of three and of six characters.
-- The long runs are rare even among SKUs that all look alike, which keeps a selective search flat
-- as the catalog grows. pg_trgm has none, and skips punctuation and, under the C locale, all but ASCII.
CREATE FUNCTION search_grams(t text) RETURNS int[] LANGUAGE sql IMMUTABLE PARALLEL SAFE COST 1000
RETURN ARRAY(
    SELECT hashtext(substr(t, i, n)) & 1048575
    FROM (VALUES (3), (6)) AS run(n), generate_series(1, length(t) - n + 1) AS i);

-- The grams to look up for a query: just enough to cover it. With overlapping ones, which
-- the planner takes for independent, a common word would look rare and get the wrong plan.
CREATE FUNCTION search_probes(t text) RETURNS int[] LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT hashtext(substr(t, least(i, length(t) - n + 1), n)) & 1048575
    FROM (SELECT max(n) FROM (VALUES (3), (6)) AS runs(n) WHERE n <= length(t)) AS run(n),
        generate_series(1, least(length(t), 120), n) AS i);

-- The folded text has a table of its own, so that a change of price or stock
-- does not pay for two index entries per character of the name.
CREATE TABLE product_search (
    id   bigint PRIMARY KEY,
    name text COLLATE "C" NOT NULL,
    sku  text COLLATE "C" NOT NULL
);

-- The trigger runs with its owner's rights, and keeps this search path.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE FUNCTION products_sync_search() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    CASE TG_OP
    WHEN 'INSERT' THEN
        INSERT INTO product_search SELECT id, search_fold(name), search_fold(sku) FROM inserted;
    WHEN 'UPDATE' THEN
        UPDATE product_search SET name = search_fold(NEW.name), sku = search_fold(NEW.sku) WHERE id = NEW.id;
    WHEN 'DELETE' THEN
        DELETE FROM product_search WHERE id = OLD.id;
    WHEN 'TRUNCATE' THEN
        TRUNCATE product_search;
    END CASE;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION products_sync_search FROM PUBLIC;

CREATE TRIGGER search_insert AFTER INSERT ON products REFERENCING NEW TABLE AS inserted
    FOR EACH STATEMENT EXECUTE FUNCTION products_sync_search();
CREATE TRIGGER search_update AFTER UPDATE ON products
    FOR EACH ROW WHEN (NEW.name <> OLD.name OR NEW.sku <> OLD.sku) EXECUTE FUNCTION products_sync_search();
CREATE TRIGGER search_delete AFTER DELETE ON products
    FOR EACH ROW EXECUTE FUNCTION products_sync_search();
CREATE TRIGGER search_truncate AFTER TRUNCATE ON products
    FOR EACH STATEMENT EXECUTE FUNCTION products_sync_search();

INSERT INTO product_search SELECT id, search_fold(name), search_fold(sku) FROM products;

-- Every search reads the whole pending list, so it is kept short (in kB).
CREATE INDEX product_search_by_gram ON product_search
    USING gin (search_grams(name || ' ' || sku)) WITH (gin_pending_list_limit = 256);
