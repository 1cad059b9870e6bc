-- Moves a database from pg_cron 1.4 to 1.6 to pg_chime. Put pg_chime in place of pg_cron in
-- shared_preload_libraries, restart, and run this as a superuser:
--
--     psql -d the_database_with_pg_cron -f from_pg_cron.sql
--
-- It is one transaction: after an error nothing has changed. pg_cron's library can no longer be
-- loaded, so its tables are only read, never written.

\set ON_ERROR_STOP on
\set QUIET on
\set SHOW_CONTEXT never

BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL search_path = pg_catalog, pg_temp;
SET LOCAL standard_conforming_strings = on;
SET LOCAL statement_timeout = 0;
SET LOCAL client_min_messages = warning;
-- With these two off, cron.job takes rows as from a dump: a missing role or database stops nothing.
SET LOCAL check_function_bodies = off;
SET LOCAL row_security = off;

DO $$
DECLARE
    version text := (SELECT extversion FROM pg_extension WHERE extname = 'pg_cron');
BEGIN
    IF NOT current_setting('is_superuser')::boolean THEN
        RAISE 'must be superuser to move from pg_cron';
    ELSIF EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_chime') THEN
        RAISE 'the database "%" already uses pg_chime, so there is nothing to move', current_database();
    ELSIF version IS NULL THEN
        RAISE 'pg_cron is not installed in the database "%"', current_database() USING HINT =
            'Connect to the database that cron.database_name names. To start afresh, run CREATE EXTENSION pg_chime.';
    ELSIF version !~ '^1\.[456]($|\D)' THEN
        RAISE 'pg_cron is version %, and this script knows 1.4 to 1.6', version USING HINT =
            'If it is older, run ALTER EXTENSION pg_cron UPDATE while pg_cron is still preloaded.';
    ELSIF NOT EXISTS (SELECT FROM pg_settings WHERE name = 'cron.history_retention') THEN
        RAISE 'pg_chime is not loaded' USING HINT =
            'Put pg_chime in place of pg_cron in shared_preload_libraries, and restart the server.';
    END IF;
END $$;

-- The tables record the retention as they are loaded, for a dump that follows at once.
SET LOCAL cron.history_retention = 0;

LOCK cron.job, cron.job_run_details;

CREATE TEMP TABLE old ON COMMIT DROP AS
SELECT oid AS extension, extversion AS version, 'cron'::regnamespace::oid AS schema,
    'cron.job'::regclass::oid AS job, 'cron.job_run_details'::regclass::oid AS history
FROM pg_extension WHERE extname = 'pg_cron';

-- Printed at the end, once all of it is true.
CREATE TEMP TABLE report (place serial, is_warning boolean, line text) ON COMMIT DROP;

---- What pg_cron made of each schedule ----

