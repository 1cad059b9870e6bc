//! `cron.job`. Every write by SQL fires the triggers in `service::job_triggers`.

use std::collections::HashMap;

use chime_core::{JobId, Timestamp};

use super::tables::Job;
use crate::model::job_definition::JobText;
use crate::model::run::ConnectionTarget;
use crate::model::topic::Topic;
use crate::pg::index::{Index, NEXT, ScanBound};
use crate::pg::row::from_row_struct;
use crate::pg::table::{self, Row, Writer};
use crate::pg::value::MAX_VALUE_BYTES;
use crate::pg::{Error, Json, Result, SqlState, Text, spi, xact};

from_row_struct! {
    pub struct JobSummary {
        pub jobid: JobId,
        pub username: String,
        pub options: Json,
    }
}

pub fn find_by_id(jobid: JobId) -> Result<Option<JobSummary>> {
    let read = |row: &Row<Job>| JobSummary {
        jobid,
        username: row.get(Job::username),
        options: row.get(Job::options),
    };
    table::read(|jobs| jobs.find_first(Index::Primary, &[ScanBound::Equal(&jobid)], read))
}

pub fn find_by_name(name: &str, username: &str) -> Result<Option<JobSummary>> {
    let sql = "SELECT jobid, username, options FROM cron.job WHERE jobname = $1 AND username = $2";
    spi::select_one(sql, &[&name, &username])
}

/// Finds a job called `name` of any role.
pub fn find_any_by_name(name: &str) -> Result<Option<JobSummary>> {
    spi::select_one(
        "SELECT jobid, username, options FROM cron.job WHERE jobname = $1 LIMIT 1",
        &[&name],
    )
}

/// Finds a parent, and locks it so that no concurrent transaction removes it or closes a cycle through it.
pub fn find_and_lock_parent(name: &str, username: &str) -> Result<Option<JobText>> {
    let sql = "SELECT schedule, options, times FROM cron.job WHERE jobname = $1 AND username = $2 FOR SHARE";
    spi::select_one(sql, &[&name, &username])
}

pub fn list_jobids(only_active: bool) -> Result<Vec<JobId>> {
    spi::select_uncached(
        "SELECT jobid FROM cron.job WHERE active OR NOT $1",
        &[&only_active],
    )
}

pub fn has_jobs_of_other_roles(username: &str) -> Result<bool> {
    spi::select_value(
        "SELECT EXISTS (SELECT FROM cron.job WHERE username <> $1)",
        &[&username],
    )
}

/// Under REPEATABLE READ and SERIALIZABLE, raises a serialization failure if another transaction has
/// created or changed the job since the snapshot, as an UPDATE would.
pub fn check_unchanged_since_snapshot(jobid: JobId) -> Result<()> {
    let sql = "SELECT true FROM cron.job WHERE jobid = $1 FOR NO KEY UPDATE";
    if xact::has_fixed_snapshot()
        && spi::select_in_transaction_snapshot::<bool>(sql, &[&jobid])?.is_empty()
    {
        let message =
            format!("could not serialize access due to concurrent creation of job {jobid}");
        return Err(Error::new(
            SqlState::ERRCODE_T_R_SERIALIZATION_FAILURE,
            message,
        ));
    }
    Ok(())
}

/// Locks the job's row. Returns false if another transaction holds it.
pub fn try_lock(jobid: JobId) -> Result<bool> {
    let sql = "SELECT true FROM cron.job WHERE jobid = $1 FOR UPDATE SKIP LOCKED";
    Ok(spi::select_one::<bool>(sql, &[&jobid])?.is_some())
}

pub struct NewJob {
    pub name: Option<String>,
    pub schedule: String,
    pub command: Text,
    /// `None` keeps the options of an existing job.
    pub options: Option<Json>,
    pub active: bool,
}

/// Inserts `job`, or updates the job of `username` with the same name.
pub fn upsert(job: &NewJob, username: &str, database: &str) -> Result<JobId> {
    // A null `scheduled_at` tells the trigger that the schedule has been given again.
    spi::select_value(
        "INSERT INTO cron.job AS j (jobname, schedule, command, database, username, active, options)
         VALUES ($1, $2, $3, $4, $5, $6, coalesce($7, '{}'))
         ON CONFLICT ON CONSTRAINT jobname_username_uniq
         DO UPDATE SET schedule = $2, command = $3, database = $4, options = coalesce($7, j.options),
             scheduled_at = NULL
         RETURNING jobid",
        &[&job.name, &job.schedule, &job.command, &database, &username, &job.active, &job.options],
    )
}

