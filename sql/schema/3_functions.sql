-- The functions. Each checks the caller's privileges, so all are safe to grant.

CREATE FUNCTION cron.schedule(schedule text, command text)
    RETURNS bigint STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'chime_schedule_unnamed';
COMMENT ON FUNCTION cron.schedule(text, text)
    IS 'Schedules a command and returns the id of the new job';

CREATE FUNCTION cron.schedule(job_name text, schedule text, command text)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_schedule_named';
COMMENT ON FUNCTION cron.schedule(text, text, text)
    IS 'Schedules a named job, or changes it and keeps its options';

CREATE FUNCTION cron.schedule(job_name text, schedule text, command text, options jsonb)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_schedule_with_options';
COMMENT ON FUNCTION cron.schedule(text, text, text, jsonb)
    IS 'Schedules a named job, or changes it and replaces its options';

CREATE FUNCTION cron.schedule_in_database(job_name text, schedule text, command text, database text,
        username text DEFAULT NULL, active boolean DEFAULT true)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_schedule_in_database';
COMMENT ON FUNCTION cron.schedule_in_database(text, text, text, text, text, boolean)
    IS 'Schedules a named job that runs in another database, or as another role';

CREATE FUNCTION cron.alter_job(job_id bigint, schedule text DEFAULT NULL, command text DEFAULT NULL,
        database text DEFAULT NULL, username text DEFAULT NULL, active boolean DEFAULT NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_alter_job';
COMMENT ON FUNCTION cron.alter_job(bigint, text, text, text, text, boolean)
    IS 'Updates a job; a NULL argument keeps the stored value';

CREATE FUNCTION cron.unschedule(job_id bigint)
    RETURNS boolean STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'chime_unschedule';
COMMENT ON FUNCTION cron.unschedule(bigint)
    IS 'Removes a job and cancels its runs';

CREATE FUNCTION cron.unschedule(job_name text)
    RETURNS boolean STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'chime_unschedule';
COMMENT ON FUNCTION cron.unschedule(text)
    IS 'Removes a job and cancels its runs';

CREATE FUNCTION cron.configure(job_id bigint, options jsonb)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_configure';
COMMENT ON FUNCTION cron.configure(bigint, jsonb)
    IS 'Merges options into those of a job; a JSON null resets one';

CREATE FUNCTION cron.configure(job_name text, options jsonb)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_configure';
COMMENT ON FUNCTION cron.configure(text, jsonb)
    IS 'Merges options into those of a job; a JSON null resets one';

CREATE FUNCTION cron.pause(job_id bigint)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_pause';
COMMENT ON FUNCTION cron.pause(bigint)
    IS 'Pauses a job without canceling a running attempt';

CREATE FUNCTION cron.pause(job_name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_pause';
COMMENT ON FUNCTION cron.pause(text)
    IS 'Pauses a job without canceling a running attempt';

CREATE FUNCTION cron.resume(job_id bigint)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_resume';
COMMENT ON FUNCTION cron.resume(bigint)
    IS 'Resumes a paused job';

CREATE FUNCTION cron.resume(job_name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_resume';
COMMENT ON FUNCTION cron.resume(text)
    IS 'Resumes a paused job';

CREATE FUNCTION cron.run_now(job_id bigint)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_run_now';
COMMENT ON FUNCTION cron.run_now(bigint)
    IS 'Queues a run of a job, even a paused one, and returns its id';

CREATE FUNCTION cron.run_now(job_name text)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_run_now';
COMMENT ON FUNCTION cron.run_now(text)
    IS 'Queues a run of a job, even a paused one, and returns its id';

CREATE FUNCTION cron.submit(command text, options jsonb DEFAULT '{}')
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_submit';
COMMENT ON FUNCTION cron.submit(text, jsonb)
    IS 'Runs a command once in the background and returns the id of the run';

CREATE FUNCTION cron.cancel(runid bigint)
    RETURNS boolean STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'chime_cancel';
COMMENT ON FUNCTION cron.cancel(bigint)
    IS 'Cancels a queued or running run; returns false if it has already ended';

CREATE FUNCTION cron.retry(runid bigint)
    RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'chime_retry';
COMMENT ON FUNCTION cron.retry(bigint)
    IS 'Queues one more attempt at a failed run and returns its id';

CREATE FUNCTION cron.emit(event text, payload jsonb DEFAULT NULL)
    RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'chime_emit';
COMMENT ON FUNCTION cron.emit(text, jsonb)
    IS 'Queues a run of each of the caller''s jobs on this event and returns how many';

CREATE FUNCTION cron.current_run(OUT runid bigint, OUT first_runid bigint, OUT jobid bigint,
        OUT scheduled_time timestamptz, OUT attempt integer, OUT payload jsonb)
    RETURNS record STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_current_run';
COMMENT ON FUNCTION cron.current_run()
    IS 'The run that calls it; NULL outside a job';

CREATE FUNCTION cron.next_runs(schedule text, count integer DEFAULT 10,
        after timestamptz DEFAULT now(), options jsonb DEFAULT '{}')
    RETURNS SETOF timestamptz STRICT ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'chime_next_runs';
COMMENT ON FUNCTION cron.next_runs(text, integer, timestamptz, jsonb)
    IS 'The times at which a schedule would fire';

CREATE FUNCTION cron.describe(schedule text)
    RETURNS text STRICT STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_describe';
COMMENT ON FUNCTION cron.describe(text)
    IS 'A schedule in plain English';

CREATE FUNCTION cron.set_calendar(name text, weekdays text DEFAULT NULL,
        holidays date[] DEFAULT NULL, working_days date[] DEFAULT NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_set_calendar';
COMMENT ON FUNCTION cron.set_calendar(text, text, date[], date[])
    IS 'Creates or updates a work calendar; a NULL argument keeps the stored value';

CREATE FUNCTION cron.drop_calendar(name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_drop_calendar';
COMMENT ON FUNCTION cron.drop_calendar(text)
    IS 'Drops a work calendar that no job uses';

CREATE FUNCTION cron.health(OUT check_name text, OUT ok boolean, OUT detail text)
    RETURNS SETOF record ROWS 8 LANGUAGE c AS 'MODULE_PATHNAME', 'chime_health';
COMMENT ON FUNCTION cron.health()
    IS 'Health checks of the scheduler, each with a corrective action if it fails';

CREATE FUNCTION cron.adopt()
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_adopt';
COMMENT ON FUNCTION cron.adopt()
    IS 'Starts the jobs of a held copy of a database';

CREATE FUNCTION cron.is_held()
    RETURNS boolean STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_is_held';
COMMENT ON FUNCTION cron.is_held()
    IS 'Whether this database is a copy that awaits cron.adopt';

CREATE FUNCTION cron.get_timezone(options jsonb)
    RETURNS text STRICT STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_get_timezone';
COMMENT ON FUNCTION cron.get_timezone(jsonb)
    IS 'Internal: the time zone that options specifies, in timezone or in start_at';

CREATE FUNCTION cron.name_is_reused()
    RETURNS boolean STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_name_is_reused';
COMMENT ON FUNCTION cron.name_is_reused()
    IS 'Internal: whether rows under the caller''s name belong to an earlier role of that name';

CREATE FUNCTION cron.upcoming_runs(job_id bigint, count integer DEFAULT 10)
    RETURNS SETOF timestamptz STRICT ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'chime_upcoming_runs';
COMMENT ON FUNCTION cron.upcoming_runs(bigint, integer)
    IS 'The times at which an active job will next fire';

CREATE PROCEDURE cron.wait(runid bigint, timeout interval DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_wait';
COMMENT ON PROCEDURE cron.wait(bigint, interval)
    IS 'Commits, waits for a run and its retries to end, and raises its error if it fails';
