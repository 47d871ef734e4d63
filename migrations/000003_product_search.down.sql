DROP FUNCTION products_sync_search CASCADE;
DROP TABLE product_search;
DROP FUNCTION search_probes, search_grams, search_fold;
