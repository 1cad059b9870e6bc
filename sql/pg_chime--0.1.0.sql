-- What users read and edit: jobs, their history and calendars.

SET LOCAL search_path = pg_catalog, pg_temp;

-- Fails if the schema exists: whoever made it could have put anything in it.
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
COMMENT ON COLUMN cron.job.nodeport IS 'The port of this server when the job was made';
COMMENT ON COLUMN cron.job.database IS 'The database that it runs in';
COMMENT ON COLUMN cron.job.username IS 'The role that owns it and that it runs as';
COMMENT ON COLUMN cron.job.active IS 'False while it is paused';
COMMENT ON COLUMN cron.job.jobname IS 'Its name, unique within its role';
COMMENT ON COLUMN cron.job.options IS 'Time zone, retries, timeout and so on; see cron.configure';
COMMENT ON COLUMN cron.job.paused_reason IS 'Why the scheduler paused it, if it did';
COMMENT ON COLUMN cron.job.scheduled_at IS 'Derived: when this schedule was set, which anchors intervals';
COMMENT ON COLUMN cron.job.armed_at IS 'Derived: when its timing last changed or it was resumed';
COMMENT ON COLUMN cron.job.times IS 'Derived: how each time in the schedule and options was read';
COMMENT ON COLUMN cron.job.listens IS 'Derived: the events, jobs and calendar that it follows';
COMMENT ON COLUMN cron.job.elsewhere IS 'Derived: whether it was pointed at another server';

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
COMMENT ON COLUMN cron.job_run_details.scheduled_time IS 'The occurrence that it stands for, or when it was asked for';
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
-- What the scheduler keeps for itself. Every table has a primary key, since FOR ALL TABLES
-- publishes it, and starts empty, so that a restore or a subscription never meets a conflict.

CREATE TABLE cron.job_state (
    jobid bigint PRIMARY KEY,
    wake_at timestamptz,
    next_run timestamptz,
    last_occurrence timestamptz,
    scheduled_at timestamptz NOT NULL,
    armed_at timestamptz NOT NULL,
    scheduled_runs bigint NOT NULL,
    run_count bigint NOT NULL,
    failure_count bigint NOT NULL,
    consecutive_failures bigint NOT NULL,
    missed_count bigint NOT NULL,
    last_start timestamptz,
    last_end timestamptz,
    priority integer NOT NULL,
    finished boolean NOT NULL,
    last_status text,
    last_message text,
    pause_reason text
) WITH (fillfactor = 50);
CREATE INDEX job_state_wake_idx ON cron.job_state (wake_at, priority DESC)
    WHERE wake_at IS NOT NULL;
COMMENT ON TABLE cron.job_state IS 'Internal: where each job stands. Read cron.job_status instead';
COMMENT ON COLUMN cron.job_state.jobid IS 'The job';
COMMENT ON COLUMN cron.job_state.wake_at IS 'When the scheduler must next look at it';
COMMENT ON COLUMN cron.job_state.next_run IS 'Its first occurrence that is neither queued nor counted as missed';
COMMENT ON COLUMN cron.job_state.last_occurrence IS 'Its last occurrence that is';
COMMENT ON COLUMN cron.job_state.scheduled_at IS 'The scheduled_at of the job that this row reflects';
COMMENT ON COLUMN cron.job_state.armed_at IS 'The armed_at of the job that this row reflects';
COMMENT ON COLUMN cron.job_state.scheduled_runs IS 'Occurrences of this schedule that were queued, for max_runs';
COMMENT ON COLUMN cron.job_state.run_count IS 'Runs that have ended';
COMMENT ON COLUMN cron.job_state.failure_count IS 'Runs whose last attempt failed';
COMMENT ON COLUMN cron.job_state.consecutive_failures IS 'Failed runs since the last success';
COMMENT ON COLUMN cron.job_state.missed_count IS 'Occurrences that were folded, skipped or dropped';
COMMENT ON COLUMN cron.job_state.last_start IS 'Start of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.last_end IS 'Its end';
COMMENT ON COLUMN cron.job_state.priority IS 'Orders jobs that are due together';
COMMENT ON COLUMN cron.job_state.finished IS 'Whether nothing will start it again';
COMMENT ON COLUMN cron.job_state.last_status IS 'Status of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.last_message IS 'Its return message';
COMMENT ON COLUMN cron.job_state.pause_reason IS 'Set while the job should be paused but its row is locked';