-- Field 1 to 5 as pg_cron read it: '' if it matched nothing, NULL if it was unreadable.
CREATE FUNCTION pg_temp.field_as_read(field text, place integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    low integer := (ARRAY[0, 0, 1, 1, 0])[place];
    high integer := (ARRAY[59, 23, 31, 12, 7])[place];
    names text[] := CASE place
        WHEN 4 THEN '{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}'
        WHEN 5 THEN '{sun,mon,tue,wed,thu,fri,sat}' ELSE '{}' END;
    items text[] := '{}';
    rest text := field;
    item text[]; -- the whole, its first value, its last value, its step
    bounds numeric[];
    step numeric;
BEGIN
    IF place = 3 AND field = '$' THEN
        RETURN field;
    END IF;
    LOOP
        item := regexp_match(rest, '^((?:\*|([0-9A-Za-z]+)(?:-([0-9A-Za-z]*))?)(?:/([0-9A-Za-z]*))?)');
        bounds := CASE WHEN item[2] IS NULL THEN ARRAY[low, high] ELSE ARRAY(
            SELECT CASE WHEN word ~ '^[0-9]+$' THEN word::numeric
                ELSE low + array_position(names, lower(word COLLATE "C")) - 1 END
            FROM unnest(ARRAY[item[2], coalesce(item[3], item[2])]) AS word) END;
        step := CASE WHEN item[4] IS NULL THEN 1
            WHEN item[4] ~ '^[0-9]+$' AND (item[2] IS NULL OR item[3] IS NOT NULL) THEN item[4]::numeric END;
        IF item IS NULL OR (step > 0 AND low <= ALL (bounds) AND high >= ALL (bounds)) IS NOT TRUE THEN
            RETURN NULL;
        ELSIF bounds[1] > bounds[2] THEN
            -- A backward range was empty until 1.6, which set the bits from each end to the edge of
            -- that end's byte, if the bytes differed.
            IF (SELECT version LIKE '1.6%' FROM old) AND step = 1
                AND div(bounds[1] - low, 8) <> div(bounds[2] - low, 8) THEN
                items := items
                    || format('%s-%s', bounds[1], least(high, bounds[1] + 7 - (bounds[1] - low) % 8))
                    || format('%s-%s', bounds[2] - (bounds[2] - low) % 8, bounds[2]);
            END IF;
        ELSIF step > high THEN
            -- A day field keeps its star, which decides whether both day fields must match.
            items := items || CASE WHEN item[2] IS NULL AND place IN (3, 5) THEN '*/' || high
                ELSE bounds[1]::text END;
        ELSIF items = '{}' AND item[2] IS NULL AND field NOT LIKE '*%' THEN
            items := items || replace(item[1], '*', low || '-' || high);
        ELSE
            items := items || item[1];
        END IF;
        -- Whatever followed an item, other than a comma, was passed over.
        rest := substr(rest, length(item[1]) + 1);
        EXIT WHEN rest NOT LIKE ',%';
        rest := substr(rest, 2);
    END LOOP;
    RETURN array_to_string(items, ',');
END $$;

-- Text that makes pg_chime do what pg_cron did; NULL if pg_cron never ran the job.
CREATE FUNCTION pg_temp.schedule_as_read(schedule text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text := regexp_replace(schedule, '^([ \t]*(#[^\n]*)?\n)*[ \t]*', '');
    words text[] := regexp_split_to_array(split_part(line, E'\n', 1), '[ \t]+');
    seconds text := substring(schedule FROM '(?i)^\s*\+?0*([1-9]|[1-5][0-9])\s*seconds?\s*$');
    fields text[];
BEGIN
    IF seconds IS NOT NULL THEN
        RETURN CASE WHEN schedule ~ '^ *[0-9]+ +[A-Za-z]+ *$' THEN schedule ELSE seconds || ' seconds' END;
    ELSIF octet_length(schedule) >= 1000 THEN
        RETURN NULL;
    ELSIF words[1] ~ '^@(reboot|restart|yearly|annually|monthly|weekly|daily|midnight|hourly)$' THEN
        fields := words[:1];
    ELSE
        fields := ARRAY(SELECT pg_temp.field_as_read(words[place], place) FROM generate_series(1, 5) place);
        -- Where either day field was enough, an empty one left the other to decide.
        IF words[3] NOT LIKE '*%' AND words[5] NOT LIKE '*%' AND (fields[3] = '') <> (fields[5] = '')
            AND NOT current_setting('cron.match_dom_and_dow')::boolean THEN
            fields[CASE fields[3] WHEN '' THEN 3 ELSE 5 END] := '*';
        END IF;
        IF ('' <> ALL (fields)) IS NOT TRUE THEN
            RETURN NULL;
        END IF;
    END IF;
    RETURN CASE WHEN fields = regexp_split_to_array(btrim(schedule, E' \t\r\n'), '[ \t]+') THEN schedule
        ELSE array_to_string(fields, ' ') END;
END $$;

CREATE TEMP TABLE old_job ON COMMIT DROP AS
SELECT jobid, schedule, pg_temp.schedule_as_read(schedule) AS as_read,
    concat('job ', jobid, ' (' || jobname || ')') AS label
FROM cron.job;

---- Users' own objects, read while the name cron still means the old schema ----

CREATE TEMP TABLE member ON COMMIT DROP AS
SELECT classid, objid, named.type, named.identity
FROM old, pg_depend, pg_identify_object(classid, objid, 0) named
WHERE refclassid = 'pg_extension'::regclass AND refobjid = old.extension AND deptype = 'e'
    AND classid <> 'pg_type'::regclass;

CREATE FUNCTION pg_temp.role_name(role oid) RETURNS text
    RETURN CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END;

-- Statements that tie an object to the new tables and functions; NULL if there are none.
CREATE FUNCTION pg_temp.remake(catalog regclass, object oid) RETURNS text LANGUAGE sql AS $$
SELECT pg_get_indexdef(object) FROM pg_index WHERE catalog = 'pg_class'::regclass AND indexrelid = object
UNION ALL
SELECT format('ALTER TABLE %1$s DROP CONSTRAINT IF EXISTS %2$I, ADD CONSTRAINT %2$I %3$s',
    conrelid::regclass, conname, pg_get_constraintdef(oid))
FROM old, pg_constraint c
-- Validating a check on another role's table would run that role's functions with our rights.
WHERE catalog = c.tableoid AND c.oid = object AND (contype = 'f' OR conrelid IN (old.job, old.history))
UNION ALL
SELECT format('DROP TRIGGER IF EXISTS %1$I ON %2$s; %3$s; ALTER TABLE %2$s %4$s TRIGGER %1$I',
    tgname, tgrelid::regclass, pg_get_triggerdef(t.oid), CASE tgenabled
        WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END)
FROM old, pg_trigger t JOIN pg_proc p ON p.oid = tgfoid JOIN pg_roles r ON r.oid = proowner
WHERE catalog = t.tableoid AND t.oid = object AND NOT starts_with(tgname, 'chime_')
    -- pg_chime lets only a superuser make these kinds, and this script must not be a way round that.
    AND (rolsuper OR tgrelid NOT IN (old.job, old.history) OR NOT (tgtype & 3 = 3 OR tgdeferrable OR EXISTS (
        SELECT FROM regexp_matches(tgqual::text, 'funcid (\d+)', 'g') AS called(id), pg_proc f
        WHERE f.oid = called.id[1]::oid AND f.provolatile <> 'i')))
UNION ALL
SELECT format('DROP POLICY IF EXISTS %1$I ON %2$s; CREATE POLICY %1$I ON %2$s AS %3$s FOR %4$s TO %5$s %6$s %7$s',
    polname, polrelid::regclass, CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
    CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
    (SELECT string_agg(pg_temp.role_name(role), ', ') FROM unnest(polroles) role),
    'USING (' || pg_get_expr(polqual, polrelid) || ')', 'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
FROM pg_policy WHERE catalog = tableoid AND oid = object
UNION ALL
SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', v.oid::regclass,
    'WITH (' || array_to_string(reloptions, ', ') || ')',
    -- A view's columns cannot change type, and jobname was a name before 1.5.
    CASE WHEN (SELECT version LIKE '1.4%' FROM old) AND has_name
        THEN format('SELECT %s FROM (%s) AS %I', columns, query, relname) ELSE query END)
FROM pg_rewrite r JOIN pg_class v ON v.oid = ev_class, rtrim(pg_get_viewdef(v.oid), ';') query, LATERAL (
    SELECT bool_or(attcollation = '"C"'::regcollation) AS has_name, string_agg(CASE attcollation
        WHEN '"C"'::regcollation THEN format('%1$I::%2$s COLLATE "C" AS %1$I', attname, format_type(atttypid, atttypmod))
        ELSE quote_ident(attname) END, ', ' ORDER BY attnum) AS columns
    FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0) a
WHERE catalog = r.tableoid AND r.oid = object AND relkind = 'v' AND rulename = '_RETURN'
UNION ALL
SELECT pg_get_functiondef(oid) FROM pg_proc WHERE catalog = tableoid AND oid = object AND prosqlbody IS NOT NULL
UNION ALL
SELECT format('DROP STATISTICS IF EXISTS %s.%I; %s', stxnamespace::regnamespace, stxname, pg_get_statisticsobjdef(oid))
FROM pg_statistic_ext WHERE catalog = tableoid AND oid = object
UNION ALL
SELECT string_agg(format('ALTER DEFAULT PRIVILEGES FOR ROLE %s IN SCHEMA cron GRANT %s ON %s TO %s %s',
    defaclrole::regrole, privilege_type,
    CASE defaclobjtype WHEN 'r' THEN 'TABLES' WHEN 'S' THEN 'SEQUENCES' WHEN 'f' THEN 'FUNCTIONS' ELSE 'TYPES' END,
    pg_temp.role_name(grantee), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), '; ')
FROM pg_default_acl d, aclexplode(defaclacl) WHERE catalog = d.tableoid AND oid = object GROUP BY oid
$$;

-- Keys come first, since foreign keys need them.
CREATE TEMP TABLE dependent ON COMMIT DROP AS
SELECT pg_describe_object(shown.classid, shown.objid, shown.objsubid) AS object,
    CASE WHEN NOT is_fixed THEN pg_temp.remake(d.classid, d.objid) || coalesce(
        '; COMMENT ON ' || regexp_replace(named.type, '^table | object$', '') || ' ' || named.identity
        || ' IS ' || quote_literal(obj_description(d.objid, d.classid::regclass::name)), '') END AS statement,
    CASE WHEN d.classid = 'pg_class'::regclass OR c.contype <> 'f' THEN 1 ELSE 2 END AS stage
FROM old, LATERAL (
    SELECT classid, objid, CASE classid WHEN 'pg_class'::regclass THEN objsubid ELSE 0 END AS objsubid,
        bool_or(refclassid IN ('pg_type'::regclass, 'pg_extension'::regclass)) AS is_fixed
    FROM pg_depend
    WHERE deptype IN ('n', 'a', 'x') AND (classid, objid) NOT IN (SELECT classid, objid FROM member)
        -- What merely lives in the schema is moved further down.
        AND (refclassid <> 'pg_namespace'::regclass OR classid = 'pg_default_acl'::regclass)
        AND (refclassid, refobjid) IN (
            SELECT classid, objid FROM member
            UNION ALL SELECT 'pg_extension'::regclass, old.extension
            UNION ALL SELECT tableoid, unnest(ARRAY[oid, typarray]) FROM pg_type WHERE typrelid IN (old.job, old.history))
    GROUP BY 1, 2, 3) d
LEFT JOIN pg_constraint c ON (c.tableoid, c.oid) = (d.classid, d.objid)
LEFT JOIN pg_rewrite r ON (r.tableoid, r.oid, r.rulename) = (d.classid, d.objid, '_RETURN'),
    pg_identify_object(d.classid, d.objid, 0) named,
    LATERAL (SELECT CASE WHEN r.oid IS NULL THEN d.classid ELSE 'pg_class'::regclass END AS classid,
        coalesce(r.ev_class, d.objid) AS objid, d.objsubid) shown
WHERE (c.contype IN ('n', 't') OR c.conparentid <> 0) IS NOT TRUE
    AND named.identity !~ '^(job_pkey|job_run_details_pkey|jobname_username_uniq|cron_job_cache_invalidate) on cron\.job(_run_details)?$'
    AND named.identity !~ '^for cron\.job(_run_details)?\.'
    AND NOT EXISTS (SELECT FROM pg_constraint k WHERE d.classid = 'pg_class'::regclass AND k.conindid = d.objid AND k.contype = 'x')
    AND NOT EXISTS (SELECT FROM pg_policy p WHERE (p.tableoid, p.oid) = (d.classid, d.objid)
        AND polname IN ('cron_job_policy', 'cron_job_run_details_policy') AND polpermissive AND polcmd = '*'
        AND polroles = '{0}' AND polwithcheck IS NULL
        AND pg_get_expr(polqual, polrelid) ~ '^\(username = \(?CURRENT_USER(\)::text)?\)$');

-- These would vanish with the old extension, and PostgreSQL would not object.
INSERT INTO dependent (object)
SELECT pg_describe_object('pg_class'::regclass, attrelid, attnum)
FROM old, pg_attribute
WHERE attnum > 0 AND NOT attisdropped AND attrelid IN (old.job, old.history) AND attname <> ALL (CASE attrelid
    WHEN old.job THEN '{jobid,schedule,command,nodename,nodeport,database,username,active,jobname}'::name[]
    ELSE '{jobid,runid,job_pid,database,username,command,status,return_message,start_time,end_time}' END)
UNION ALL
SELECT pg_describe_object(classid, objid, 0) || ', which was added to the extension'
FROM member
WHERE identity !~ '^cron(\.(job|job_run_details|jobid_seq|runid_seq))?$' AND NOT EXISTS (
    SELECT FROM pg_proc p WHERE (p.tableoid, p.oid) = (classid, objid) AND probin LIKE '%pg_cron')
UNION ALL
SELECT format('subscription %I, to %s', subname, srrelid::regclass)
FROM old, pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid WHERE srrelid IN (old.job, old.history);

---- Grants and table settings ----

CREATE TEMP TABLE setup ON COMMIT DROP AS
WITH object(target, columns, acl, owner) AS (
    SELECT 'SCHEMA cron', NULL, nspacl, nspowner FROM pg_namespace WHERE nspname = 'cron'
    UNION ALL
    SELECT type || ' ' || identity, NULL, relacl, relowner
    FROM member JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
    UNION ALL
    SELECT 'table ' || identity, format('(%I)', attname), attacl, NULL
    FROM member JOIN pg_attribute ON classid = 'pg_class'::regclass AND attrelid = objid AND NOT attisdropped
    UNION ALL
    SELECT 'function ' || heir, NULL, coalesce(proacl, acldefault('f', proowner)), proowner
    FROM member JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid),
        -- Whoever could not schedule before must not find a new way to.
        unnest(CASE WHEN proname = 'schedule' AND pronargs = 3
            THEN ARRAY[identity, 'cron.schedule(text, text, text, jsonb)', 'cron.submit(text, jsonb)']
            ELSE ARRAY[replace(identity, '(pg_catalog.name)', '(text)')] END) AS heir
    WHERE proname <> 'job_cache_invalidate')
SELECT 1 AS stage, format('REVOKE ALL ON %s FROM PUBLIC', target) AS statement
FROM object WHERE columns IS NULL AND target NOT LIKE 'sequence %'
UNION ALL
SELECT 2, format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, target, pg_temp.role_name(grantee),
    CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
FROM object, aclexplode(acl)
WHERE NOT EXISTS (SELECT FROM pg_roles WHERE oid = grantee AND oid = owner AND rolsuper)
UNION ALL
SELECT 3, format('ALTER TABLE %s %s', c.oid::regclass, change)
FROM old, pg_class c, unnest(ARRAY[
    'SET (' || array_to_string(reloptions, ', ') || ')',
    CASE WHEN relreplident = 'f' THEN 'REPLICA IDENTITY FULL' END,
    CASE WHEN NOT relrowsecurity THEN 'DISABLE ROW LEVEL SECURITY' END]) AS change
WHERE c.oid IN (old.job, old.history) AND change IS NOT NULL
UNION ALL
SELECT 3, format('DROP POLICY cron_%s_policy ON %s', relname, c.oid::regclass)
FROM old, pg_class c
WHERE c.oid IN (old.job, old.history)
    AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = c.oid AND polname = format('cron_%s_policy', relname));

