-- Describes pg_chime's objects from the system catalogs, independently of OIDs and creation order.
WITH extension AS (SELECT * FROM pg_extension WHERE extname = 'pg_chime'),
relation AS (SELECT * FROM pg_class WHERE relnamespace = 'cron'::regnamespace),
object(classid, objid, part, acl, facts) AS (
    SELECT classid, objid, 0, NULL::aclitem[], 'is a member'
    FROM pg_depend WHERE deptype = 'e' AND refobjid = (SELECT oid FROM extension)
    UNION ALL
    SELECT 'pg_class'::regclass, dumped, 0, NULL, 'is dumped ' || condition
    FROM extension, unnest(extconfig, extcondition) AS config(dumped, condition)
    UNION ALL
    SELECT tableoid, oid, 0, nspacl, '' FROM pg_namespace WHERE nspname = 'cron'
    UNION ALL
    SELECT 'pg_class'::regclass, oid, 0, relacl, (relpersistence, reloptions, relrowsecurity,
        relforcerowsecurity, relreplident, pg_get_indexdef(oid), pg_get_viewdef(oid))::text
    FROM relation
    UNION ALL
    SELECT 'pg_class'::regclass, attrelid, attnum, attacl, (rank() OVER (PARTITION BY attrelid ORDER BY attnum),
        format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attstorage,
        attidentity, attgenerated, pg_get_expr(adbin, adrelid))::text
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid IN (SELECT oid FROM relation) AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT 'pg_class'::regclass, seqrelid, 0, NULL, (to_jsonb(s) - 'seqrelid')::text
    FROM pg_sequence s WHERE seqrelid IN (SELECT oid FROM relation)
    UNION ALL
    SELECT tableoid, oid, 0, coalesce(proacl, acldefault('f', proowner)), pg_get_functiondef(oid)
    FROM pg_proc WHERE pronamespace = 'cron'::regnamespace
    UNION ALL
    SELECT tableoid, oid, 0, NULL, pg_get_constraintdef(oid)
    FROM pg_constraint WHERE connamespace = 'cron'::regnamespace
    UNION ALL
    SELECT tableoid, oid, 0, NULL, (tgenabled, pg_get_triggerdef(oid))::text
    FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relation) AND NOT tgisinternal
    UNION ALL
    SELECT tableoid, oid, 0, NULL, (polcmd, polpermissive, polroles::regrole[],
        pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))::text
    FROM pg_policy WHERE polrelid IN (SELECT oid FROM relation))
SELECT translate(concat_ws(' ', pg_describe_object(classid, objid, part), facts,
    ARRAY(SELECT item::text FROM unnest(acl) item ORDER BY 1), description), E'\n', ' ')
FROM object LEFT JOIN pg_description ON (classoid, objoid, objsubid) = (classid, objid, part)