CREATE TABLE cron.run_queue (
    runid bigint PRIMARY KEY,
    jobid bigint,
    first_runid bigint NOT NULL,
    flow_runid bigint NOT NULL,
    rank bigint NOT NULL,
    queued_at timestamptz NOT NULL,
    scheduled_time timestamptz NOT NULL,
    due_at timestamptz NOT NULL,
    started_at timestamptz,
    job_pid integer,
    attempt integer NOT NULL,
    retries_used integer NOT NULL,
    crashes integer NOT NULL,
    turn integer NOT NULL,
    ready boolean NOT NULL,
    canceled boolean NOT NULL DEFAULT false,
    cause text NOT NULL,
    username text COLLATE "C" NOT NULL,
    database text COLLATE "C" NOT NULL,
    command text NOT NULL,
    options jsonb NOT NULL,
    payload jsonb
);
CREATE INDEX run_queue_ready_idx ON cron.run_queue (username, database, rank DESC, due_at, runid)
    WHERE ready;
CREATE INDEX run_queue_delayed_idx ON cron.run_queue (due_at) WHERE turn = 0 AND NOT ready;
CREATE INDEX run_queue_job_idx ON cron.run_queue (jobid, turn, first_runid) WHERE jobid IS NOT NULL;
CREATE UNIQUE INDEX run_queue_retries_idx ON cron.run_queue (first_runid) WHERE attempt > 1;
COMMENT ON TABLE cron.run_queue IS 'Internal: attempts that are queued or running';
COMMENT ON COLUMN cron.run_queue.runid IS 'Id of the attempt';
COMMENT ON COLUMN cron.run_queue.jobid IS 'Its job, if it has one';
COMMENT ON COLUMN cron.run_queue.first_runid IS 'Id of the first attempt';
COMMENT ON COLUMN cron.run_queue.flow_runid IS 'Id of the run that began its flow';
COMMENT ON COLUMN cron.run_queue.rank IS 'Twice its priority, plus one if the clock started it';
COMMENT ON COLUMN cron.run_queue.queued_at IS 'When it was queued';
COMMENT ON COLUMN cron.run_queue.scheduled_time IS 'The occurrence that it stands for';
COMMENT ON COLUMN cron.run_queue.due_at IS 'It does not start before this';
COMMENT ON COLUMN cron.run_queue.started_at IS 'Set once it is shown as running';
COMMENT ON COLUMN cron.run_queue.job_pid IS 'Its process, once it is shown as running';
COMMENT ON COLUMN cron.run_queue.attempt IS 'Counts attempts from 1';
COMMENT ON COLUMN cron.run_queue.retries_used IS 'How many of its retries are spent';
COMMENT ON COLUMN cron.run_queue.crashes IS 'How many server crashes it may have caused';
COMMENT ON COLUMN cron.run_queue.turn IS '0 once its job lets it go; else 1 timed, 2 asked for, 3 other';
COMMENT ON COLUMN cron.run_queue.ready IS 'Whether only a worker is lacking';
COMMENT ON COLUMN cron.run_queue.canceled IS 'Whether it has been told to stop, so no retry follows';
COMMENT ON COLUMN cron.run_queue.cause IS 'clock, signal, caller or retry';
COMMENT ON COLUMN cron.run_queue.username IS 'The role to run as';
COMMENT ON COLUMN cron.run_queue.database IS 'The database to run in';
COMMENT ON COLUMN cron.run_queue.command IS 'The SQL to run';
COMMENT ON COLUMN cron.run_queue.options IS 'The options of its job or submission';
COMMENT ON COLUMN cron.run_queue.payload IS 'The payload of its event or flow';

CREATE TABLE cron.run_mark (
    runid bigint NOT NULL,
    complete boolean NOT NULL,
    job_pid integer NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    return_message text NOT NULL,
    notices text NOT NULL,
    PRIMARY KEY (runid, complete)
);
COMMENT ON TABLE cron.run_mark IS 'Internal: proof, committed with a run''s own work, that the work took effect';
COMMENT ON COLUMN cron.run_mark.runid IS 'The attempt';
COMMENT ON COLUMN cron.run_mark.complete IS 'True for its last commit, false for an earlier one';
COMMENT ON COLUMN cron.run_mark.job_pid IS 'Its process';
COMMENT ON COLUMN cron.run_mark.start_time IS 'When it started';
COMMENT ON COLUMN cron.run_mark.end_time IS 'When it began to commit';
COMMENT ON COLUMN cron.run_mark.return_message IS 'Its row count or command tag';
COMMENT ON COLUMN cron.run_mark.notices IS 'Its notices';