---- The move ----

ALTER SCHEMA cron RENAME TO cron_before_pg_chime;
CREATE EXTENSION pg_chime;

INSERT INTO cron.job (jobid, schedule, command, nodename, nodeport, database, username, active, jobname,
    options, elsewhere)
SELECT jobid, coalesce(as_read, 'manual'), command, nodename, nodeport, database, username, active, jobname,
    CASE WHEN as_read = j.schedule THEN '{}'
        ELSE jsonb_build_object('description', 'Schedule in pg_cron: ' || left(j.schedule, 1000)) END,
    -- Background workers ignored the address. NULL leaves the host name to be judged.
    CASE WHEN current_setting('cron.use_background_workers')::boolean THEN false
        WHEN nodeport <> current_setting('port')::integer THEN true END
FROM cron_before_pg_chime.job j JOIN old_job USING (jobid) ORDER BY jobid;

-- A run that had not ended was cut short by the restart.
INSERT INTO cron.job_run_details (jobid, runid, job_pid, database, username, command, status, return_message,
    start_time, end_time, attempt, first_runid, flow_runid, failure)
SELECT jobid, runid, job_pid, database, username, command,
    CASE status WHEN 'succeeded' THEN status ELSE 'failed' END, message,
    start_time, coalesce(end_time, start_time, now()), 1, runid, runid,
    CASE WHEN status = 'succeeded' THEN NULL
        WHEN message = 'server restarted' THEN 'interrupted'
        WHEN message = 'job canceled' THEN 'canceled' ELSE 'error' END
