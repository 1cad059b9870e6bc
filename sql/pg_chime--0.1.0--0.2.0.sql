-- Upgrades the schema from 0.1.0 to 0.2.0. The result must equal what sql/schema creates.

SET LOCAL search_path = pg_catalog, pg_temp;

ALTER TABLE cron.job_state ADD external_command_hash bigint, ADD skip_flows_before timestamptz;
ALTER TABLE cron.run_queue ADD has_external_effect boolean NOT NULL DEFAULT false;
ALTER TABLE cron.flow_step
    ADD earlier_successes integer NOT NULL DEFAULT 0,
    ADD earlier_failures integer NOT NULL DEFAULT 0;
ALTER TABLE cron.home
    ADD zone_rules jsonb NOT NULL DEFAULT '{}',
    ADD history_retention interval,
    ADD retention_setting text,
    ADD loaded_table text;
COMMENT ON COLUMN cron.job_state.external_command_hash IS 'Hash of the job''s command when a run last had an external side effect';
COMMENT ON COLUMN cron.job_state.skip_flows_before IS 'Set by a restore for a job with external side effects: it is skipped in flows scheduled before this time';
COMMENT ON COLUMN cron.run_queue.has_external_effect IS 'Whether an attempt has had an external side effect, so that a restore does not repeat it';
COMMENT ON COLUMN cron.flow_step.earlier_successes IS 'How often the parent succeeded before that in this flow';
COMMENT ON COLUMN cron.flow_step.earlier_failures IS 'How often the parent failed before that in this flow';
COMMENT ON COLUMN cron.home.zone_rules IS 'For each time zone in use, a hash of the rules under which next runs were computed';
COMMENT ON COLUMN cron.home.history_retention IS 'The effective retention, which a restore may have increased; 0 disables purging';
COMMENT ON COLUMN cron.home.retention_setting IS 'The value and origin of cron.history_retention when history_retention was determined';
COMMENT ON COLUMN cron.home.loaded_table IS 'Set in a row that only records that a restore has loaded this table';

CREATE OR REPLACE FUNCTION cron.set_calendar(name text, weekdays text DEFAULT NULL,
        holidays date[] DEFAULT NULL, working_days date[] DEFAULT NULL)
    RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'chime_set_calendar';
COMMENT ON FUNCTION cron.set_calendar(text, text, date[], date[])
    IS 'Creates or updates a work calendar; a NULL argument keeps the stored value';

CREATE FUNCTION cron.get_timezone(options jsonb)
    RETURNS text STRICT STABLE LANGUAGE c AS 'MODULE_PATHNAME', 'chime_get_timezone';
COMMENT ON FUNCTION cron.get_timezone(jsonb)
    IS 'Internal: the time zone that options specifies, in timezone or in start_at';

GRANT EXECUTE ON FUNCTION cron.get_timezone(jsonb) TO PUBLIC;

CREATE OR REPLACE VIEW cron.job_status WITH (security_invoker = true) AS
SELECT j.jobid,
    j.jobname,
    j.options ->> 'group' AS job_group,
    j.schedule,
    coalesce(j.options ->> 'timezone', CASE WHEN j.options ? 'start_at' THEN cron.get_timezone(j.options) END,
        current_setting('cron.timezone')) AS timezone,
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

-- A restore with --disable-triggers has left these as ordinary triggers.
ALTER TABLE cron.job ENABLE ALWAYS TRIGGER chime_prepare, ENABLE ALWAYS TRIGGER chime_report,
    ENABLE ALWAYS TRIGGER chime_report_truncate;
ALTER TABLE cron.job_run_details ENABLE ALWAYS TRIGGER chime_guard, ENABLE REPLICA TRIGGER chime_follow_ids;
ALTER TABLE cron.run_queue ENABLE ALWAYS TRIGGER chime_guard, ENABLE REPLICA TRIGGER chime_follow_ids;
ALTER TABLE cron.calendar ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.job_state ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.run_mark ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.run_result ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.flow_step ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.request ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.owner ENABLE ALWAYS TRIGGER chime_guard;
ALTER TABLE cron.home ENABLE ALWAYS TRIGGER chime_guard;