/// New values for a job's columns. `None` keeps a value.
pub struct JobEdit {
    pub schedule: Option<String>,
    pub command: Option<Text>,
    pub database: Option<String>,
    pub username: Option<String>,
    pub active: Option<bool>,
}

/// Applies `edit` to `job`. Returns whether that has deactivated it.
pub fn update(job: &JobSummary, edit: &JobEdit) -> Result<bool> {
    let is_deactivated = spi::select_one(
        "UPDATE cron.job j
         SET schedule = coalesce($3, schedule), command = coalesce($4, command),
             database = coalesce($5, database), username = coalesce($6, username),
             active = coalesce($7, active), scheduled_at = CASE WHEN $3 IS NULL THEN scheduled_at END
         FROM (SELECT active AS was_active FROM cron.job WHERE jobid = $1 FOR NO KEY UPDATE) earlier
         WHERE jobid = $1 AND username = $2
         RETURNING was_active AND NOT j.active",
        &[&job.jobid, &job.username, &edit.schedule, &edit.command, &edit.database, &edit.username, &edit.active],
    )?;
    Ok(is_deactivated == Some(true))
}

/// Merges `changes` into the options of `job`. A JSON null removes an option.
pub fn merge_options(job: &JobSummary, changes: &Json) -> Result<()> {
    let sql = "UPDATE cron.job SET options = jsonb_strip_nulls(options || $3) WHERE jobid = $1 AND username = $2";
    spi::execute(sql, &[&job.jobid, &job.username, changes]).map(drop)
}

/// Deactivates the job. Its live run is not canceled.
pub fn pause(jobid: JobId, reason: Option<&str>) -> Result<()> {
    let sql = "UPDATE cron.job SET active = false, paused_reason = $2 WHERE jobid = $1 AND active";
    spi::execute(sql, &[&jobid, &reason]).map(drop)
}

pub fn resume(jobid: JobId) -> Result<()> {
    spi::execute(
        "UPDATE cron.job SET active = true WHERE jobid = $1 AND NOT active",
        &[&jobid],
    )
    .map(drop)
}

/// Deactivates all jobs of `username` with `reason`, and returns them.
pub fn pause_jobs_of_role(username: &str, reason: &str) -> Result<Vec<JobId>> {
    let sql = "UPDATE cron.job SET active = false, paused_reason = $2 WHERE username = $1 RETURNING jobid";
    spi::select_uncached(sql, &[&username, &reason])
}

/// Deactivates the jobs of a copied database that run in other databases, and returns them.
pub fn pause_jobs_in_other_databases() -> Result<Vec<JobId>> {
    spi::select_uncached(
        "UPDATE cron.job
         SET active = false,
             paused_reason = format('this is a copy, and the job runs in the database %I', database)
         WHERE active AND database <> current_database()
         RETURNING jobid",
        &[],
    )
}

/// Returns whether the job existed.
pub fn delete(jobid: JobId) -> Result<bool> {
    Ok(spi::execute("DELETE FROM cron.job WHERE jobid = $1", &[&jobid])? == 1)
}

/// Changes `username` from each of `old_names` to the entry of `new_names` at the same index. That is
/// no edit of the jobs, so it is done without SQL and the extension's triggers do not fire.
pub(super) fn rename_owners(old_names: &Vec<String>, new_names: &[String]) -> Result<()> {
    let indexes: HashMap<JobId, i32> = HashMap::from_iter(spi::select_uncached(
        "SELECT jobid, array_position($1, username) - 1 FROM cron.job WHERE username = ANY ($1) FOR UPDATE",
        &[old_names],
    )?);
    table::write(|jobs: &Writer<Job>| {
        jobs.find_by_ids(Job::BY_ID, indexes.keys().copied(), |jobid, row| {
            let username = &new_names[indexes[&jobid] as usize];
            jobs.update(row.get_tuple_id(), &[(Job::username, username)])
                .and(NEXT)
        })
    })
}

from_row_struct! {
    /// A job that depends on some topic.
    pub struct DependentJob {
        pub jobid: JobId,
        pub jobname: Option<String>,
        pub username: String,
        pub active: bool,
        pub is_finished: bool,
        pub skip_flows_before: Option<Timestamp>,
        pub text: JobText,
    }
}