CREATE TABLE cron.run_result (
    runid bigint PRIMARY KEY,
    first_runid bigint NOT NULL,
    expires_at timestamptz NOT NULL,
    attempt integer NOT NULL,
    username text NOT NULL,
    sqlstate text,
    return_message text
);
CREATE INDEX run_result_expiry_idx ON cron.run_result (expires_at);
CREATE INDEX run_result_retries_idx ON cron.run_result (first_runid, attempt) WHERE attempt > 1;
COMMENT ON TABLE cron.run_result IS 'Internal: outcomes that history does not keep, for cron.wait and cron.retry';
COMMENT ON COLUMN cron.run_result.runid IS 'The attempt';
COMMENT ON COLUMN cron.run_result.first_runid IS 'Id of the first attempt';
COMMENT ON COLUMN cron.run_result.expires_at IS 'When this row is purged';
COMMENT ON COLUMN cron.run_result.attempt IS 'Counts attempts from 1';
COMMENT ON COLUMN cron.run_result.username IS 'Its owner';
COMMENT ON COLUMN cron.run_result.sqlstate IS 'Its error code; NULL if it succeeded';
COMMENT ON COLUMN cron.run_result.return_message IS 'Its error';

CREATE TABLE cron.flow_step (
    flow_runid bigint NOT NULL,
    jobid bigint NOT NULL,
    parent text NOT NULL,
    succeeded boolean NOT NULL,
    ended_at timestamptz NOT NULL,
    PRIMARY KEY (flow_runid, jobid, parent)
);
CREATE INDEX flow_step_age_idx ON cron.flow_step (ended_at);
COMMENT ON TABLE cron.flow_step IS 'Internal: steps that have ended, for a job that awaits several';
COMMENT ON COLUMN cron.flow_step.flow_runid IS 'The flow';
COMMENT ON COLUMN cron.flow_step.jobid IS 'The job that waits';
COMMENT ON COLUMN cron.flow_step.parent IS 'Name of the job that has ended';
COMMENT ON COLUMN cron.flow_step.succeeded IS 'How it ended';
COMMENT ON COLUMN cron.flow_step.ended_at IS 'When it ended';

CREATE TABLE cron.request (
    target bigint NOT NULL,
    made_at timestamptz NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    spared_runid bigint,
    PRIMARY KEY (target, id)
);
COMMENT ON TABLE cron.request IS 'Internal: changes that the scheduler has yet to act on';
COMMENT ON COLUMN cron.request.target IS 'A job id; for a cancel, the id of a first attempt';
COMMENT ON COLUMN cron.request.made_at IS 'When the change was made';
COMMENT ON COLUMN cron.request.id IS 'Makes the row unique without waiting on other transactions';
COMMENT ON COLUMN cron.request.kind IS 'changed, stopped, removed, resumed, queued, rearm or cancel';
COMMENT ON COLUMN cron.request.spared_runid IS 'The run that made the change, which is not canceled by it';

CREATE TABLE cron.owner (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    system_id bigint NOT NULL,
    role_oid oid NOT NULL,
    dropped boolean NOT NULL DEFAULT false,
    username text COLLATE "C" NOT NULL
);
CREATE INDEX owner_username_idx ON cron.owner (username);
CREATE INDEX owner_role_idx ON cron.owner (role_oid);
COMMENT ON TABLE cron.owner IS 'Internal: the role behind each user name, to follow renames and drops';
COMMENT ON COLUMN cron.owner.id IS 'Makes the row unique without waiting on other transactions';
COMMENT ON COLUMN cron.owner.system_id IS 'The cluster in which role_oid holds';
COMMENT ON COLUMN cron.owner.role_oid IS 'The role';
COMMENT ON COLUMN cron.owner.dropped IS 'Whether its jobs have been paused because it is gone';
COMMENT ON COLUMN cron.owner.username IS 'The name under which its rows are stored';

