//! One cycle: the phases in order, in one transaction.

use std::collections::HashSet;

use chime_core::{DurationMicros, MonotonicTime, RunId};
use chime_dispatch::{QueueKey, RunStart};

use super::context::{BATCH_SIZE, CycleContext, LOCK_RETRY_DELAY};
use super::ended_attempt::EndedAttempt;
use super::lookahead::Lookahead;
use super::maintenance::roles::RoleSync;
use super::recovery::{InactiveReason, Recovery};
use super::zone_rules::ZoneRules;
use super::{completion, dispatch, enqueue, recovery, requests, starts};
use crate::model::run::{ConnectionTarget, ReadyRun};
use crate::pg::{Error, Result, SqlState, xact};
use crate::{clock, guc};

/// Covers changes that wake no scheduler, and the purge of history.
pub const POLL_INTERVAL: DurationMicros = DurationMicros::from_secs(60);
/// How soon a scheduler continues after it has run out of dispatch queues.
const QUEUE_RETRY_DELAY: DurationMicros = DurationMicros::from_millis(20);

/// What one cycle leaves for the next. All of it may be lost.
#[derive(Default)]
pub struct CycleState {
    role_sync: RoleSync,
    zone_rules: ZoneRules,
    lookahead: Lookahead,
    first_target: ConnectionTarget,
    /// The runs that the last cycle found unable to start.
    rejected_attempts: Vec<EndedAttempt>,
}

/// What is to follow the commit.
pub struct CycleResult {
    pub recorded_runids: HashSet<RunId>,
    pub starts: Vec<RunStart>,
    pub runs_to_dispatch: Vec<(QueueKey, Vec<ReadyRun>)>,
    /// How many runs are dispatched or soon due.
    pub upcoming_run_count: usize,
    pub request_count: usize,
    pub has_locked_history: bool,
    pub next_cycle_at: MonotonicTime,
}

pub fn run_phases(
    context: &CycleContext,
    state: &mut CycleState,
) -> Result<std::result::Result<CycleResult, InactiveReason>> {
    let rejected_attempts = std::mem::take(&mut state.rejected_attempts);
    xact::check_constraints_immediately();
    let Recovery {
        suspension,
        retention,
        has_changed,
        lost_attempts,
        mut events,
    } = match recovery::recover_database(context)? {
        Ok(recovery) => recovery,
        Err(reason) => return Ok(Err(reason)),
    };
    if has_changed {
        state.zone_rules = ZoneRules::default();
    }
    let next_role_sync_at = state.role_sync.follow_role_changes();
    state.zone_rules.follow_changes()?;
    let recovered = completion::record_attempts(context, lost_attempts, retention)?;
    if recovered.has_locked_history {
        // Once this cycle commits, nothing would look for lost runs again.
        return Err(Error::new(
            SqlState::ERRCODE_LOCK_NOT_AVAILABLE,
            "the history of an interrupted run is locked",
        ));
    }

    // Completions are read before requests, so that whatever was committed before a run ended is seen.
    let mut completions = completion::collect_completions(context)?;
    completions.attempts.extend(rejected_attempts);
    let applied = requests::apply_requests(context, &completions.attempts)?;
    completions.attempts.extend(applied.ended_attempts);
    let recorded = completion::record_attempts(context, completions.attempts, retention)?;

    events.extend(
        [recovered.events, applied.events, recorded.events]
            .into_iter()
            .flatten(),
    );
    let burst_time = state.lookahead.take_due_burst();
    let enqueued = enqueue::enqueue_due_runs(context, events, &suspension, burst_time)?;
    state.zone_rules.register_zones(&enqueued.zones)?;
    if !guc::should_launch_jobs() {
        // Submitted runs that are executing carry on.
        context.scheduler.with_view(|view| {
            view.close_queues();
            view.cancel_active_tasks(|task| task.jobid.is_some());
        });
    }
    let mut result = CycleResult {
        recorded_runids: recovered
            .runids
            .into_iter()
            .chain(recorded.runids)
            .collect(),
        starts: starts::record_starts(context)?,
        runs_to_dispatch: Vec::new(),
        upcoming_run_count: 0,
        request_count: applied.request_count,
        has_locked_history: applied.has_locked_history || recorded.has_locked_history,
        next_cycle_at: next_role_sync_at,
    };
    let mut delay = if result.has_locked_history {
        LOCK_RETRY_DELAY
    } else {
        POLL_INTERVAL
    };
    if guc::should_launch_jobs() {
        let forecast = state.lookahead.look_ahead(
            context,
            burst_time.filter(|_| enqueued.run_count == BATCH_SIZE),
        )?;
        let selection =
            dispatch::select_runs(context, &state.first_target, &result.recorded_runids)?;
        result.next_cycle_at = result.next_cycle_at.min(forecast.next_cycle_at);
        result.upcoming_run_count = forecast.upcoming_run_count + selection.dispatched_count;
        (result.runs_to_dispatch, state.rejected_attempts) =
            (selection.runs, selection.rejected_attempts);
        if let Some(target) = selection.next_target {
            (state.first_target, delay) = (target, QUEUE_RETRY_DELAY);
        }
    }
    if completions.has_more
        || applied.request_count == BATCH_SIZE
        || (!state.rejected_attempts.is_empty() && !result.has_locked_history)
    {
        delay = DurationMicros::ZERO;
    }
    result.next_cycle_at = result.next_cycle_at.min(clock::monotonic_now() + delay);
    Ok(Ok(result))
}
