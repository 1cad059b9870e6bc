-- The scheduler's internal tables. Every table has a primary key, since FOR ALL TABLES
-- publishes it, and starts empty, so that a restore or a subscription has no key conflicts.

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
    pause_reason text,
    external_command_hash bigint,
    skip_flows_before timestamptz
) WITH (fillfactor = 50);
CREATE INDEX job_state_wake_idx ON cron.job_state (wake_at, priority DESC)
    WHERE wake_at IS NOT NULL;
COMMENT ON TABLE cron.job_state IS 'Internal: the schedule position and counters of each job. Read cron.job_status instead';
COMMENT ON COLUMN cron.job_state.jobid IS 'The job';
COMMENT ON COLUMN cron.job_state.wake_at IS 'When the scheduler must next advance the job';
COMMENT ON COLUMN cron.job_state.next_run IS 'The first occurrence that is neither queued nor counted as missed';
COMMENT ON COLUMN cron.job_state.last_occurrence IS 'The last occurrence that was queued or counted as missed';
COMMENT ON COLUMN cron.job_state.scheduled_at IS 'The scheduled_at of the job that this row reflects';
COMMENT ON COLUMN cron.job_state.armed_at IS 'The armed_at of the job that this row reflects';
COMMENT ON COLUMN cron.job_state.scheduled_runs IS 'Occurrences of this schedule that were queued, for max_runs';
COMMENT ON COLUMN cron.job_state.run_count IS 'Runs that have ended';
COMMENT ON COLUMN cron.job_state.failure_count IS 'Runs whose last attempt failed';
COMMENT ON COLUMN cron.job_state.consecutive_failures IS 'Failed runs since the last success';
COMMENT ON COLUMN cron.job_state.missed_count IS 'Occurrences that were coalesced, skipped or dropped';
COMMENT ON COLUMN cron.job_state.last_start IS 'Start of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.last_end IS 'End of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.priority IS 'Orders jobs that are due together';
COMMENT ON COLUMN cron.job_state.finished IS 'Whether nothing will start the job again';
COMMENT ON COLUMN cron.job_state.last_status IS 'Status of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.last_message IS 'Return message of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.pause_reason IS 'Set while the job should be paused but its row is locked';
COMMENT ON COLUMN cron.job_state.external_command_hash IS 'Hash of the job''s command when a run last had an external side effect';
COMMENT ON COLUMN cron.job_state.skip_flows_before IS 'Set by a restore for a job with external side effects: it is skipped in flows scheduled before this time';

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
    payload jsonb,
    has_external_effect boolean NOT NULL DEFAULT false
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
COMMENT ON COLUMN cron.run_queue.rank IS 'Dispatch order: twice the priority, plus one for a timed run';
COMMENT ON COLUMN cron.run_queue.queued_at IS 'When it was queued';
COMMENT ON COLUMN cron.run_queue.scheduled_time IS 'The time of its occurrence';
COMMENT ON COLUMN cron.run_queue.due_at IS 'The earliest start time';
COMMENT ON COLUMN cron.run_queue.started_at IS 'The start time, once the start has been committed';
COMMENT ON COLUMN cron.run_queue.job_pid IS 'The executor process, once the start has been committed';
COMMENT ON COLUMN cron.run_queue.attempt IS 'Counts attempts from 1';
COMMENT ON COLUMN cron.run_queue.retries_used IS 'How many retries the run has used';
COMMENT ON COLUMN cron.run_queue.crashes IS 'How many server crashes it may have caused';
COMMENT ON COLUMN cron.run_queue.turn IS '0 once admitted; else the wait class: 1 timed, 2 manual, 3 other';
COMMENT ON COLUMN cron.run_queue.ready IS 'Whether the attempt is admitted and due';
COMMENT ON COLUMN cron.run_queue.canceled IS 'Whether the run has been canceled, so that no retry follows';
COMMENT ON COLUMN cron.run_queue.cause IS 'What started the run: clock (schedule), signal (event), caller (manual) or retry';
COMMENT ON COLUMN cron.run_queue.username IS 'The role to run as';
COMMENT ON COLUMN cron.run_queue.database IS 'The database to run in';
COMMENT ON COLUMN cron.run_queue.command IS 'The SQL to run';
COMMENT ON COLUMN cron.run_queue.options IS 'The options of its job or submission';
COMMENT ON COLUMN cron.run_queue.payload IS 'The payload of its event or flow';
COMMENT ON COLUMN cron.run_queue.has_external_effect IS 'Whether an attempt has had an external side effect, so that a restore does not repeat it';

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
COMMENT ON TABLE cron.run_mark IS 'Internal: commit markers, which a run writes in its own transaction';
COMMENT ON COLUMN cron.run_mark.runid IS 'The attempt';
COMMENT ON COLUMN cron.run_mark.complete IS 'True for the final commit of the attempt, false for an intermediate commit';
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
COMMENT ON TABLE cron.run_result IS 'Internal: results that history does not keep, for cron.wait and cron.retry';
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
    earlier_successes integer NOT NULL DEFAULT 0,
    earlier_failures integer NOT NULL DEFAULT 0,
    PRIMARY KEY (flow_runid, jobid, parent)
);
CREATE INDEX flow_step_age_idx ON cron.flow_step (ended_at);
COMMENT ON TABLE cron.flow_step IS 'Internal: steps that have ended, for a job that depends on several parent jobs';
COMMENT ON COLUMN cron.flow_step.flow_runid IS 'The flow';
COMMENT ON COLUMN cron.flow_step.jobid IS 'The dependent job';
COMMENT ON COLUMN cron.flow_step.parent IS 'Name of the job that has ended';
COMMENT ON COLUMN cron.flow_step.succeeded IS 'Whether the parent succeeded';
COMMENT ON COLUMN cron.flow_step.ended_at IS 'When the parent ended';
COMMENT ON COLUMN cron.flow_step.earlier_successes IS 'How often the parent succeeded before that in this flow';
COMMENT ON COLUMN cron.flow_step.earlier_failures IS 'How often the parent failed before that in this flow';

