DROP FUNCTION products_sync_search CASCADE;
DROP TABLE product_search;
DROP FUNCTION search_trigrams, search_fold;