CREATE TABLE cron.home (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    system_id bigint NOT NULL,
    server_start timestamptz NOT NULL,
    epoch timestamptz NOT NULL,
    suspended_at timestamptz,
    resumed_at timestamptz,
    database_oid oid NOT NULL,
    database_name text NOT NULL,
    timing_settings text NOT NULL
);
COMMENT ON TABLE cron.home IS 'Internal: where these jobs were made, to tell a copy from the original';
COMMENT ON COLUMN cron.home.id IS 'Lets a restored row stand beside the local one';
COMMENT ON COLUMN cron.home.system_id IS 'The cluster';
COMMENT ON COLUMN cron.home.server_start IS 'The server start for which @reboot jobs have been queued';
COMMENT ON COLUMN cron.home.epoch IS 'The life of shared memory for which interrupted runs have been recovered';
COMMENT ON COLUMN cron.home.suspended_at IS 'When cron.launch_active_jobs was last turned off';
COMMENT ON COLUMN cron.home.resumed_at IS 'When it was then turned on; occurrences in between are not missed';
COMMENT ON COLUMN cron.home.database_oid IS 'The database';
COMMENT ON COLUMN cron.home.database_name IS 'Its name';
COMMENT ON COLUMN cron.home.timing_settings IS 'The settings under which next runs were worked out';

-- Everything is dumped but cron.owner, whose OIDs mean nothing elsewhere.
SELECT pg_extension_config_dump('cron.job', '');
SELECT pg_extension_config_dump('cron.jobid_seq', '');
SELECT pg_extension_config_dump('cron.job_run_details', '');
SELECT pg_extension_config_dump('cron.runid_seq', '');
SELECT pg_extension_config_dump('cron.calendar', '');
SELECT pg_extension_config_dump('cron.job_state', '');
SELECT pg_extension_config_dump('cron.run_queue', '');
SELECT pg_extension_config_dump('cron.run_mark', '');
SELECT pg_extension_config_dump('cron.run_result', '');
SELECT pg_extension_config_dump('cron.flow_step', '');
SELECT pg_extension_config_dump('cron.request', '');
SELECT pg_extension_config_dump('cron.home', '');
-- The functions. Each checks its caller itself, so all are safe to grant.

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
    IS 'Changes what is given and keeps what is NULL';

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
    IS 'Pauses a job and lets its live run finish';

