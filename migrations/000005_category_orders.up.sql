-- A category has an index for each order, so that its pages cost the same in a catalog of any size.
CREATE INDEX CONCURRENTLY IF NOT EXISTS products_in_category_by_id ON products (text_key(category), id);
-- step
CREATE INDEX CONCURRENTLY IF NOT EXISTS products_in_category_by_price ON products (text_key(category), price_minor, id);
-- step
CREATE INDEX CONCURRENTLY IF NOT EXISTS products_in_category_by_name ON products (text_key(category), (left(name, 256) COLLATE "und-x-icu"), id);
-- step
CREATE INDEX CONCURRENTLY IF NOT EXISTS products_in_category_by_updated_at ON products (text_key(category), updated_at, id);
-- step
-- For the statistics of text_key(category). Those of an empty table would have its first writes planned as scans.
DO $$ BEGIN IF EXISTS (SELECT FROM products OFFSET 1000) THEN ANALYZE products; END IF; END $$;
