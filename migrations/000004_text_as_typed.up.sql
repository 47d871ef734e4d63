-- Drops invisible characters (Unicode's default ignorable code points), makes each kind of space
-- and hyphen the plain one, and composes accents. The ranges are those of product/text.go.
CREATE OR REPLACE FUNCTION text_as_seen(t text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE COST 10 AS $$
BEGIN
    t := regexp_replace(t COLLATE "C", E'[\u00AD\u034F\u061C\u115F\u1160\u17B4\u17B5\u180B-\u180F\u200B-\u200F\u202A-\u202E'
        '\u2060-\u206F\u3164\uFE00-\uFE0F\uFEFF\uFFA0\uFFF0-\uFFF8\U0001BCA0-\U0001BCA3\U0001D173-\U0001D17A\U000E0000-\U000E0FFF]', '', 'g');
    t := regexp_replace(t COLLATE "C", E'[\u00A0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000]', ' ', 'g');
    RETURN normalize(translate(t, E'\u2010\u2011', '--'), NFC);
END $$;

-- What identifies a SKU or a category: spellings that look the same have the same key.
CREATE OR REPLACE FUNCTION text_key(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN btrim(CASE WHEN octet_length(t) = length(t) THEN t ELSE text_as_seen(t) END);

-- Search now also joins the kinds of apostrophe, quote and dash, and runs of white space. A double quote
-- is two single ones, as inches are typed either way. The acute accent goes first, since NFKC would split it.
-- Older releases call this function too, so they fold a query as the rows are folded.
CREATE OR REPLACE FUNCTION search_fold(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN regexp_replace(replace(replace(CASE
    WHEN octet_length(t) = length(t) THEN upper(t COLLATE "C")
    ELSE translate(
        replace(upper(lower(normalize(replace(text_as_seen(t), E'\u00B4', ''''), NFKC) COLLATE "und-x-icu")) COLLATE "C", U&'I\0307', 'I'),
        E'\u2018\u2019\u201A\u201B\u2032\u2035\u2039\u203A\u02B9\u02BB\u02BC\u02BD\u05F3'
        '\u201C\u201D\u201E\u201F\u00AB\u00BB\u02BA\u301D\u301E\u301F\u05F4'
        '\u2012\u2013\u2014\u2015\u2043\u2212\u05BE',
        repeat('''', 13) || repeat('"', 11) || repeat('-', 7))
END, '`', ''''), '"', ''''''), E'[ \t-\r\u0085]{2,}|[\t-\r\u0085]', ' ', 'g');

-- step
-- Finds a SKU by its look. One in ASCII is its own key, and is found by the unique index.
CREATE INDEX CONCURRENTLY IF NOT EXISTS products_by_sku_key ON products (text_key(sku)) WHERE octet_length(sku) <> length(sku);

-- step
-- Folds the stored rows as search_fold now does, a few at a time, so that no write waits long.
-- Building the index above outwaited every transaction that still used the old function.
DO $$
DECLARE
    done bigint := -9223372036854775808;
    upto bigint;
BEGIN
    LOOP
        SELECT max(id) INTO upto FROM (SELECT id FROM product_search WHERE id > done ORDER BY id LIMIT 500) AS batch;
        EXIT WHEN upto IS NULL;
        UPDATE product_search s SET name = folded.name, sku = folded.sku
        FROM (
            SELECT id, search_fold(p.name) AS name, search_fold(p.sku) AS sku, was.name AS old_name, was.sku AS old_sku
            FROM products p JOIN product_search was USING (id)
            WHERE p.id > done AND p.id <= upto AND was.id > done AND was.id <= upto) AS folded
        WHERE s.id = folded.id AND s.id > done AND s.id <= upto AND (s.name, s.sku) <> (folded.name, folded.sku)
            AND (s.name, s.sku) = (folded.old_name, folded.old_sku); -- else it was renamed meanwhile, and is right
        COMMIT;
        done := upto;
    END LOOP;
END $$;
