-- Removes case and character width. ICU knows every script whatever the database's locale.
-- Lower then upper joins ß, ẞ and ss, and σ and ς; the replacement joins Turkish İ with i and ı.
CREATE FUNCTION search_fold(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length(t) = length(t) THEN upper(t COLLATE "C")
    ELSE replace(upper(lower(normalize(t, NFKC) COLLATE "und-x-icu")) COLLATE "C", U&'I\0307', 'I')
END;

-- Every run of three characters. pg_trgm skips punctuation and, under the C locale, all but ASCII.
CREATE FUNCTION search_trigrams(t text) RETURNS text[] LANGUAGE sql IMMUTABLE PARALLEL SAFE COST 1000
RETURN ARRAY(SELECT substr(t, i, 3) FROM generate_series(1, length(t) - 2) AS i);

-- The folded text has a table of its own, so that a change of price or stock
-- does not pay for an index entry per character of the name.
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
CREATE INDEX product_search_by_trigram ON product_search
    USING gin (search_trigrams(name || ' ' || sku)) WITH (gin_pending_list_limit = 256);
