-- Bulk loaders and logical replication set session_replication_role = replica, which skips ordinary
-- triggers. An update would keep its version, and so its ETag, and the search table would fall out of step.
ALTER TABLE products
    ENABLE ALWAYS TRIGGER raise_version,
    ENABLE ALWAYS TRIGGER step_over_ids,
    ENABLE ALWAYS TRIGGER note_last_id,
    ENABLE ALWAYS TRIGGER restore_last_id,
    ENABLE ALWAYS TRIGGER search_insert,
    ENABLE ALWAYS TRIGGER search_update,
    ENABLE ALWAYS TRIGGER search_delete,
    ENABLE ALWAYS TRIGGER search_truncate;

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- Such a loader may bring the search table's rows too, before the products. And a product that
-- came while the triggers were off has no row there, until its name or its SKU changes.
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