FROM cron_before_pg_chime.job_run_details, LATERAL (SELECT
    CASE WHEN status IN ('succeeded', 'failed') THEN return_message ELSE 'server restarted' END) AS m(message);

DO $$
DECLARE
    step record;
    obstacles text[] := ARRAY(SELECT object FROM dependent WHERE statement IS NULL ORDER BY object);
BEGIN
    PERFORM setval('cron.jobid_seq', greatest(last_value, top), is_called OR top IS NOT NULL)
    FROM cron_before_pg_chime.jobid_seq, (SELECT max(jobid) AS top FROM cron.job) ids;
    PERFORM setval('cron.runid_seq', greatest(last_value, top), is_called OR top IS NOT NULL)
    FROM cron_before_pg_chime.runid_seq, (SELECT max(runid) AS top FROM cron.job_run_details) ids;
    EXECUTE format('ALTER DATABASE %I SET cron.history_retention = 0', current_database());

    FOR step IN
        SELECT 0 AS stage, replace(pg_describe_object(classid, objid, 0), 'cron_before_pg_chime.', 'cron.') AS object,
            format('ALTER %s %s SET SCHEMA cron', named.type, named.identity) AS statement
        FROM old, pg_depend d, pg_identify_object(classid, objid, 0) named
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = old.schema AND deptype = 'n'
            -- pg_cron's own stay, and what belongs to a table follows the table.
            AND NOT EXISTS (SELECT FROM pg_depend tie WHERE (tie.classid, tie.objid) = (d.classid, d.objid)
                AND (tie.refobjid = old.extension OR (tie.deptype IN ('a', 'i') AND named.type <> 'table')))
        UNION ALL SELECT stage, NULL, statement FROM setup
        UNION ALL SELECT stage + 3, object, statement FROM dependent WHERE statement IS NOT NULL
        ORDER BY stage, object
    LOOP
        BEGIN
            EXECUTE step.statement;
            INSERT INTO report (line) SELECT 'carried over: ' || step.object WHERE step.object IS NOT NULL;
        EXCEPTION WHEN OTHERS THEN
            obstacles := obstacles || format('%s: %s', coalesce(step.object, step.statement), SQLERRM);
        END;
    END LOOP;
    IF obstacles <> '{}' THEN
        RAISE dependent_objects_still_exist USING
            MESSAGE = 'some of your objects cannot be carried over to pg_chime, so nothing was changed',
            DETAIL = array_to_string(obstacles, E'\n'),
            HINT = 'Save their definitions, drop or rename them, run this script again, and recreate them. No job runs until then.';
    END IF;
