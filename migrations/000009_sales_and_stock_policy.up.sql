-- No row is rewritten, so each keeps its version and its ETag. The constraints are NOT VALID because
-- every stored row meets them already, and checking that would lock the table for a whole scan.
ALTER TABLE products
    ADD compare_at_minor bigint,
    ADD stock_policy     text NOT NULL DEFAULT 'counted',
    ADD CONSTRAINT products_compare_at_minor_check CHECK (compare_at_minor BETWEEN 0 AND 9007199254740991) NOT VALID,
    ADD CONSTRAINT products_stock_policy_check CHECK (stock_policy IN ('counted', 'backorder', 'uncounted')) NOT VALID,
    -- A stock below zero is the number of units that are owed to customers.
    DROP CONSTRAINT IF EXISTS products_stock_check,
    ADD CONSTRAINT products_stock_check CHECK (
        stock BETWEEN -9007199254740991 AND 9007199254740991 AND (stock >= 0 OR stock_policy = 'backorder')) NOT VALID,
    DROP CONSTRAINT IF EXISTS products_images_check,
    ADD CONSTRAINT products_images_check CHECK (cardinality(images) <= 250 AND array_position(images, NULL) IS NULL) NOT VALID;
