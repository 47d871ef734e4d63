-- The log takes the place of messages in the WAL, and of the state that kept Redis in step with the database.
DROP FUNCTION IF EXISTS products_announce CASCADE;
DROP TABLE relay_state;
ALTER TABLE catalog DROP upgrading, DROP cached_era;

-- The rest is the output of pg.Watch, and of the triggers in internal/product/productsql/caches.go.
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

-- What is watched. Each table has one row here, and one trigger that is generated from that row.
CREATE TABLE IF NOT EXISTS shelflife_watched (
    relation regclass PRIMARY KEY,
    name     text NOT NULL UNIQUE,         -- of the trigger and of its function
    wholes   bigint[] NOT NULL,            -- the table's, which outlasts a rename, then each keyspace's
    columns  text[] NOT NULL DEFAULT '{}', -- whose values are logged
    tags     jsonb NOT NULL DEFAULT '[]',  -- each a pg.Trigger, with the search path of its expressions
    types    jsonb NOT NULL DEFAULT '{}'   -- of each column that the trigger reads, when it was generated
);
GRANT SELECT ON shelflife_watched TO PUBLIC;

-- shelflife_hash_sql returns SQL for the hash of a text, as package changes computes it.
CREATE OR REPLACE FUNCTION shelflife_hash_sql(text_sql text) RETURNS text LANGUAGE sql AS $$
    SELECT format($f$('x' || encode(sha256(convert_to(%s, 'UTF8')), 'hex'))::bit(32)::bigint$f$, text_sql)
$$;

CREATE OR REPLACE FUNCTION shelflife_whole(name text) RETURNS bigint LANGUAGE sql AS $$
    SELECT ('x' || encode(sha256(convert_to(name, 'UTF8')), 'hex'))::bit(32)::bigint << 32
$$;