END $$;

---- The report ----

INSERT INTO report (is_warning, line)
SELECT true, line FROM old, old_job o JOIN cron.job j USING (jobid), unnest(ARRAY[
    CASE WHEN as_read IS NULL
        THEN format('%s: pg_cron never ran the schedule %L, so it is now ''manual''', label, o.schedule)
    WHEN as_read <> o.schedule
        THEN format('%s: the schedule %L is now %L, which is how pg_cron read it', label, o.schedule, as_read) END,
    CASE WHEN old.version LIKE '1.6%' AND as_read ~ '@yearly|@annually'
        THEN format('%s: pg_cron 1.6 never ran %s; it will now run on 1 January', label, btrim(as_read)) END,
    CASE WHEN elsewhere
        THEN format('%s is aimed at another server (%s, port %s), so its runs will fail; to run it here: '
            'UPDATE cron.job SET nodename = DEFAULT, nodeport = DEFAULT WHERE jobid = %s',
            label, nodename, nodeport, jobid) END,
    CASE WHEN username NOT IN (SELECT rolname FROM pg_roles)
        THEN format('%s cannot run: the role %I does not exist', label, username) END,
    CASE WHEN database NOT IN (SELECT datname FROM pg_database)
        THEN format('%s cannot run: the database %I does not exist', label, database) END]) AS line
