//! What has happened to jobs in a cycle. The earlier phases return events, and `enqueue` applies them.

use std::collections::BTreeMap;

use chime_core::policy::{Failure, RetryDecision, WaitClass};
use chime_core::{JobId, Timestamp};

use super::ended_attempt::ClosedAttempt;
use crate::model::request::{JobChange, JobRequest};
use crate::model::run::{AttemptResult, RunSource};

pub type JobEvents = Vec<(JobId, JobEvent)>;

pub enum JobEvent {
    Request(JobRequest),
    RunQueued,
    /// A queued run was dropped before it started.
    RunDropped {
        was_due: bool,
    },
    /// A restore has dropped a run.
    RunAbandoned,
    /// Every occurrence that is already due counts as missed.
    CatchUpSkipped,
    /// A pause has put back an admitted event, which no longer counts towards `max_runs`.
    EventHeld,
    AttemptEnded(Box<ClosedAttempt>),
}

/// The sum of one job's events.
#[derive(Default)]
pub struct EventSummary {
    pub first_request_at: Option<Timestamp>,
    pub recompute_from: Option<Timestamp>,
    pub was_resumed: bool,
    pub was_removed: bool,
    pub dropped_count: i64,
    /// Those of the dropped runs that were not yet due.
    pub early_dropped_count: i64,
    pub abandoned_count: i64,
    pub skips_catch_up: bool,
    pub held_event_count: i64,
    /// The class of the run that ended last.
    pub previous_class: Option<WaitClass>,
    pub run_count: i64,
    /// Negative if manual retries have turned failures into successes.
    pub failure_count: i64,
    pub has_success: bool,
    /// Since the last success, if there was one.
    pub consecutive_failures: i64,
    pub has_reached_crash_limit: bool,
    pub last_attempt: Option<AttemptResult>,
}

pub fn summarize_events(events: JobEvents) -> BTreeMap<JobId, EventSummary> {
    let mut summaries: BTreeMap<JobId, EventSummary> = BTreeMap::new();
    for (jobid, event) in events {
        summaries.entry(jobid).or_default().add_event(event);
    }
    summaries
}

impl EventSummary {
    fn add_event(&mut self, event: JobEvent) {
        match event {
            JobEvent::Request(request) => self.add_request(request),
            JobEvent::RunQueued => {}
            JobEvent::RunDropped { was_due } => {
                self.dropped_count += 1;
                self.early_dropped_count += i64::from(!was_due);
            }
            JobEvent::RunAbandoned => self.abandoned_count += 1,
            JobEvent::CatchUpSkipped => self.skips_catch_up = true,
            JobEvent::EventHeld => self.held_event_count += 1,
            JobEvent::AttemptEnded(attempt) => self.add_attempt(*attempt),
        }
    }

    fn add_request(
        &mut self,
        JobRequest {
            change, made_at, ..
        }: JobRequest,
    ) {
        self.first_request_at = Some(
            self.first_request_at
                .map_or(made_at, |first| first.min(made_at)),
        );
        match change {
            JobChange::Recompute => self.recompute_from = self.recompute_from.max(Some(made_at)),
            JobChange::Resumed => self.was_resumed = true,
            JobChange::Removed => self.was_removed = true,
            JobChange::Edited | JobChange::Stopped | JobChange::RunQueued => {}
        }
    }

    fn add_attempt(&mut self, attempt: ClosedAttempt) {
        self.has_reached_crash_limit |= attempt.decision == RetryDecision::CrashLimitReached;
        self.previous_class = Some(attempt.run.source.get_wait_class());
        if attempt.is_last_attempt() {
            // `cron.retry` adds an attempt to a run that has already been counted, as failed.
            let is_counted = attempt.run.source == RunSource::Retry;
            self.run_count += i64::from(!is_counted);
            self.failure_count += i64::from(!attempt.result.is_success()) - i64::from(is_counted);
            match attempt.result.failure {
                None => (self.has_success, self.consecutive_failures) = (true, 0),
                Some((Failure::Canceled, _)) => {}
                Some(_) => self.consecutive_failures += i64::from(!is_counted),
            }
        }
        if self
            .last_attempt
            .as_ref()
            .is_none_or(|last| last.end_time <= attempt.result.end_time)
        {
            self.last_attempt = Some(attempt.result);
        }
    }
}
