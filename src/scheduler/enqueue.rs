//! Phase: advancing every job that is due or has an event, and queueing its due occurrence.

use std::collections::HashSet;
use std::ops::Range;

use chime_core::policy::{ENQUEUE_LEAD_TIME, MAX_ENQUEUE_LEAD_TIME, RunState};
use chime_core::{DurationMicros, JobId, Options, ScheduleEvaluator, Timestamp};

use super::admission::admit_waiting_runs;
use super::calendar_cache::{CalendarCache, is_definition_error};
use super::context::{BATCH_SIZE, CycleContext};
use super::job_events::{EventSummary, JobEvents, summarize_events};
use crate::model::job_definition::ParsedJob;
use crate::model::run::{NewJobRun, RunSource};
use crate::pg::zone::ServerZone;
use crate::pg::{Error, Result, SqlState};
use crate::service::enqueue::enqueue_job_runs;
use crate::service::trigger_isolation::{UserTriggers, run_isolated};
use crate::store::job;
use crate::store::job_state::{self, LoadedJob, StateUpdate};
use crate::{clock, guc, log};

/// Jobs that are to be woken this soon are advanced now, so that consecutive ones share a commit.
const BATCHING_WINDOW: DurationMicros = DurationMicros::from_millis(10);
/// How soon a job is advanced again if its row, or a history row of it, is locked.
const LOCKED_ROW_RETRY_DELAY: DurationMicros = DurationMicros::from_secs(1);

#[derive(Default)]
pub struct EnqueueResult {
    pub run_count: usize,
    /// The zones in which next runs have been computed.
    pub zones: HashSet<ServerZone>,
}

/// What the jobs of one cycle are advanced with.
struct Advancer<'a> {
    context: &'a CycleContext,
    now: Timestamp,
    lead_time: DurationMicros,
    suspension: &'a Range<Timestamp>,
}

/// Advances the jobs of `events`, and a batch of those that are due, or are due by `burst_time`.
pub fn enqueue_due_runs(
    context: &CycleContext,
    events: JobEvents,
    suspension: &Range<Timestamp>,
    burst_time: Option<Timestamp>,
) -> Result<EnqueueResult> {
    let now = clock::now();
    let through = burst_time.unwrap_or(now).clamp(
        now + BATCHING_WINDOW,
        now + MAX_ENQUEUE_LEAD_TIME - ENQUEUE_LEAD_TIME,
    );
    let mut summaries = summarize_events(events);
    if guc::should_launch_jobs() {
        for jobid in job_state::list_due_jobs(through, BATCH_SIZE)? {
            summaries.entry(jobid).or_default();
        }
    }
    // A new job that has taken a removed job's id starts with no state.
    job_state::delete_states(
        summaries
            .iter()
            .filter(|(_, summary)| summary.was_removed)
            .map(|(jobid, _)| *jobid)
            .collect(),
    )?;

    let advancer = Advancer {
        context,
        now,
        lead_time: through - now + ENQUEUE_LEAD_TIME,
        suspension,
    };
    let mut result = EnqueueResult::default();
    // In batches, since a run may have any number of children, each with its own options.
    for jobids in Vec::from_iter(summaries.keys().copied()).chunks(BATCH_SIZE) {
        let (mut updates, mut runs, mut calendars) = (
            Vec::with_capacity(jobids.len()),
            Vec::new(),
            CalendarCache::default(),
        );
        for job in job_state::load_jobs(jobids)? {
            let mut summary = summaries.remove(&job.jobid).unwrap_or_default();
            let mut update = start_update(job, &mut summary);
            match calendars.load_definition(&update.job) {
                Ok((parsed, calendar)) => {
                    result.zones.insert(parsed.get_zone());
                    runs.extend(parsed.with_evaluator(
                        update.job.scheduled_at,
                        calendar.as_deref(),
                        |evaluator| advancer.advance_job(&mut update, &summary, &parsed, evaluator),
                    )?);
                }
                Err(error) if is_definition_error(&error) => {
                    advancer.stop_invalid_job(&mut update, &error)?
                }
                Err(error) => return Err(error),
            }
            advancer.apply_pause_reason(&mut update)?;
            updates.push(update);
        }
        job_state::save_updates(&updates)?;
        enqueue_job_runs(&context.get_history_writer(), &runs)?;
        result.run_count += runs.len();
    }
    job_state::delete_states(summaries.into_keys().collect())?;
    Ok(result)
}