WHERE line IS NOT NULL ORDER BY jobid;

INSERT INTO report (is_warning, line)
SELECT true, format('cron.timezone is %s and now applies, but pg_cron 1.4 read every schedule in GMT', zone)
FROM old, current_setting('cron.timezone') zone WHERE version LIKE '1.4%' AND zone !~* '^(Etc/)?(GMT|UTC)$'
UNION ALL
SELECT true, format('cron.timezone is %L, which is read as in pg_cron: a positive offset is WEST of Greenwich; '
    'a name such as ''Asia/Shanghai'' is unambiguous', zone)
FROM current_setting('cron.timezone') zone WHERE zone ~ '^\s*[-+]?0*[1-9]'
UNION ALL
SELECT true, format('the publication %I now includes all of pg_chime''s tables; its subscribers need pg_chime too', pubname)
FROM pg_publication WHERE puballtables;

-- Besides the runs, slots go to the launcher, the scheduler, a spare, and logical replication.
INSERT INTO report (is_warning, line)
SELECT true, format('up to %s jobs have run at once, and max_worker_processes = %s leaves room for %s; '
    'raise it to at least %s and restart, or runs will wait their turn', peak, slots, greatest(slots - others, 0), peak + others)
FROM (SELECT max(running) AS peak FROM (
        SELECT sum(change) OVER (ORDER BY moment, change) AS running
        FROM cron_before_pg_chime.job_run_details, LATERAL (VALUES (start_time, 1), (end_time, -1)) AS edge(moment, change)
        WHERE end_time > start_time) counts) peak,
    (SELECT current_setting('max_worker_processes')::integer AS slots,
        3 + least(current_setting('max_logical_replication_workers')::integer, 1) AS others) room
