-- The log, and what the instances need beside it. Running this again changes nothing.
SELECT pg_advisory_xact_lock(hashtext('shelflife_log'));

DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'shelflife_log') THEN
        RETURN; -- Even with IF NOT EXISTS, the statements below would lock out writers.
    END IF;

    -- Triggers add a row for each change, inside the writer's transaction.
    CREATE TABLE shelflife_log (
        xid          xid8     NOT NULL DEFAULT pg_current_xact_id(),
        dependencies bigint[] NOT NULL
    );
    CREATE INDEX shelflife_log_by_xid ON shelflife_log (xid);
    -- Without an identity, a publication FOR ALL TABLES would forbid pruning.
    ALTER TABLE shelflife_log REPLICA IDENTITY FULL;

    -- A crash, a promotion and a base backup empty these tables, as they are unlogged.
    CREATE UNLOGGED TABLE shelflife_era (
        nonce       bigint      NOT NULL DEFAULT hashtextextended(gen_random_uuid()::text, 0) | 1,
        -- The row counts only on this server. A dump copies it, and a clean restart keeps it.
        server      text        NOT NULL,
        began_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
        -- The log lacks the rows that this snapshot sees. The next snapshot is to take its place.
        pruned      pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
        next_pruned pg_snapshot NOT NULL DEFAULT pg_current_snapshot(),
        next_since  timestamptz NOT NULL DEFAULT clock_timestamp()
    );
    CREATE UNLOGGED TABLE shelflife_members (
        name     text   PRIMARY KEY,
        lease_ns bigint NOT NULL,
        mark     text   NOT NULL DEFAULT ''
    );
    -- What cached values rest on, and what to log when it is altered. A row is for a table, a view, a function,
    -- an enum or a role. With the object 0, it is for whatever has one name in one schema, now or later.
    CREATE UNLOGGED TABLE shelflife_schema (
        object      oid,
        in_schema   name,
        name        name,
        wholes      bigint[] NOT NULL,
        fingerprint bigint,
        PRIMARY KEY (object, in_schema, name)
    );
END $$;

-- Differs after a restart, in a copy of the database, and once the log has been truncated or made anew.
CREATE OR REPLACE FUNCTION shelflife_server() RETURNS SETOF text LANGUAGE sql STABLE AS $$
    SELECT concat_ws(' ', oid, 'shelflife_log'::regclass::oid, pg_relation_filenode('shelflife_log'), extract(epoch FROM pg_postmaster_start_time()))
    FROM pg_database WHERE datname = current_database()
$$;

-- Hashes the catalog rows behind these objects, and behind each tracked name. Any change to a row gives it a new xmin, even one
-- that is undone before the next poll. The catalogs are read directly, since helpers such as pg_partition_tree wait for table locks.
CREATE OR REPLACE FUNCTION shelflife_catalog_rows(objects oid[]) RETURNS TABLE (object oid, in_schema name, name name, hash integer) LANGUAGE sql STABLE AS $$
    SELECT object, '', '', hashtext(part) FROM (
        SELECT oid, concat_ws(' ', xmin, relfilenode, relnamespace::regnamespace) FROM pg_class WHERE oid = ANY (objects)
        UNION ALL SELECT attrelid, xmin::text FROM pg_attribute WHERE attrelid = ANY (objects) AND attnum > 0
        UNION ALL SELECT tgrelid, concat_ws(' ', t.xmin, (SELECT concat(p.xmin, pronamespace::regnamespace) FROM pg_proc p WHERE p.oid = tgfoid)) FROM pg_trigger t
                  WHERE tgrelid = ANY (objects) AND starts_with(tgname, 'shelflife')
        UNION ALL SELECT indrelid, xmin::text FROM pg_index WHERE indrelid = ANY (objects) AND indisunique -- Plans leave out joins by these.
        UNION ALL SELECT inhparent, xmin::text FROM pg_inherits WHERE inhparent = ANY (objects)
        UNION ALL SELECT ev_class, xmin::text FROM pg_rewrite WHERE ev_class = ANY (objects)
        UNION ALL SELECT polrelid, xmin::text FROM pg_policy WHERE polrelid = ANY (objects)
        UNION ALL SELECT oid, xmin::text FROM pg_proc WHERE oid = ANY (objects)
        UNION ALL SELECT enumtypid, xmin::text FROM pg_enum WHERE enumtypid = ANY (objects)
        UNION ALL SELECT member, xmin::text FROM pg_auth_members WHERE member = ANY (objects)
        -- Only a superuser may read a role's xmin. Every statement has a role, so new operators and casts count here too.
        UNION ALL SELECT oid, concat_ws(' ', rolname, rolsuper, rolinherit, rolbypassrls,
                      oid = (SELECT datdba FROM pg_database WHERE datname = current_database()),
                      (SELECT max(oid) FROM pg_operator), (SELECT max(oid) FROM pg_cast)) FROM pg_roles WHERE oid = ANY (objects)
    ) AS parts (object, part)
    UNION ALL -- Each table and view has a type of its name.
    SELECT 0, s.in_schema, s.name, hashtext(concat_ws(' ', named.oid, n.xmin))
    FROM shelflife_schema s JOIN pg_namespace n ON nspname = s.in_schema, LATERAL (
        SELECT oid FROM pg_type WHERE typname = s.name AND typnamespace = n.oid
        UNION ALL SELECT oid FROM pg_proc WHERE proname = s.name AND pronamespace = n.oid) AS named
    WHERE s.object = 0
