-- Fails the migration, rather than every later write, if the server withholds the function.
SELECT pg_logical_emit_message(true, 'shelflife', '{"keys": []}');

SELECT set_config('search_path', quote_ident(current_schema()) || ', pg_temp', true);

-- Tells the relay which SKUs, category orders and counts a row outdates, as keysOf in product/caches.go
-- does for the API's writes. The log has no old values, so they travel as messages. The first release's
-- relay does not ask for those, and is sent none.
CREATE FUNCTION products_announce() RETURNS trigger LANGUAGE plpgsql
SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    -- The columns are compared here, since one that a trigger's WHEN names can no longer change its type.
    -- The regclass has each session plan this anew when one does: else it would fail until it reconnects.
    sides text[] := CASE WHEN 'products'::regclass IS NOT NULL THEN ARRAY[
        [OLD.sku::text, CASE WHEN OLD.active::boolean THEN OLD.category::text END, OLD.name::text, OLD.price_minor::text],
        [NEW.sku::text, CASE WHEN NEW.active::boolean THEN NEW.category::text END, NEW.name::text, NEW.price_minor::text]] END;
    moved boolean;
    renamed boolean;
    repriced boolean;
    category text;
    news text;
    sent text;
BEGIN
    IF sides[1:1] = sides[2:2] THEN
        RETURN NULL;
    END IF;
    -- The relay skips each key that has a null in it.
    IF sides[1][1] IS DISTINCT FROM sides[2][1] THEN
        PERFORM pg_logical_emit_message(true, 'shelflife', json_build_object(
            'keyspace', 'sku', 'keys', ARRAY[[text_key(sides[1][1])], [text_key(sides[2][1])]])::text);
    END IF;

    moved := sides[1][2] IS DISTINCT FROM sides[2][2];
    renamed := moved OR sides[1][3] IS DISTINCT FROM sides[2][3];
    repriced := moved OR sides[1][4] IS DISTINCT FROM sides[2][4];
    FOREACH category IN ARRAY ARRAY[text_key(sides[1][2]), text_key(sides[2][2])] LOOP
        CONTINUE WHEN coalesce(category, '') = '' OR NOT (renamed OR repriced);
        -- A transaction says the same about once. A rollback to a savepoint takes back the setting with the messages.
        news := chr(10) || moved::int || renamed::int || repriced::int || to_json(category)::text;
        sent := coalesce(current_setting('shelflife.announced', true), '');
        CONTINUE WHEN strpos(sent, news) > 0;
        PERFORM set_config('shelflife.announced', news || left(sent, 4000), true),
            pg_logical_emit_message(true, 'shelflife', json_build_object('keyspace', 'order', 'keys', ARRAY[
                [category, CASE WHEN moved THEN 'id' END],
                [category, CASE WHEN renamed THEN 'name' END],
                [category, CASE WHEN repriced THEN 'price' END]])::text);
        IF moved THEN
            PERFORM pg_logical_emit_message(true, 'shelflife', '{"keyspace": "counts", "keys": [[]]}');
        END IF;
    END LOOP;
    RETURN NULL;
END $$;
REVOKE ALL ON FUNCTION products_announce FROM PUBLIC;

CREATE TRIGGER announce AFTER INSERT OR UPDATE OR DELETE ON products FOR EACH ROW EXECUTE FUNCTION products_announce();
ALTER TABLE products ENABLE ALWAYS TRIGGER announce;