WHERE peak + others > slots;

INSERT INTO report (line) VALUES (format(
    'history is never purged, as in pg_cron; to keep 30 days: ALTER DATABASE %I SET cron.history_retention = ''30d''',
    current_database()));

-- Without CASCADE, so that it fails rather than take along anything that was missed above.
DROP EXTENSION pg_cron;
DROP FUNCTION pg_temp.remake, pg_temp.role_name, pg_temp.schedule_as_read, pg_temp.field_as_read;

SET LOCAL client_min_messages = notice;
DO $$
DECLARE
    entry record;
BEGIN
    IF EXISTS (SELECT FROM pg_available_extension_versions WHERE name = 'pg_cron' AND 'pg_chime' = ANY (requires)) THEN
        CREATE EXTENSION pg_cron;
    END IF;
    -- The server has started, and pg_cron was not there to run these.
    PERFORM cron.run_now(jobid) FROM cron.job WHERE active AND schedule ~ '@re(boot|start)'
        AND username IN (SELECT rolname FROM pg_roles) AND database IN (SELECT datname FROM pg_database);
    FOR entry IN SELECT * FROM report ORDER BY place LOOP
        IF entry.is_warning THEN
            RAISE WARNING '%', entry.line;
        ELSE
            RAISE NOTICE '%', entry.line;
        END IF;
    END LOOP;
    RAISE NOTICE 'moved % jobs and % runs to pg_chime; jobs start when this session ends',
        (SELECT count(*) FROM cron.job), (SELECT count(*) FROM cron.job_run_details WHERE end_time IS NOT NULL);
END $$;

COMMIT;