COMMENT ON COLUMN cron.job.times IS 'Derived: the parsed value of each time in the schedule and options';
COMMENT ON COLUMN cron.job.listens IS 'Derived: the events, jobs and calendar that the job depends on';
COMMENT ON COLUMN cron.job.elsewhere IS 'Derived: whether nodename and nodeport name another server';
COMMENT ON TABLE cron.job_state IS 'Internal: the schedule position and counters of each job. Read cron.job_status instead';
COMMENT ON COLUMN cron.job_state.wake_at IS 'When the scheduler must next advance the job';
COMMENT ON COLUMN cron.job_state.next_run IS 'The first occurrence that is neither queued nor counted as missed';
COMMENT ON COLUMN cron.job_state.last_occurrence IS 'The last occurrence that was queued or counted as missed';
COMMENT ON COLUMN cron.job_state.missed_count IS 'Occurrences that were coalesced, skipped or dropped';
COMMENT ON COLUMN cron.job_state.last_end IS 'End of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.last_message IS 'Return message of the attempt that ended last';
COMMENT ON COLUMN cron.job_state.finished IS 'Whether nothing will start the job again';
COMMENT ON COLUMN cron.run_queue.rank IS 'Dispatch order: twice the priority, plus one for a timed run';
COMMENT ON COLUMN cron.run_queue.due_at IS 'The earliest start time';
COMMENT ON COLUMN cron.run_queue.started_at IS 'The start time, once the start has been committed';
COMMENT ON COLUMN cron.run_queue.job_pid IS 'The executor process, once the start has been committed';
COMMENT ON COLUMN cron.run_queue.retries_used IS 'How many retries the run has used';
COMMENT ON COLUMN cron.run_queue.turn IS '0 once admitted; else the wait class: 1 timed, 2 manual, 3 other';
COMMENT ON COLUMN cron.run_queue.ready IS 'Whether the attempt is admitted and due';
COMMENT ON COLUMN cron.run_queue.canceled IS 'Whether the run has been canceled, so that no retry follows';
COMMENT ON COLUMN cron.run_queue.cause IS 'What started the run: clock (schedule), signal (event), caller (manual) or retry';
COMMENT ON TABLE cron.run_mark IS 'Internal: commit markers, which a run writes in its own transaction';
COMMENT ON TABLE cron.run_result IS 'Internal: results that history does not keep, for cron.wait and cron.retry';
COMMENT ON COLUMN cron.flow_step.succeeded IS 'Whether the parent succeeded';
COMMENT ON COLUMN cron.flow_step.ended_at IS 'When the parent ended';
COMMENT ON COLUMN cron.request.spared_runid IS 'The run that made the change, which the change does not cancel';
COMMENT ON TABLE cron.owner IS 'Internal: maps each user name to a role OID, to track role renames and drops';
COMMENT ON TABLE cron.home IS 'Internal: the identity of the database in which the jobs were created, to detect a copy';
COMMENT ON COLUMN cron.home.id IS 'Distinguishes a restored row from the local one';
COMMENT ON COLUMN cron.home.epoch IS 'The creation time of the shared memory for which interrupted runs have been recovered';
COMMENT ON COLUMN cron.home.resumed_at IS 'When cron.launch_active_jobs was then turned on; occurrences in between are not missed';
COMMENT ON COLUMN cron.home.timing_settings IS 'The settings under which next runs were computed';
COMMENT ON VIEW cron.job_status IS 'The next run, the last result and the counters of each job';
COMMENT ON COLUMN cron.job_status.last_duration IS 'Duration of the attempt that ended last';
COMMENT ON COLUMN cron.job_status.missed_count IS 'Occurrences that were coalesced, skipped or dropped';
COMMENT ON COLUMN cron.job.nodeport IS 'The port of this server when the job was created';
COMMENT ON COLUMN cron.job.scheduled_at IS 'Derived: when this schedule was set, which is the origin of its intervals';
COMMENT ON COLUMN cron.job_run_details.scheduled_time IS 'The time of its occurrence, or when it was requested';
COMMENT ON COLUMN cron.run_queue.scheduled_time IS 'The time of its occurrence';
COMMENT ON COLUMN cron.run_mark.complete IS 'True for the final commit of the attempt, false for an intermediate commit';
COMMENT ON TABLE cron.flow_step IS 'Internal: steps that have ended, for a job that depends on several parent jobs';
COMMENT ON COLUMN cron.flow_step.jobid IS 'The dependent job';
COMMENT ON TABLE cron.request IS 'Internal: changes that the scheduler has not yet processed';
COMMENT ON COLUMN cron.owner.system_id IS 'System identifier of the cluster in which role_oid is valid';
COMMENT ON COLUMN cron.owner.dropped IS 'Whether its jobs have been paused because the role was dropped';
COMMENT ON FUNCTION cron.alter_job(bigint, text, text, text, text, boolean)
    IS 'Updates a job; a NULL argument keeps the stored value';
COMMENT ON FUNCTION cron.pause(bigint)
    IS 'Pauses a job without canceling a running attempt';
COMMENT ON FUNCTION cron.pause(text)
    IS 'Pauses a job without canceling a running attempt';
COMMENT ON FUNCTION cron.cancel(bigint)
    IS 'Cancels a queued or running run; returns false if it has already ended';
COMMENT ON FUNCTION cron.health()
    IS 'Health checks of the scheduler, each with a corrective action if it fails';
COMMENT ON FUNCTION cron.name_is_reused()
    IS 'Internal: whether rows under the caller''s name belong to an earlier role of that name';
COMMENT ON FUNCTION cron.prepare_job() IS 'Internal: validates a job and computes its derived columns';
COMMENT ON FUNCTION cron.report_job() IS 'Internal: notifies the scheduler that a job has changed';
COMMENT ON FUNCTION cron.guard_table() IS 'Internal: rejects writes to an internal table by other roles';
COMMENT ON FUNCTION cron.follow_ids() IS 'Internal: advances a sequence past replicated ids';
