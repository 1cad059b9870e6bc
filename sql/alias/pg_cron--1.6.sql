-- pg_chime, which this extension requires, does the work. Here are only the two functions of
-- pg_cron's that it lacks, because a dump that grants them would fail without them.

CREATE FUNCTION cron.job_cache_invalidate() RETURNS trigger
    LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
COMMENT ON FUNCTION cron.job_cache_invalidate() IS 'Does nothing; dumps of pg_cron name it';

CREATE FUNCTION cron.unschedule(job_name pg_catalog.name) RETURNS boolean
    RETURN cron.unschedule(job_name::pg_catalog.text);
COMMENT ON FUNCTION cron.unschedule(pg_catalog.name) IS 'Calls cron.unschedule(text); dumps of pg_cron 1.4 name it';