$$;

-- The stamp also differs after a change that was logged and then undone, such as a table created and dropped.
CREATE OR REPLACE FUNCTION shelflife_fingerprints()
RETURNS TABLE (object oid, in_schema name, name name, wholes bigint[], recorded bigint, actual bigint, stamp bigint) LANGUAGE sql STABLE AS $$
    SELECT object, in_schema, name, wholes, fingerprint, coalesce(actual, 0), coalesce(actual, 0) + hashtext(s.xmin::text)
    FROM shelflife_schema s LEFT JOIN (
        SELECT object, in_schema, name, sum(hash) AS actual
        FROM shelflife_catalog_rows(ARRAY(SELECT object FROM shelflife_schema WHERE object <> 0)) GROUP BY 1, 2, 3
    ) AS f USING (object, in_schema, name)
$$;

-- Has polls fingerprint these objects from now on, and returns the sum of all stamps.
CREATE OR REPLACE FUNCTION shelflife_track(objects oid[], their_wholes bigint[], schemas name[] DEFAULT '{}', names name[] DEFAULT '{}')
RETURNS bigint LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    INSERT INTO shelflife_schema AS s (object, in_schema, name, wholes)
    SELECT object, in_schema, name, array_agg(DISTINCT whole)
    FROM (SELECT o, w, coalesce(i, ''), coalesce(n, '') FROM unnest(objects, their_wholes, schemas, names) AS u (o, w, i, n)) AS given (object, whole, in_schema, name)
    WHERE NOT EXISTS (
        SELECT FROM shelflife_schema known
        WHERE (known.object, known.in_schema, known.name) = (given.object, given.in_schema, given.name) AND whole = ANY (known.wholes))
    GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
    ON CONFLICT (object, in_schema, name) DO UPDATE SET wholes = s.wholes || excluded.wholes;

    IF FOUND THEN
        UPDATE shelflife_schema s SET fingerprint = f.actual FROM shelflife_fingerprints() f
        WHERE s.fingerprint IS NULL AND (f.object, f.in_schema, f.name) = (s.object, s.in_schema, s.name);
    END IF;
    RETURN (SELECT coalesce(sum(stamp), 0) FROM shelflife_fingerprints());
END $$;

-- Tracks every watched table, with its partitions and children.
CREATE OR REPLACE FUNCTION shelflife_track_watched() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    objects oid[];
    their_wholes bigint[];
BEGIN
    WITH RECURSIVE tree (object, wholes) AS (
        SELECT c.oid, w.wholes FROM shelflife_watched w JOIN pg_class c ON c.oid = w.relation
        UNION SELECT inhrelid, wholes FROM tree JOIN pg_inherits ON inhparent = object)
    SELECT array_agg(object), array_agg(whole) INTO objects, their_wholes FROM tree, unnest(wholes) AS whole;
    PERFORM shelflife_track(objects, their_wholes);
END $$;

-- Moves the schema changes that polls have noticed into the log, where later instances find them.
CREATE OR REPLACE FUNCTION shelflife_log_schema_changes() RETURNS void LANGUAGE plpgsql SET jit = off SET lock_timeout = '100ms' AS $$
BEGIN
    WITH altered AS (
        UPDATE shelflife_schema s SET fingerprint = f.actual FROM shelflife_fingerprints() f
        WHERE (f.object, f.in_schema, f.name) = (s.object, s.in_schema, s.name) AND f.actual <> s.fingerprint RETURNING s.wholes)
    INSERT INTO shelflife_log (dependencies) SELECT wholes FROM altered;
    DELETE FROM shelflife_schema WHERE fingerprint = 0 AND object <> 0; -- dropped
    PERFORM shelflife_track_watched();