/// Moves the ended runs of `summary` to the counters of `job`.
fn start_update(mut job: LoadedJob, summary: &mut EventSummary) -> StateUpdate {
    job.run_count += summary.run_count;
    job.failure_count = (job.failure_count + summary.failure_count).max(0);
    StateUpdate {
        job,
        last_attempt: summary.last_attempt.take(),
        wake_at: None,
        priority: 0,
        is_finished: false,
    }
}

impl Advancer<'_> {
    /// Returns the job's due occurrence, if it has one.
    fn advance_job(
        &self,
        update: &mut StateUpdate,
        summary: &EventSummary,
        parsed: &ParsedJob,
        evaluator: &ScheduleEvaluator,
    ) -> Result<Option<NewJobRun>> {
        let (job, options) = (&mut update.job, &parsed.options);
        count_consecutive_failures(job, summary, options);
        let is_active = job.active && job.pause_reason.is_none();
        self.apply_events_to_cursor(job, summary, evaluator, is_active);
        let admission = admit_waiting_runs(
            self.context,
            job,
            options,
            is_active,
            summary.previous_class,
            self.now,
        )?;
        job.cursor.missed_count += admission.skipped_count;
        job.cursor
            .add_scheduled_runs(evaluator, admission.event_count, self.now);

        let mut run = None;
        if !is_active {
            job.cursor.next_run = None;
        } else if guc::should_launch_jobs() {
            let advanced = job.cursor.advance(
                evaluator,
                admission.active_runs,
                self.suspension,
                self.now,
                self.lead_time,
            );
            update.wake_at = advanced.wake_at;
            if let Some(occurrence) = advanced.due_occurrence {
                let runid = self.context.installation.allocate_runid()?;
                let waiting = NewJobRun::new(
                    runid,
                    job.jobid,
                    options,
                    RunSource::Schedule,
                    occurrence.scheduled_time,
                );
                run = Some(if occurrence.must_wait {
                    waiting
                } else {
                    NewJobRun {
                        state: RunState::Ready,
                        ..waiting
                    }
                });
            }
        } else {
            update.wake_at = job.cursor.next_run;
        }

        update.priority = options.priority;
        if is_active && job.cursor.next_run.is_none() {
            update.is_finished = is_finished(job, parsed, evaluator, self.now);
            // To notice the end of a window in which the job has no timed run.
            update.wake_at = parsed
                .resolve_end_at()
                .filter(|&end| !update.is_finished && end < Timestamp::MAX)
                .map(Timestamp::successor);
        }
        if update.is_finished && options.auto_drop && run.is_none() && !admission.has_queued_runs {
            self.write_job_row(update, "dropped", |jobid| job::delete(jobid).map(drop))?;
        }
        if admission.has_locked_history {
            self.retry_after_lock(update);
        }
        Ok(run)
    }

    fn apply_events_to_cursor(
        &self,
        job: &mut LoadedJob,
        summary: &EventSummary,
        evaluator: &ScheduleEvaluator,
        is_active: bool,
    ) {
        if !is_active || summary.was_resumed {
            // These came due before the pause, and were never queued.
            job.cursor.mark_missed_through(
                evaluator,
                self.suspension,
                summary.first_request_at.unwrap_or(self.now),
            );
            job.cursor.next_run = None;
        }
        follow_edits(job, summary, evaluator, self.now);
        if summary.dropped_count > 0 {
            job.cursor
                .release_claimed(evaluator, summary.dropped_count, self.now);
            // A run that was queued ahead and paused before its time was not missed.
            job.cursor.missed_count -= summary.early_dropped_count;
        }
        job.cursor.missed_count += summary.abandoned_count;
        if summary.skips_catch_up {
            job.cursor
                .mark_missed_through(evaluator, self.suspension, self.now);
        }
        if summary.held_event_count > 0 {
            job.cursor
                .add_scheduled_runs(evaluator, -summary.held_event_count, self.now);
        }
    }

    /// Has a job whose definition gives `error` paused. Its manual runs are still admitted.
    fn stop_invalid_job(&self, update: &mut StateUpdate, error: &Error) -> Result<()> {
        update.job.cursor.next_run = None;
        update.job.pause_reason = Some(error.message.to_string());
        admit_waiting_runs(
            self.context,
            &update.job,
            &Options::default(),
            false,
            None,
            self.now,
        )
        .map(drop)
    }

    /// Pauses the job if it has a `pause_reason`, which stays in its state until that succeeds.
    fn apply_pause_reason(&self, update: &mut StateUpdate) -> Result<()> {
        let Some(reason) = update.job.pause_reason.take().filter(|_| update.job.active) else {
            return Ok(());
        };
        if self.write_job_row(update, "paused", |jobid| job::pause(jobid, Some(&reason)))? {
            log::log_warning(&Error::new(
                SqlState::ERRCODE_WARNING,
                format!("cron job {} has been paused: {reason}", update.job.jobid),
            ));
        } else {
            update.job.pause_reason = Some(reason);
        }
        Ok(())
    }

    /// Calls `write`, by which the job is to be `action`. Returns false if the row is locked or `write` fails.
    fn write_job_row(
        &self,
        update: &mut StateUpdate,
        action: &str,
        write: impl FnOnce(JobId) -> Result<()>,
    ) -> Result<bool> {
        let jobid = update.job.jobid;
        if !job::try_lock(jobid)? {
            self.retry_after_lock(update);
            return Ok(false);
        }
        let result = run_isolated(
            Some(self.context.scheduler),
            1,
            UserTriggers::Enabled,
            || write(jobid),
        );
        Ok(result
            .inspect_err(|error| {
                log::log_warning_with_cause(
                    &format!("cron job {jobid} could not be {action}"),
                    error,
                )
            })
            .is_ok())
    }

    fn retry_after_lock(&self, update: &mut StateUpdate) {
        update.wake_at = Some(
            update
                .wake_at
                .unwrap_or(Timestamp::MAX)
                .min(self.now + LOCKED_ROW_RETRY_DELAY),
        );
    }
}