CREATE FUNCTION cron.pause(job_name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_pause';
COMMENT ON FUNCTION cron.pause(text)
    IS 'Pauses a job and lets its live run finish';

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
    IS 'Drops a queued run or stops a live one; false if it had ended';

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

CREATE FUNCTION cron.set_calendar(name text, weekdays text DEFAULT 'mon-fri',
        holidays date[] DEFAULT '{}', working_days date[] DEFAULT '{}')
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_set_calendar';
COMMENT ON FUNCTION cron.set_calendar(text, text, date[], date[])
    IS 'Creates or replaces a work calendar';

CREATE FUNCTION cron.drop_calendar(name text)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_drop_calendar';
COMMENT ON FUNCTION cron.drop_calendar(text)
    IS 'Drops a work calendar that no job uses';

CREATE FUNCTION cron.health(OUT check_name text, OUT ok boolean, OUT detail text)
    RETURNS SETOF record ROWS 8 LANGUAGE c AS 'MODULE_PATHNAME', 'chime_health';
COMMENT ON FUNCTION cron.health()
    IS 'Checks on the scheduler, each with what to do if it fails';

CREATE FUNCTION cron.adopt()
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_adopt';
COMMENT ON FUNCTION cron.adopt()
    IS 'Starts the jobs of a held copy of a database';

CREATE FUNCTION cron.is_held()
    RETURNS boolean STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_is_held';
COMMENT ON FUNCTION cron.is_held()
    IS 'Whether this database is a copy that awaits cron.adopt';

CREATE FUNCTION cron.name_is_reused()
    RETURNS boolean STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_name_is_reused';
COMMENT ON FUNCTION cron.name_is_reused()
    IS 'Internal: whether rows under the caller''s name are an earlier role''s';

CREATE FUNCTION cron.upcoming_runs(job_id bigint, count integer DEFAULT 10)
    RETURNS SETOF timestamptz STRICT ROWS 10 LANGUAGE c AS 'MODULE_PATHNAME', 'chime_upcoming_runs';
COMMENT ON FUNCTION cron.upcoming_runs(bigint, integer)
    IS 'The times at which an active job will next fire';

CREATE PROCEDURE cron.wait(runid bigint, timeout interval DEFAULT NULL)
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_wait';
COMMENT ON PROCEDURE cron.wait(bigint, interval)
    IS 'Commits, waits for a run and its retries to end, and raises its error if it fails';
-- The state of each job, from its own row and counters: history is not read.

CREATE VIEW cron.job_status WITH (security_invoker = true) AS
SELECT j.jobid,
    j.jobname,
    j.options ->> 'group' AS job_group,
    j.schedule,
    coalesce(j.options ->> 'timezone', current_setting('cron.timezone')) AS timezone,
    CASE
        WHEN (SELECT cron.is_held()) THEN 'held'
        WHEN runs.started THEN 'running'
        WHEN NOT j.active THEN 'paused'
        WHEN runs.started IS NOT NULL THEN 'queued'
        WHEN s.finished AND s.armed_at = j.armed_at THEN 'finished'
        ELSE 'scheduled'
    END AS state,
    CASE
        WHEN NOT j.active OR (SELECT cron.is_held()) THEN NULL
        WHEN s.armed_at IS DISTINCT FROM j.armed_at
            OR j.jobid IN (SELECT r.target FROM cron.request r WHERE r.kind = 'rearm')
            THEN (SELECT cron.upcoming_runs(j.jobid, 1))
        ELSE s.next_run
    END AS next_run,
    s.last_start,
    s.last_end - s.last_start AS last_duration,
    s.last_status,
    coalesce(s.last_message || E'\n' || j.paused_reason, s.last_message, j.paused_reason)
        AS last_message,
    coalesce(s.run_count, 0) AS run_count,
    coalesce(s.failure_count, 0) AS failure_count,
    coalesce(s.consecutive_failures, 0) AS consecutive_failures,
    coalesce(s.missed_count, 0) AS missed_count
FROM cron.job j
LEFT JOIN cron.job_state s ON s.jobid = j.jobid
LEFT JOIN (
    SELECT q.jobid, bool_or(q.started_at IS NOT NULL) AS started
    FROM cron.run_queue q
    WHERE q.jobid IS NOT NULL
    GROUP BY q.jobid
) runs ON runs.jobid = j.jobid;

COMMENT ON VIEW cron.job_status IS 'When each job runs next and how it has fared';
COMMENT ON COLUMN cron.job_status.jobid IS 'Id of the job';
COMMENT ON COLUMN cron.job_status.jobname IS 'Its name';
COMMENT ON COLUMN cron.job_status.job_group IS 'Its group option';
COMMENT ON COLUMN cron.job_status.schedule IS 'Its schedule';
COMMENT ON COLUMN cron.job_status.timezone IS 'The zone in which the schedule is read';
COMMENT ON COLUMN cron.job_status.state IS 'scheduled, queued, running, paused, finished or held';
COMMENT ON COLUMN cron.job_status.next_run IS 'Its next timed run, if it has one';
COMMENT ON COLUMN cron.job_status.last_start IS 'Start of the attempt that ended last';
COMMENT ON COLUMN cron.job_status.last_duration IS 'How long that took';
COMMENT ON COLUMN cron.job_status.last_status IS 'succeeded or failed';
COMMENT ON COLUMN cron.job_status.last_message IS 'Its return message, then why the scheduler paused the job, if it did';
COMMENT ON COLUMN cron.job_status.run_count IS 'Runs that have ended; a run and its retries count once';
COMMENT ON COLUMN cron.job_status.failure_count IS 'Runs whose last attempt failed';
COMMENT ON COLUMN cron.job_status.consecutive_failures IS 'Failed runs since the last success, not counting canceled ones';
COMMENT ON COLUMN cron.job_status.missed_count IS 'Occurrences that were folded, skipped or dropped';
-- Who may see and change what, and the triggers that tell the scheduler of changes.

GRANT SELECT ON cron.job, cron.job_run_details, cron.job_status, cron.calendar TO PUBLIC;
GRANT DELETE ON cron.job_run_details TO PUBLIC;
-- cron.job_status, cron.health and pg_dump read these with the caller's rights.
GRANT SELECT ON cron.jobid_seq, cron.runid_seq, cron.job_state, cron.run_queue, cron.run_mark,
    cron.run_result, cron.flow_step, cron.request, cron.home TO PUBLIC;
-- Reading the tables needs these, whatever the default privileges are.
GRANT EXECUTE ON FUNCTION cron.name_is_reused(), cron.is_held(), cron.upcoming_runs(bigint, integer)
    TO PUBLIC;
REVOKE ALL ON FUNCTION cron.schedule_in_database(text, text, text, text, text, boolean),
    cron.alter_job(bigint, text, text, text, text, boolean) FROM PUBLIC;

ALTER TABLE cron.job ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.job_run_details ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.calendar ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.job_state ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_queue ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_mark ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.run_result ENABLE ROW LEVEL SECURITY;
ALTER TABLE cron.flow_step ENABLE ROW LEVEL SECURITY;

CREATE POLICY cron_job_policy ON cron.job USING (username = current_user);
CREATE POLICY cron_job_run_details_policy ON cron.job_run_details USING (username = current_user);
CREATE POLICY own_rows ON cron.run_queue USING (username = current_user);
CREATE POLICY own_rows ON cron.run_result USING (username = current_user);
CREATE POLICY own_and_shared_rows ON cron.calendar USING (
    (username = current_user AND NOT (SELECT cron.name_is_reused()))
    OR username IN (SELECT rolname FROM pg_roles WHERE rolsuper));
CREATE POLICY visible_jobs ON cron.job_state
    USING (EXISTS (SELECT FROM cron.job j WHERE j.jobid = job_state.jobid));

-- These cover the moment between a role taking over a name and the scheduler noticing.
CREATE POLICY not_a_namesake ON cron.job AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.job_run_details AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.run_queue AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));
CREATE POLICY not_a_namesake ON cron.run_result AS RESTRICTIVE
    USING (NOT (SELECT cron.name_is_reused()));