CREATE TABLE cron.request (
    target bigint NOT NULL,
    made_at timestamptz NOT NULL,
    id uuid NOT NULL DEFAULT gen_random_uuid(),
    kind text NOT NULL,
    spared_runid bigint,
    PRIMARY KEY (target, id)
);
COMMENT ON TABLE cron.request IS 'Internal: changes that the scheduler has not yet processed';
COMMENT ON COLUMN cron.request.target IS 'A job id; for a cancel, the id of a first attempt';
COMMENT ON COLUMN cron.request.made_at IS 'When the change was made';
COMMENT ON COLUMN cron.request.id IS 'Makes the row unique without waiting on other transactions';
COMMENT ON COLUMN cron.request.kind IS 'changed, stopped, removed, resumed, queued, rearm or cancel';
COMMENT ON COLUMN cron.request.spared_runid IS 'The run that made the change, which the change does not cancel';

CREATE TABLE cron.owner (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    system_id bigint NOT NULL,
    role_oid oid NOT NULL,
    dropped boolean NOT NULL DEFAULT false,
    username text COLLATE "C" NOT NULL
);
CREATE INDEX owner_username_idx ON cron.owner (username);
CREATE INDEX owner_role_idx ON cron.owner (role_oid);
COMMENT ON TABLE cron.owner IS 'Internal: maps each user name to a role OID, to track role renames and drops';
COMMENT ON COLUMN cron.owner.id IS 'Makes the row unique without waiting on other transactions';
COMMENT ON COLUMN cron.owner.system_id IS 'System identifier of the cluster in which role_oid is valid';
COMMENT ON COLUMN cron.owner.role_oid IS 'The role';
COMMENT ON COLUMN cron.owner.dropped IS 'Whether its jobs have been paused because the role was dropped';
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
    timing_settings text NOT NULL,
    zone_rules jsonb NOT NULL DEFAULT '{}',
    history_retention interval,
    retention_setting text,
    loaded_table text
);
COMMENT ON TABLE cron.home IS 'Internal: the identity of the database in which the jobs were created, to detect a copy';
COMMENT ON COLUMN cron.home.id IS 'Distinguishes a restored row from the local one';
COMMENT ON COLUMN cron.home.system_id IS 'The cluster';
COMMENT ON COLUMN cron.home.server_start IS 'The server start for which @reboot jobs have been queued';
COMMENT ON COLUMN cron.home.epoch IS 'The creation time of the shared memory for which interrupted runs have been recovered';
COMMENT ON COLUMN cron.home.suspended_at IS 'When cron.launch_active_jobs was last turned off';
COMMENT ON COLUMN cron.home.resumed_at IS 'When cron.launch_active_jobs was then turned on; occurrences in between are not missed';
COMMENT ON COLUMN cron.home.database_oid IS 'The database';
COMMENT ON COLUMN cron.home.database_name IS 'Its name';
COMMENT ON COLUMN cron.home.timing_settings IS 'The settings under which next runs were computed';
COMMENT ON COLUMN cron.home.zone_rules IS 'For each time zone in use, a hash of the rules under which next runs were computed';
COMMENT ON COLUMN cron.home.history_retention IS 'The effective retention, which a restore may have increased; 0 disables purging';
COMMENT ON COLUMN cron.home.retention_setting IS 'The value and origin of cron.history_retention when history_retention was determined';
COMMENT ON COLUMN cron.home.loaded_table IS 'Set in a row that only records that a restore has loaded this table';

-- Every table is dumped except cron.owner, whose role OIDs are valid only in this cluster.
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
