ALTER TABLE products
    DROP CONSTRAINT products_stock_check,
    ADD CONSTRAINT products_stock_check CHECK (stock BETWEEN 0 AND 9007199254740991),
    DROP CONSTRAINT products_images_check,
    ADD CONSTRAINT products_images_check CHECK (cardinality(images) <= 100 AND array_position(images, NULL) IS NULL),
    DROP compare_at_minor,
    DROP stock_policy;
