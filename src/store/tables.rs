//! The columns and indexes of the tables that are read and written without SQL.

use crate::pg::index::Index;
use crate::pg::table::tables;

tables! {
    Job = (c"cron", c"job") {
        jobid, schedule, command, nodename, nodeport, database, username, active, options,
        scheduled_at, armed_at, times, elsewhere,
    }
    JobState = (c"cron", c"job_state") {
        jobid, wake_at, next_run, last_occurrence, scheduled_at, armed_at, scheduled_runs,
        run_count, failure_count, consecutive_failures, missed_count, last_start, last_end,
        priority, finished, last_status, last_message, pause_reason,
    }
    RunQueue = (c"cron", c"run_queue") {
        runid, jobid, first_runid, flow_runid, rank, queued_at, scheduled_time, due_at, started_at,
        job_pid, attempt, retries_used, crashes, turn, ready, canceled, cause, username, database,
        command, options, payload, has_external_effect,
    }
    RunMark = (c"cron", c"run_mark") { runid }
    Requests = (c"cron", c"request") { target, made_at, id, kind, spared_runid }
    Owner = (c"cron", c"owner") { system_id, role_oid }
}

impl Job {
    pub const BY_ID: (Index, Self) = (Index::Primary, Self::jobid);
}

impl JobState {
    pub const BY_ID: (Index, Self) = (Index::Primary, Self::jobid);
    /// On `wake_at, priority DESC`.
    pub const BY_WAKE_TIME: Index = Index::Named(c"job_state_wake_idx");
}

impl RunQueue {
    pub const BY_ID: (Index, Self) = (Index::Primary, Self::runid);
    /// On `jobid, turn, first_runid`.
    pub const BY_JOB: (Index, Self) = (Index::Named(c"run_queue_job_idx"), Self::jobid);
    /// On `first_runid`, for attempts after the first.
    pub const RETRIES: (Index, Self) = (Index::Named(c"run_queue_retries_idx"), Self::first_runid);
    /// On `username, database, rank DESC, due_at, runid`, for `Ready` and `Started` runs.
    pub const READY: Index = Index::Named(c"run_queue_ready_idx");
    /// On `due_at`, for `Delayed` runs.
    pub const DELAYED: Index = Index::Named(c"run_queue_delayed_idx");
}

impl RunMark {
    pub const BY_RUN: (Index, Self) = (Index::Primary, Self::runid);
}

impl Requests {
    pub const BY_TARGET: (Index, Self) = (Index::Primary, Self::target);
}

impl Owner {
    pub const BY_NAME: Index = Index::Named(c"owner_username_idx");
}