CREATE FUNCTION cron.prepare_job() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_prepare_job';
COMMENT ON FUNCTION cron.prepare_job() IS 'Internal: checks a job and fills in its derived columns';

CREATE FUNCTION cron.report_job() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_report_job';
COMMENT ON FUNCTION cron.report_job() IS 'Internal: tells the scheduler that a job has changed';

CREATE FUNCTION cron.guard_table() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_guard_table';
COMMENT ON FUNCTION cron.guard_table() IS 'Internal: keeps other roles from writing to a working table';

CREATE FUNCTION cron.follow_ids() RETURNS trigger
    LANGUAGE c AS 'MODULE_PATHNAME', 'chime_follow_ids';
COMMENT ON FUNCTION cron.follow_ids() IS 'Internal: keeps a sequence ahead of replicated ids';

-- ALWAYS, because restores often set session_replication_role to replica.
CREATE TRIGGER chime_prepare BEFORE INSERT OR UPDATE ON cron.job
    FOR EACH ROW EXECUTE FUNCTION cron.prepare_job();
CREATE TRIGGER chime_report AFTER INSERT OR UPDATE OR DELETE ON cron.job
    FOR EACH ROW EXECUTE FUNCTION cron.report_job();
CREATE TRIGGER chime_report_truncate BEFORE TRUNCATE ON cron.job
    FOR EACH STATEMENT EXECUTE FUNCTION cron.report_job();
ALTER TABLE cron.job ENABLE ALWAYS TRIGGER chime_prepare, ENABLE ALWAYS TRIGGER chime_report,
    ENABLE ALWAYS TRIGGER chime_report_truncate;

-- Sequences are not replicated.
CREATE TRIGGER chime_follow_ids BEFORE INSERT ON cron.job_run_details
    FOR EACH ROW EXECUTE FUNCTION cron.follow_ids();
ALTER TABLE cron.job_run_details ENABLE REPLICA TRIGGER chime_follow_ids;
CREATE TRIGGER chime_follow_ids BEFORE INSERT ON cron.run_queue
    FOR EACH ROW EXECUTE FUNCTION cron.follow_ids();
ALTER TABLE cron.run_queue ENABLE REPLICA TRIGGER chime_follow_ids;

-- A row planted under a future run id would receive another role's outcome, and cron.retry would
-- join a row with forged ids to another role's run.
CREATE TRIGGER chime_guard
    BEFORE INSERT OR UPDATE OF runid, first_runid, flow_runid, attempt, database ON cron.job_run_details
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.job_run_details ENABLE ALWAYS TRIGGER chime_guard;

-- Hosts grant ALL on every table, and a row written here could run as any role.
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.calendar
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.calendar ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.job_state
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.job_state ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_queue
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_queue ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_mark
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_mark ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.run_result
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.run_result ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.flow_step
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.flow_step ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.request
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.request ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.owner
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.owner ENABLE ALWAYS TRIGGER chime_guard;
CREATE TRIGGER chime_guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON cron.home
    FOR EACH STATEMENT EXECUTE FUNCTION cron.guard_table();
ALTER TABLE cron.home ENABLE ALWAYS TRIGGER chime_guard;