/// Visits the jobs of `username`, or of any role, that depend on `topic`, in the order of their ids.
/// Only one is in memory at a time.
pub fn for_each_dependent(
    topic: Topic,
    username: Option<&str>,
    visit: impl FnMut(DependentJob) -> Result<()>,
) -> Result<()> {
    spi::for_each_by_bitmap(
        "SELECT * FROM (
             SELECT j.jobid, j.jobname, j.username, j.active,
                 coalesce(s.finished AND s.armed_at = j.armed_at, false), s.skip_flows_before,
                 j.schedule, j.options, j.times
             FROM cron.job j
             LEFT JOIN LATERAL (SELECT * FROM cron.job_state WHERE jobid = j.jobid OFFSET 0) s ON true
             WHERE j.listens @> ARRAY[$1] AND ($2 IS NULL OR j.username = $2)
             OFFSET 0) dependent
         ORDER BY jobid",
        &[&topic.format_key(), &username],
        visit,
    )
}

/// Whether a job of any role depends on `topic`. Costs less than `for_each_dependent` with no match.
pub fn has_dependents(topic: Topic) -> Result<bool> {
    let sql = "SELECT true FROM cron.job WHERE listens @> ARRAY[$1] LIMIT 1";
    Ok(!spi::select_by_bitmap::<bool>(sql, &[&topic.format_key()])?.is_empty())
}

from_row_struct! {
    pub struct ParentJob {
        /// The index of the job in the argument of `find_parents`.
        pub index: i64,
        pub jobname: String,
        pub username: String,
    }
}

/// Finds those of `jobids` whose name some job follows.
pub fn find_parents(jobids: &Vec<Option<JobId>>) -> Result<Vec<ParentJob>> {
    spi::select_by_bitmap(
        "SELECT ended.position - 1, j.jobname, j.username
         FROM unnest($1) WITH ORDINALITY AS ended (jobid, position),
             LATERAL (SELECT * FROM cron.job WHERE jobid = ended.jobid OFFSET 0) j
         WHERE EXISTS (SELECT FROM cron.job WHERE listens @> ARRAY[$2 || j.jobname] OFFSET 0)",
        &[jobids, &Topic::Job("").format_key()],
    )
}

/// The columns that a job's queued runs hold a copy of.
pub struct RunDefinition {
    target: ConnectionTarget,
    /// `None` if it is too large to read.
    command: Option<Text>,
    pub options: Json,
}

impl RunDefinition {
    /// Reads the columns `username, database, command, options` of `row`, which are given in that order.
    pub(super) fn from_columns<C: table::Column>(
        row: &Row<C>,
        [username, database, command, options]: [C; 4],
    ) -> Self {
        let is_readable = row.get_value(command).measure(MAX_VALUE_BYTES) <= MAX_VALUE_BYTES;
        Self {
            target: ConnectionTarget {
                username: row.get(username),
                database: row.get(database),
            },
            command: is_readable.then(|| row.get(command)),
            options: row.get(options),
        }
    }

    pub(super) fn from_job(job: &Row<Job>) -> Self {
        Self::from_columns(
            job,
            [Job::username, Job::database, Job::command, Job::options],
        )
    }

    pub fn matches(
        &self,
        target: &ConnectionTarget,
        command: Option<&Text>,
        options: &Json,
    ) -> bool {
        (&self.target, self.command.as_ref(), &self.options) == (target, command, options)
    }

    pub(super) fn equals(&self, other: &Self) -> bool {
        self.matches(&other.target, other.command.as_ref(), &other.options)
    }
}

/// Visits those of `jobids` that exist. `visit` gets the job's host and port if it was pointed at
/// another server, and a function that reads its definition.
pub fn for_each_dispatch_target(
    jobids: impl IntoIterator<Item = JobId>,
    mut visit: impl FnMut(JobId, Option<String>, &dyn Fn() -> RunDefinition),
) -> Result<()> {
    table::read(|jobs| {
        jobs.find_by_ids(Job::BY_ID, jobids, |jobid, job| {
            let format_server = || {
                format!(
                    "{}:{}",
                    job.get::<String>(Job::nodename),
                    job.get::<i32>(Job::nodeport)
                )
            };
            let remote_server =
                (job.get::<Option<bool>>(Job::elsewhere) == Some(true)).then(format_server);
            visit(jobid, remote_server, &|| RunDefinition::from_job(job));
            NEXT
        })
    })
}
