-- products_raise_version stays: without the trigger it sees no floor.
DROP FUNCTION products_enter_era, catalog_enter_era CASCADE;
DROP TABLE catalog_unbroken;
ALTER TABLE catalog DROP upgrading, DROP era, DROP version_floor, DROP cached_era;
