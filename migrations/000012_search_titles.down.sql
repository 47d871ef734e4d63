LOCK products IN SHARE ROW EXCLUSIVE MODE;
ALTER TABLE product_search DROP title;

-- The functions are as migrations 6 and 10 made them.
SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

CREATE OR REPLACE FUNCTION products_sync_search() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    CASE TG_OP
    WHEN 'INSERT' THEN
        INSERT INTO product_search SELECT id, search_fold(name), search_fold(sku) FROM inserted
        ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku;
    WHEN 'UPDATE' THEN
        INSERT INTO product_search VALUES (NEW.id, search_fold(NEW.name), search_fold(NEW.sku))
        ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku;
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
    INSERT INTO product_search VALUES (NEW.id, search_fold(NEW.name), search_fold(NEW.sku))
    ON CONFLICT (id) DO UPDATE SET name = excluded.name, sku = excluded.sku;
    PERFORM setval('products_id_seq', NEW.id) FROM products_id_seq WHERE NEW.id >= last_value + is_called::int;
    RETURN NULL;
END $$;
