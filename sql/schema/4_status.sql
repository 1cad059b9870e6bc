-- The state of each job, from its own row and counters: history is not read.

CREATE VIEW cron.job_status WITH (security_invoker = true) AS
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

COMMENT ON VIEW cron.job_status IS 'The next run, the last result and the counters of each job';
COMMENT ON COLUMN cron.job_status.jobid IS 'Id of the job';
COMMENT ON COLUMN cron.job_status.jobname IS 'Its name';
COMMENT ON COLUMN cron.job_status.job_group IS 'Its group option';
COMMENT ON COLUMN cron.job_status.schedule IS 'Its schedule';
COMMENT ON COLUMN cron.job_status.timezone IS 'The zone in which the schedule is read';
COMMENT ON COLUMN cron.job_status.state IS 'scheduled, queued, running, paused, finished or held';
COMMENT ON COLUMN cron.job_status.next_run IS 'Its next timed run, if it has one';
COMMENT ON COLUMN cron.job_status.last_start IS 'Start of the attempt that ended last';
COMMENT ON COLUMN cron.job_status.last_duration IS 'Duration of the attempt that ended last';
COMMENT ON COLUMN cron.job_status.last_status IS 'succeeded or failed';
COMMENT ON COLUMN cron.job_status.last_message IS 'Its return message, then why the scheduler paused the job, if it did';
COMMENT ON COLUMN cron.job_status.run_count IS 'Runs that have ended; a run and its retries count once';
COMMENT ON COLUMN cron.job_status.failure_count IS 'Runs whose last attempt failed';
COMMENT ON COLUMN cron.job_status.consecutive_failures IS 'Failed runs since the last success, not counting canceled ones';
COMMENT ON COLUMN cron.job_status.missed_count IS 'Occurrences that were coalesced, skipped or dropped';
