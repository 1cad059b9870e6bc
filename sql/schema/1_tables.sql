-- User-facing tables: jobs, their history and calendars.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Fails if the schema exists: its owner could have created untrusted objects in it.
CREATE SCHEMA cron;
COMMENT ON SCHEMA cron IS 'Jobs, their runs, and the functions that manage them';

CREATE FUNCTION cron.require_preload() RETURNS boolean
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_require_preload';
SELECT cron.require_preload();
DROP FUNCTION cron.require_preload();

CREATE SEQUENCE cron.jobid_seq;
CREATE SEQUENCE cron.runid_seq;
COMMENT ON SEQUENCE cron.jobid_seq IS 'Source of job ids';
COMMENT ON SEQUENCE cron.runid_seq IS 'Source of run ids';

CREATE TABLE cron.job (
    jobid bigint PRIMARY KEY DEFAULT nextval('cron.jobid_seq'),
    schedule text NOT NULL,
    command text NOT NULL,
    nodename text NOT NULL DEFAULT 'localhost',
    nodeport integer NOT NULL DEFAULT current_setting('port')::integer,
    database text NOT NULL DEFAULT current_database(),
    username text NOT NULL DEFAULT current_user,
    active boolean NOT NULL DEFAULT true,
    jobname text,
    options jsonb NOT NULL DEFAULT '{}',
    paused_reason text,
    scheduled_at timestamptz,
    armed_at timestamptz,
    times jsonb,
    listens text[],
    elsewhere boolean,
    CONSTRAINT jobname_username_uniq UNIQUE (jobname, username)
);
CREATE INDEX job_listens_idx ON cron.job USING gin (listens) WITH (fastupdate = off)
    WHERE listens IS NOT NULL;
COMMENT ON TABLE cron.job IS 'One row for each job. Direct edits take effect at commit';
COMMENT ON COLUMN cron.job.jobid IS 'Id of the job';
COMMENT ON COLUMN cron.job.schedule IS 'When it runs, as typed';
COMMENT ON COLUMN cron.job.command IS 'The SQL that it runs';
COMMENT ON COLUMN cron.job.nodename IS 'Must name this server; jobs never run on another';
COMMENT ON COLUMN cron.job.nodeport IS 'The port of this server when the job was created';
COMMENT ON COLUMN cron.job.database IS 'The database that it runs in';
COMMENT ON COLUMN cron.job.username IS 'The role that owns it and that it runs as';
COMMENT ON COLUMN cron.job.active IS 'False while it is paused';
COMMENT ON COLUMN cron.job.jobname IS 'Its name, unique within its role';
COMMENT ON COLUMN cron.job.options IS 'Time zone, retries, timeout and so on; see cron.configure';
COMMENT ON COLUMN cron.job.paused_reason IS 'Why the scheduler paused it, if it did';
COMMENT ON COLUMN cron.job.scheduled_at IS 'Derived: when this schedule was set, which is the origin of its intervals';
COMMENT ON COLUMN cron.job.armed_at IS 'Derived: when its timing last changed or it was resumed';
COMMENT ON COLUMN cron.job.times IS 'Derived: the parsed value of each time in the schedule and options';
COMMENT ON COLUMN cron.job.listens IS 'Derived: the events, jobs and calendar that the job depends on';
COMMENT ON COLUMN cron.job.elsewhere IS 'Derived: whether nodename and nodeport name another server';

CREATE TABLE cron.job_run_details (
    jobid bigint,
    runid bigint PRIMARY KEY DEFAULT nextval('cron.runid_seq'),
    job_pid integer,
    database text,
    username text,
    command text,
    status text,
    return_message text,
    start_time timestamptz,
    end_time timestamptz,
    queued_at timestamptz,
    scheduled_time timestamptz,
    attempt integer,
    first_runid bigint,
    flow_runid bigint,
    failure text,
    sqlstate text,
    notices text,
    payload jsonb,
    options jsonb
);
CREATE INDEX job_run_details_by_job ON cron.job_run_details (jobid, runid)
    WHERE jobid IS NOT NULL;
CREATE INDEX job_run_details_by_end ON cron.job_run_details (end_time, runid)
    WHERE end_time IS NOT NULL;
CREATE INDEX job_run_details_retries ON cron.job_run_details (first_runid, attempt)
    WHERE attempt > 1;
CREATE INDEX job_run_details_by_flow ON cron.job_run_details (flow_runid)
    WHERE flow_runid <> runid;
COMMENT ON TABLE cron.job_run_details IS 'One row for each attempt at a run. Deleting rows never loses or repeats work';
COMMENT ON COLUMN cron.job_run_details.jobid IS 'The job; NULL for a run from cron.submit';
COMMENT ON COLUMN cron.job_run_details.runid IS 'Id of this attempt';
COMMENT ON COLUMN cron.job_run_details.job_pid IS 'The process that ran it';
COMMENT ON COLUMN cron.job_run_details.database IS 'The database that it ran in';
COMMENT ON COLUMN cron.job_run_details.username IS 'The role that it ran as';
COMMENT ON COLUMN cron.job_run_details.command IS 'The SQL that it ran';
COMMENT ON COLUMN cron.job_run_details.status IS 'starting (queued), running, succeeded or failed';
COMMENT ON COLUMN cron.job_run_details.return_message IS 'The row count, command tag or error';
COMMENT ON COLUMN cron.job_run_details.start_time IS 'When it started; NULL if it has not';
COMMENT ON COLUMN cron.job_run_details.end_time IS 'When it ended; NULL if it has not';
COMMENT ON COLUMN cron.job_run_details.queued_at IS 'When it was queued';
COMMENT ON COLUMN cron.job_run_details.scheduled_time IS 'The time of its occurrence, or when it was requested';
COMMENT ON COLUMN cron.job_run_details.attempt IS 'Counts the attempts at a run from 1';
COMMENT ON COLUMN cron.job_run_details.first_runid IS 'Id of the first attempt';
COMMENT ON COLUMN cron.job_run_details.flow_runid IS 'Id of the run that began its flow';
COMMENT ON COLUMN cron.job_run_details.failure IS 'error, timeout, canceled or interrupted';
COMMENT ON COLUMN cron.job_run_details.sqlstate IS 'The error code of a failure';
COMMENT ON COLUMN cron.job_run_details.notices IS 'The notices and warnings that it raised';
COMMENT ON COLUMN cron.job_run_details.payload IS 'The payload of a failed run, for cron.retry';
COMMENT ON COLUMN cron.job_run_details.options IS 'The options of a failed run, for cron.retry';

CREATE TABLE cron.calendar (
    name text NOT NULL,
    username text NOT NULL,
    weekdays text NOT NULL,
    holidays date[] NOT NULL,
    working_days date[] NOT NULL,
    PRIMARY KEY (name, username)
);
COMMENT ON TABLE cron.calendar IS 'Work calendars; change them with cron.set_calendar';
COMMENT ON COLUMN cron.calendar.name IS 'Its name, unique within its role';
COMMENT ON COLUMN cron.calendar.username IS 'Its owner. Every role may use the calendars of superusers';
COMMENT ON COLUMN cron.calendar.weekdays IS 'The days worked in an ordinary week';
COMMENT ON COLUMN cron.calendar.holidays IS 'Dates that are not worked';
COMMENT ON COLUMN cron.calendar.working_days IS 'Weekend dates that are worked';