fn count_consecutive_failures(job: &mut LoadedJob, summary: &EventSummary, options: &Options) {
    if summary.was_resumed {
        job.pause_reason = None;
    }
    if summary.has_success || summary.was_resumed {
        job.consecutive_failures = 0;
    }
    job.consecutive_failures += summary.consecutive_failures;
    let failure_count = job.consecutive_failures;
    if summary.has_reached_crash_limit {
        job.pause_reason = Some("the server crashed each time that it ran".to_owned());
    } else if summary.consecutive_failures > 0
        && options
            .pause_after_failures
            .is_some_and(|limit| failure_count >= limit)
    {
        job.pause_reason = Some(format!("it failed {failure_count} times in a row"));
    }
}

/// Recomputes the job's next run if its definition is newer than its state.
fn follow_edits(
    job: &mut LoadedJob,
    summary: &EventSummary,
    evaluator: &ScheduleEvaluator,
    now: Timestamp,
) {
    if job
        .stored
        .is_none_or(|stored| stored.scheduled_at != job.scheduled_at)
    {
        job.cursor.scheduled_runs = 0;
        // An occurrence that was queued since the edit still counts. One further ahead comes from a
        // clock that was wrong, and a new schedule is the way to reset it.
        job.cursor
            .last_occurrence
            .take_if(|last| !(job.scheduled_at..=now + MAX_ENQUEUE_LEAD_TIME).contains(last));
    }
    let search_from = match job.stored {
        // A job that was restored without its state starts from the restore.
        None => summary.first_request_at.max(Some(job.armed_at)),
        Some(stored) => {
            (stored.armed_at != job.armed_at || summary.was_resumed).then_some(job.armed_at)
        }
    };
    if let Some(from) = search_from.max(summary.recompute_from) {
        job.cursor.recompute_next_run(evaluator, from);
    }
}

/// Whether a job with no next run has finished. One whose schedule could never fire has not.
fn is_finished(
    job: &LoadedJob,
    parsed: &ParsedJob,
    evaluator: &ScheduleEvaluator,
    now: Timestamp,
) -> bool {
    let has_any_occurrence = || {
        job.cursor.last_occurrence.is_some()
            || evaluator
                .find_first_from(evaluator.schedule_origin)
                .is_some()
    };
    parsed.resolve_end_at().is_some_and(|end| end < now)
        || job.cursor.has_reached_max_runs(evaluator)
        || (!parsed.schedule.has_untimed_part() && has_any_occurrence())
}
