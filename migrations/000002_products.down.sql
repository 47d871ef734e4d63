DROP TABLE samples_seeded, idempotency_keys, products;
DROP FUNCTION products_never_reuse_ids, products_raise_version;
