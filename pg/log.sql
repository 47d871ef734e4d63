CREATE TABLE IF NOT EXISTS shelflife_log (xid xid8 NOT NULL DEFAULT pg_current_xact_id(), dependencies bigint[] NOT NULL);
CREATE OR REPLACE FUNCTION shelflife_track_watched() RETURNS void LANGUAGE sql AS '';
