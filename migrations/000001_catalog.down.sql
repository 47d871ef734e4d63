DROP TABLE relay_state;
DROP TABLE catalog;
