DROP INDEX products_by_sku_key;
CREATE OR REPLACE FUNCTION search_fold(t text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length(t) = length(t) THEN upper(t COLLATE "C")
    ELSE replace(upper(lower(normalize(t, NFKC) COLLATE "und-x-icu")) COLLATE "C", U&'I\0307', 'I')
END;
UPDATE product_search s SET name = search_fold(p.name), sku = search_fold(p.sku) FROM products p WHERE p.id = s.id;
DROP FUNCTION text_key, text_as_seen;
