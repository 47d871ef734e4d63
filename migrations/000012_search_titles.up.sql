-- A search that is sorted by name can order its matches without reading a product for each.
-- A row may lack its title, as rows do until the next step reaches them: the search then reads the product.
LOCK products IN SHARE ROW EXCLUSIVE MODE;
ALTER TABLE product_search ADD IF NOT EXISTS title text COLLATE "C";

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE OR REPLACE FUNCTION products_sync_search() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    CASE TG_OP
    WHEN 'INSERT' THEN
        INSERT INTO product_search SELECT id, search_fold(name), search_fold(sku), left(name, 256) FROM inserted
        ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku, title = excluded.title;
    WHEN 'UPDATE' THEN
        INSERT INTO product_search VALUES (NEW.id, search_fold(NEW.name), search_fold(NEW.sku), left(NEW.name, 256))
        ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku, title = excluded.title;
    WHEN 'DELETE' THEN
        DELETE FROM product_search WHERE id = OLD.id;
    WHEN 'TRUNCATE' THEN
        TRUNCATE product_search;
    END CASE;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION products_take_replicated_row() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO product_search VALUES (NEW.id, search_fold(NEW.name), search_fold(NEW.sku), left(NEW.name, 256))
    ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku, title = excluded.title;
    PERFORM setval('products_id_seq', NEW.id) FROM products_id_seq WHERE NEW.id >= last_value + is_called::int;
    RETURN NULL;
END $$;

-- step
-- A few rows at a time, so that no write waits long. It passes over those that are being written, and so cannot deadlock.
DO $$
DECLARE
    done bigint := -9223372036854775808;
    upto bigint;
BEGIN
    LOOP
        SELECT max(id) INTO upto FROM (SELECT id FROM product_search WHERE id > done ORDER BY id LIMIT 500) AS batch;
        EXIT WHEN upto IS NULL;
        UPDATE product_search s SET title = (SELECT left(name, 256) FROM products WHERE id = s.id)
        WHERE id = ANY (ARRAY(SELECT id FROM product_search WHERE id > done AND id <= upto AND title IS NULL FOR UPDATE SKIP LOCKED));
        COMMIT;
        done := upto;
    END LOOP;
END $$;