END $$;

-- Begins an era, unless another instance has just done so. ended is an era that is known to be over.
CREATE OR REPLACE FUNCTION shelflife_begin_era(ended bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    LOCK shelflife_era IN EXCLUSIVE MODE;
    IF NOT EXISTS (SELECT FROM shelflife_era, shelflife_server() AS here WHERE server = here AND nonce <> ended) THEN
        DELETE FROM shelflife_era;
        DELETE FROM shelflife_members;
        DELETE FROM shelflife_schema;
        INSERT INTO shelflife_era (server) SELECT shelflife_server();
        PERFORM shelflife_track_watched();
    END IF;
END $$;

-- Asks the server itself whether it is a standby. Behind a pooler, what a connection was told at its start may be of another.
CREATE OR REPLACE FUNCTION shelflife_current_era() RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_is_in_recovery() THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'this server is a standby, and only the primary can say what has changed';
    END IF;
    RETURN coalesce((SELECT nonce FROM shelflife_era), 0);
END $$;

-- Returns no row if an era must begin, and changes only if the caller has the right era. As the function
-- is STABLE, all comes from one snapshot. Its settings keep the plan on the log's index, even if the log
-- was empty when the plan was made; a session's settings would leak through a pooler.
-- schema_since is the schema that a poll with the snapshot since found unaltered, or NULL.
CREATE OR REPLACE FUNCTION shelflife_poll(known_era bigint, since pg_snapshot, schema_since bigint, most integer) RETURNS TABLE (
    era bigint, server text, age_seconds double precision, snapshot text, pruned text,
    xids bigint[], changed bigint[], schema bigint, altered bigint[], names text[], leases bigint[], marks text[])
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan
SET row_security = off AS $$ -- A policy that would hide rows of the log is then an error.
DECLARE
    objects oid[];
    recorded_sum bigint;
    actual_sum bigint;
BEGIN
    IF pg_is_in_recovery() THEN
        PERFORM shelflife_current_era();
    END IF;
    -- The catalogs are most of a poll's cost, and only a commit can change them.
    schema := schema_since;
    IF schema IS NULL OR since::text <> pg_current_snapshot()::text THEN
        -- One sum shows that nothing was altered, for a third of what each object's fingerprint would cost.
        SELECT array_agg(object) FILTER (WHERE object <> 0), coalesce(sum(fingerprint), 0), coalesce(sum(hashtext(xmin::text)), 0)
        INTO objects, recorded_sum, schema FROM shelflife_schema;
        SELECT coalesce(sum(hash), 0) INTO actual_sum FROM shelflife_catalog_rows(objects);
        schema := schema + actual_sum;
        IF actual_sum <> recorded_sum THEN
            SELECT array_agg(whole) INTO altered FROM shelflife_fingerprints() f, unnest(f.wholes) AS whole WHERE f.actual <> f.recorded;
        END IF;
    END IF;

    RETURN QUERY
    SELECT e.nonce, e.server, date_part('epoch', clock_timestamp() - e.began_at), pg_current_snapshot()::text, e.pruned::text,
        l.*, schema, altered, m.*
    FROM shelflife_era e,
    LATERAL (
        SELECT array_agg(xid::text::bigint), array_agg(dependency) FROM (
            SELECT xid, unnest(dependencies) AS dependency FROM (
                SELECT * FROM shelflife_log WHERE xid >= pg_snapshot_xmax(since) AND xid < pg_snapshot_xmax(pg_current_snapshot())
                UNION ALL -- Transactions that are still open are not looked up, as they may have many rows.
                SELECT * FROM shelflife_log WHERE xid = ANY (ARRAY(
                    SELECT was_open FROM pg_snapshot_xip(since) AS was_open WHERE pg_visible_in_snapshot(was_open, pg_current_snapshot())))
            ) AS unseen
            WHERE e.nonce = known_era LIMIT most
        ) AS limited
    ) AS l,
    (SELECT array_agg(name), array_agg(lease_ns), array_agg(mark) FROM shelflife_members) AS m
    WHERE e.server = (SELECT here FROM shelflife_server() AS here);
END $$;
