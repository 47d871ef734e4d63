DROP FUNCTION products_announce CASCADE;