-- shelflife_text_sql returns SQL for a value's text, which no setting of the writer's session can change.
CREATE OR REPLACE FUNCTION shelflife_text_sql(value_sql text, of_type oid) RETURNS text LANGUAGE sql AS $$
    SELECT format(CASE coalesce(nullif(typbasetype, 0), oid)::regtype
        WHEN 'date'::regtype THEN $f$to_char((%s)::timestamp, 'YYYY-MM-DD"T00:00:00Z"')$f$
        WHEN 'timestamp'::regtype THEN $f$(rtrim(rtrim(to_char(%s, 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z')$f$
        WHEN 'timestamptz'::regtype THEN $f$(rtrim(rtrim(to_char(timezone('UTC', %s), 'YYYY-MM-DD"T"HH24:MI:SS.US'), '0'), '.') || 'Z')$f$
        WHEN 'bytea'::regtype THEN $f$encode(%s, 'hex')$f$
        ELSE '(%s)::text' END, value_sql)
    FROM pg_type WHERE oid = of_type
$$;

-- A column narrows if its equal values have one text. That is not so for 1.0 and 1.00, or where case is ignored.
CREATE OR REPLACE FUNCTION shelflife_columns(relation regclass)
RETURNS TABLE (name text, number smallint, type oid, type_sql text, collate_sql text, narrows boolean) LANGUAGE sql AS $$
    SELECT a.attname::text, a.attnum, t.oid, format('%s.%I', t.typnamespace::regnamespace, t.typname),
        coalesce(' COLLATE ' || c.collnamespace::regnamespace || '.' || quote_ident(c.collname), ''),
        coalesce(c.collisdeterministic, true) AND (t.typtype = 'e' OR
            coalesce(nullif(t.typbasetype, 0), t.oid) = ANY ('{int2,int4,int8,text,varchar,bpchar,uuid,bool,date,bytea}'::regtype[]))
    FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_collation c ON c.oid = a.attcollation
    WHERE a.attrelid = relation AND a.attnum > 0 AND NOT a.attisdropped AND a.attgenerated <> 'v' -- A trigger sees no virtual column.
$$;

-- shelflife_key_columns returns the columns that a key reads. A part in parentheses is an expression.
CREATE OR REPLACE FUNCTION shelflife_key_columns(relation regclass, key jsonb) RETURNS text[] LANGUAGE sql AS $$
    SELECT ARRAY(
        SELECT part FROM jsonb_array_elements_text(key) part WHERE part NOT LIKE '(%)'
        UNION
        SELECT c.name
        FROM jsonb_array_elements_text(key) part, regexp_matches(part, '''[^'']*''|"((?:[^"]|"")+)"|([[:alnum:]_$]+)', 'g') word, shelflife_columns(relation) c
        WHERE part LIKE '(%)' AND c.name IN (replace(word[1], '""', '"'), lower(word[2]))
        ORDER BY 1)
$$;

-- shelflife_differs_sql compares bytes, since json has no equality and citext's overlooks a change of case.
CREATE OR REPLACE FUNCTION shelflife_differs_sql(columns text[]) RETURNS text LANGUAGE sql AS $$
    SELECT coalesce('record_image_ne(ROW(' || string_agg(format('OLD.%I', c), ', ' ORDER BY c) || '), ROW(' || string_agg(format('NEW.%I', c), ', ' ORDER BY c) || '))', 'false')
    FROM (SELECT DISTINCT unnest(columns)) AS listed (c)
$$;

-- shelflife_rows_sql returns SQL for the dependency on each watched value of the row OLD or NEW, each after a comma.
CREATE OR REPLACE FUNCTION shelflife_rows_sql(w shelflife_watched, side text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(format(E',\n            %L::bigint | %s', w.wholes[1] | 2, shelflife_hash_sql(
        format('%L || chr(31) || %s', c.name, shelflife_text_sql(format('%s.%I', side, c.name), c.type)))), '' ORDER BY c.name)
    FROM shelflife_columns(w.relation) c WHERE c.name = ANY (w.columns)
$$;

-- shelflife_tags_sql returns the trigger's statements for the tags that share one key.
CREATE OR REPLACE FUNCTION shelflife_tags_sql(relation regclass, key jsonb, tags jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    columns text[] := shelflife_key_columns(relation, key);
    part text;
    part_type regtype;
    parts text[];
    side text;
    body text := '';
    tag record;
BEGIN
    FOR part IN SELECT CASE WHEN p LIKE '(%)' THEN p ELSE quote_ident(p) END FROM jsonb_array_elements_text(key) p LOOP
        EXECUTE format('SELECT pg_typeof((SELECT %s FROM (SELECT %s FROM %s LIMIT 0) AS shelflife_row))',
            part, (SELECT string_agg(quote_ident(c), ', ') FROM unnest(columns) c), relation) INTO part_type;
        parts := parts || shelflife_text_sql(part, part_type);
    END LOOP;
    -- Variables named after the columns let an expression run without the cost of a query. But a declaration
    -- whose type has been renamed would fail every write, so only Postgres's own types and collations are declared.
    FOREACH side IN ARRAY '{OLD,NEW}'::text[] LOOP
        body := body || (
            SELECT format($f$
            IF TG_OP = %1$L THEN shelflife_%2$s := NULL; ELSE
                $f$ || CASE WHEN bool_and(c.type_sql LIKE 'pg\_catalog.%' AND c.collate_sql IN ('', ' COLLATE pg_catalog."default"')) IS NOT false
                    THEN 'DECLARE %4$s BEGIN shelflife_%2$s := %3$s; END;'
                    ELSE 'shelflife_%2$s := (SELECT %3$s FROM (SELECT %5$s) AS shelflife_row);' END || $f$
            END IF;$f$,
                CASE side WHEN 'OLD' THEN 'INSERT' ELSE 'DELETE' END, lower(side), coalesce(array_to_string(parts, ' || chr(31) || '), ''''''),
                string_agg(format('"%s" %s := %s.%I;', replace(c.name, '"', '""'), c.type_sql, side, c.name), ' ' ORDER BY c.name),
                string_agg(format('%s.%I', side, c.name), ', ' ORDER BY c.name))
            FROM shelflife_columns(relation) c WHERE c.name = ANY (columns));
    END LOOP;
    body := body || format($f$
            shelflife_old_hash := %s;
            shelflife_new_hash := %s;$f$,
        shelflife_hash_sql('nullif(shelflife_old, shelflife_new)'), shelflife_hash_sql('shelflife_new'));
    FOR tag IN SELECT * FROM jsonb_to_recordset(tags) AS (keyspace text, watch text[]) LOOP
        columns := columns || tag.watch;
        body := body || format($f$
            IF shelflife_old IS DISTINCT FROM shelflife_new OR %s THEN
                shelflife_changed := shelflife_changed || ARRAY[%2$L::bigint | shelflife_old_hash, %2$L::bigint | shelflife_new_hash];
            END IF;$f$,
            shelflife_differs_sql(tag.watch), shelflife_whole('keyspace ' || tag.keyspace) | 2);
    END LOOP;
    RETURN format($f$
        IF TG_OP <> 'UPDATE' OR %s THEN%s
        END IF;$f$, shelflife_differs_sql(columns), body);
END $$;

-- shelflife_generate writes a table's trigger. If that is in place already, it locks no writer out and outdates nothing.
CREATE OR REPLACE FUNCTION shelflife_generate(root regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    row_limit CONSTANT text := '10001';
    home text := (SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = 'shelflife_watched'::regclass);
    w shelflife_watched := (SELECT t FROM shelflife_watched t WHERE relation = root);
    counter text := 'shelflife.' || w.name;
    routine text := format('%s.%I()', home, w.name);
    path text := concat_ws(', ', 'pg_catalog',
        (SELECT string_agg(DISTINCT t ->> 'path', ', ') FROM jsonb_array_elements(w.tags) t), 'pg_temp');
    callers_path text := current_setting('search_path');
    used text[] := w.columns || ARRAY(
        SELECT unnest(shelflife_key_columns(root, t.key) || t.watch) FROM jsonb_to_recordset(w.tags) AS t (key jsonb, watch text[]));
    missing text := (SELECT min(u) FROM unnest(used) u WHERE u NOT IN (SELECT name FROM shelflife_columns(root)));
    body text;
    changed boolean;
    member record;
BEGIN
    IF missing IS NOT NULL THEN
        RAISE undefined_column USING MESSAGE = format('shelflife: %s has no stored column %I', root, missing),
            HINT = format('If an earlier pg.Watch or pg.Trigger named it, run SELECT shelflife_unwatch(%L), and then those that still apply.', root);
    END IF;
    w.wholes := w.wholes[1:1] || ARRAY(SELECT DISTINCT shelflife_whole('keyspace ' || (t ->> 'keyspace')) FROM jsonb_array_elements(w.tags) t ORDER BY 1);
    w.types := (SELECT coalesce(jsonb_object_agg(name, type_sql), '{}') FROM shelflife_columns(root) WHERE name = ANY (used));

    PERFORM set_config('search_path', concat_ws(', ', path, home), true);
    -- The INSERT is outside the block that catches errors, where it would take a transaction id for each row.
    body := format($f$
DECLARE
    shelflife_changed bigint[];
    shelflife_old text;
    shelflife_new text;
    shelflife_old_hash bigint;
    shelflife_new_hash bigint;
BEGIN
    IF current_setting(%1$L, true) = %2$L THEN
        IF current_setting(%3$L, true) = 'logged' THEN
            RETURN NULL;
        END IF;
        PERFORM set_config(%3$L, 'logged', true);
        shelflife_changed := %4$L;
    ELSE BEGIN
        IF %5$s THEN
            RAISE datatype_mismatch;
        END IF;
        shelflife_changed := ARRAY[%6$L::bigint%7$s];
        IF %8$s THEN
            shelflife_changed := shelflife_changed || ARRAY[NULL::bigint%9$s];
        END IF;%10$s
    EXCEPTION WHEN OTHERS THEN
        shelflife_changed := %4$L;
    END; END IF;
    IF to_regclass(%11$L) IS NOT NULL THEN
        INSERT INTO %11$s (dependencies) VALUES (array_remove(shelflife_changed, NULL));
    END IF;
    RETURN NULL;
END $f$,
        counter, row_limit, counter || '_whole', w.wholes,
        (SELECT coalesce(string_agg(format('pg_typeof(NEW.%I) <> %L::regtype', key, value), ' OR ' ORDER BY key), 'false') FROM jsonb_each_text(w.types)),
        w.wholes[1] | 1, shelflife_rows_sql(w, 'NEW'), shelflife_differs_sql(w.columns), shelflife_rows_sql(w, 'OLD'),
        (SELECT string_agg(shelflife_tags_sql(root, key, tags), '' ORDER BY key)
            FROM (SELECT t -> 'key' AS key, jsonb_agg(t ORDER BY t) AS tags FROM jsonb_array_elements(w.tags) t GROUP BY 1) AS shared),
        home || '.shelflife_log');
    PERFORM set_config('search_path', callers_path, true);

    changed := body IS DISTINCT FROM (SELECT prosrc FROM pg_proc WHERE oid = to_regprocedure(routine));
    IF changed THEN
        EXECUTE format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = %s AS %L', routine, path, body);
        -- Else anyone could put it on a table of their own, and fill the log. The owner needs it to add partitions.
        EXECUTE format('REVOKE ALL ON FUNCTION %1$s FROM PUBLIC; GRANT EXECUTE ON FUNCTION %1$s TO %2$s', routine, (SELECT relowner::regrole FROM pg_class WHERE oid = root));
    END IF;
    UPDATE shelflife_watched SET wholes = w.wholes, types = w.types WHERE relation = root AND (wholes, types) <> (w.wholes, w.types);

    FOR member IN
        WITH RECURSIVE family (oid, depth) AS (
            SELECT root::oid, 0 UNION SELECT inhrelid, depth + 1 FROM pg_inherits JOIN family ON inhparent = family.oid)
        SELECT c.oid::regclass AS relation, c.relispartition AND depth > 0 AS inherits_trigger
        FROM family JOIN pg_class c USING (oid) WHERE c.relkind <> 'f' ORDER BY depth
    LOOP
        CONTINUE WHEN NOT changed AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = member.relation AND tgname = w.name AND tgenabled = 'A');
        -- Replacing the trigger waits for writers that ran the old function, and tells polls that the table changed.
        -- WHEN does the counting, as it runs beside each row, whereas the function waits for the statement's end.
        -- It names no column, which could then never change its type.
        IF NOT member.inherits_trigger THEN
            EXECUTE format($f$CREATE OR REPLACE TRIGGER %1$I AFTER INSERT OR UPDATE OR DELETE ON %2$s FOR EACH ROW
                WHEN (CASE WHEN current_setting(%3$L, true) = %4$L THEN false
                    ELSE set_config(%3$L, (concat('0', current_setting(%3$L, true))::integer + 1)::text, true) IS NOT NULL END)
                EXECUTE FUNCTION %5$s$f$, w.name, member.relation, counter, row_limit, routine);
        END IF;
        EXECUTE format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', member.relation, w.name);
    END LOOP;
END $$;

-- shelflife_unwatch removes a table's trigger, with its columns and its tags.
CREATE OR REPLACE FUNCTION shelflife_unwatch(root regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    w shelflife_watched;
BEGIN
    DELETE FROM shelflife_watched WHERE relation = root RETURNING * INTO w;
    IF FOUND THEN
        EXECUTE format('DROP FUNCTION IF EXISTS %I() CASCADE', w.name);
        INSERT INTO shelflife_log (dependencies) VALUES (w.wholes);
    END IF;
END $$;

-- shelflife_watch watches a table, or the root of which it is a partition or a child. Null columns
-- stand for the leading column of each index. A call that adds a tag keeps the columns of a watched table.
CREATE OR REPLACE FUNCTION shelflife_watch(table_sql text, listed text[] DEFAULT NULL, tag jsonb DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    root regclass := to_regclass(table_sql);
    full_name text;
    trigger_name text;
    unfit text;
    is_new boolean;
BEGIN
    IF root IS NULL THEN
        RAISE undefined_table USING MESSAGE = format('shelflife: there is no table %s to watch', table_sql),
            HINT = 'Name one table in each argument, spelled as Postgres stores it: books, shop.books or books(id, isbn).';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = root AND relkind IN ('r', 'p') AND relpersistence <> 't' AND relname <> 'shelflife_log') THEN
        RAISE wrong_object_type USING MESSAGE = format('shelflife: %s is not an ordinary table', root), HINT = 'For a view, watch the tables that it reads.';
    END IF;
    WHILE EXISTS (SELECT FROM pg_inherits WHERE inhrelid = root) LOOP
        root := (SELECT inhparent FROM pg_inherits WHERE inhrelid = root ORDER BY inhseqno LIMIT 1);
    END LOOP;
    unfit := (SELECT min(name) FROM shelflife_columns(root) WHERE name = ANY (listed) AND NOT narrows);
    IF unfit IS NOT NULL THEN
        RAISE datatype_mismatch USING MESSAGE = format('shelflife: the column %I of %s cannot be watched, because of its type or collation', unfit, root),
            HINT = 'Watch integers, texts under a deterministic collation, UUIDs, booleans, dates, byte strings and enums.';
    END IF;
    PERFORM shelflife_unwatch(relation) FROM shelflife_watched WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = relation);

    is_new := NOT EXISTS (SELECT FROM shelflife_watched WHERE relation = root);
    IF is_new THEN
        full_name := (SELECT nspname || '.' || relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = root);
        trigger_name := current_schema() || ' ' || full_name;
        LOOP -- A table that was renamed may hold the name.
            trigger_name := 'shelflife_' || left(encode(sha256(convert_to(trigger_name, 'UTF8')), 'hex'), 12);
            EXIT WHEN NOT EXISTS (SELECT FROM shelflife_watched WHERE name = trigger_name);
        END LOOP;
        INSERT INTO shelflife_watched (relation, name, wholes) VALUES (root, trigger_name, ARRAY[shelflife_whole('table ' || full_name)]);
    END IF;
    IF is_new OR tag IS NULL THEN
        listed := coalesce(listed, ARRAY(
            SELECT DISTINCT c.name FROM pg_index i JOIN shelflife_columns(root) c ON c.number = i.indkey[0] WHERE i.indrelid = root AND c.narrows ORDER BY 1));
        UPDATE shelflife_watched SET columns = listed WHERE relation = root AND columns <> listed;
    END IF;
    IF EXISTS (SELECT FROM jsonb_array_elements_text(tag -> 'key') part WHERE part LIKE '(%)') THEN
        tag := tag || jsonb_build_object('path', (SELECT string_agg(quote_ident(s), ', ') FROM unnest(current_schemas(false)) s));
    END IF;
    UPDATE shelflife_watched SET tags = tags || tag
    WHERE relation = root AND tag IS NOT NULL AND tag NOT IN (SELECT jsonb_array_elements(tags));
    PERFORM shelflife_generate(root);
END $$;

SELECT shelflife_watch('"products"', ARRAY['id']::text[]);
SELECT shelflife_watch('"products"', tag => '{"keyspace":"sku_owner","key":["(text_key(sku::text))"],"watch":[]}');
SELECT shelflife_watch('"products"', tag => '{"keyspace":"counts","key":[],"watch":["category","active"]}');
SELECT shelflife_watch('"products"', tag => E'{"keyspace":"block_counts","key":["(id::bigint \\u003e\\u003e 13)"],"watch":["category","active"]}');
SELECT shelflife_watch('"products"', tag => '{"keyspace":"order_by_id","key":["(CASE WHEN active::boolean THEN text_key(category::text) END)"],"watch":[]}');
SELECT shelflife_watch('"products"', tag => '{"keyspace":"order_by_name","key":["(CASE WHEN active::boolean THEN text_key(category::text) END)"],"watch":["name"]}');
SELECT shelflife_watch('"products"', tag => '{"keyspace":"order_by_price","key":["(CASE WHEN active::boolean THEN text_key(category::text) END)"],"watch":["price_minor"]}');
SELECT shelflife_track_watched();
