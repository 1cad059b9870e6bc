//! Turns a job's occurrences into runs. Each occurrence is either claimed or counted as missed.

use std::ops::Range;

use crate::{CatchUp, DurationMicros, Overlap, ScheduleEvaluator, Timestamp};

/// How long before its scheduled time an idle job's occurrence is queued, so that it starts on
/// time.
pub const ENQUEUE_LEAD_TIME: DurationMicros = DurationMicros::from_millis(20);
/// The lead time when very many occurrences have one scheduled time, and so take longer to queue.
pub const MAX_ENQUEUE_LEAD_TIME: DurationMicros = DurationMicros::from_millis(250);
/// The most live runs that `catch_up: all` creates under `overlap: allow`.
pub const MAX_CONCURRENT_CATCH_UP_RUNS: i64 = 32;
/// The largest change of a UTC offset that `follow_zone_rules` expects from new time zone rules.
const MAX_OFFSET_CHANGE: DurationMicros = DurationMicros::from_hours(3);
/// The lateness above which `catch_up: none` counts an occurrence as missed.
const MAX_LATENESS_WITHOUT_CATCH_UP: DurationMicros = DurationMicros::from_mins(1);
/// The lateness above which `overlap: skip` treats an occurrence as catch-up, not as an overlap.
const MAX_OVERLAP_LATENESS: DurationMicros = DurationMicros::from_secs(1);

/// A job's position in its sequence of occurrences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScheduleCursor {
    /// The first occurrence that is neither claimed nor counted as missed.
    pub next_run: Option<Timestamp>,
    /// The last occurrence that was claimed or missed. No occurrence up to it is claimed again,
    /// even if the clock goes back.
    pub last_occurrence: Option<Timestamp>,
    /// Runs that count towards `max_runs`.
    pub scheduled_runs: i64,
    pub missed_count: i64,
}

/// The job's runs that have not ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActiveRuns {
    /// Runs that are executing, or waiting only for a worker or a retry delay.
    pub live_count: i64,
    /// Whether an occurrence is already waiting for the live runs to end.
    pub has_waiting_occurrence: bool,
}

/// An occurrence that was claimed, and that the caller must queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DueOccurrence {
    pub scheduled_time: Timestamp,
    /// Whether the run must wait for the job's live run to end.
    pub must_wait: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AdvanceResult {
    pub due_occurrence: Option<DueOccurrence>,
    /// When to call `advance` again. `None` if nothing can happen before one of the job's runs
    /// ends.
    pub wake_at: Option<Timestamp>,
}

impl ScheduleCursor {
    /// Recomputes `next_run` after the job's timing changed at `from`. A `next_run` that was due by
    /// `from` is kept.
    pub fn recompute_next_run(&mut self, evaluator: &ScheduleEvaluator, from: Timestamp) {
        if self.next_run.is_none_or(|next| next > from) {
            self.next_run = match (evaluator.find_first_from(from), self.last_occurrence) {
                (Some(first), Some(last)) if first <= last => evaluator.find_next_after(last),
                (first, _) => first,
            };
        }
        self.apply_max_runs(evaluator);
    }

    /// Moves `next_run` to the timestamp that its local time has under the zone's current rules,
    /// but not before `armed_at`, when the job's timing was last set. Searching from `now` instead
    /// could repeat an occurrence that ran under the old rules.
    pub fn follow_zone_rules(
        &mut self,
        evaluator: &ScheduleEvaluator,
        armed_at: Timestamp,
        now: Timestamp,
    ) {
        let Some(stored) = self.next_run.filter(|&next| next >= armed_at) else {
            return;
        };
        let mut after = (stored - MAX_OFFSET_CHANGE).max(armed_at).predecessor();
        if evaluator.find_next_after(stored.predecessor()) == Some(stored) {
            after = after.max(now.min(stored.predecessor()));
        }
        self.next_run =
            evaluator.find_next_after(self.last_occurrence.map_or(after, |last| last.max(after)));
    }

    /// Claims at most one occurrence that is due at `now`, or within `lead_time` if the job is
    /// idle, and counts the other consumed occurrences as missed. Occurrences within `suspension`
    /// are neither claimed nor missed, except one-offs, which are claimed late.
    pub fn advance(
        &mut self,
        evaluator: &ScheduleEvaluator,
        active_runs: ActiveRuns,
        suspension: &Range<Timestamp>,
        now: Timestamp,
        lead_time: DurationMicros,
    ) -> AdvanceResult {
        let options = evaluator.options;
        self.skip_suspension(evaluator, suspension);
        if let (CatchUp::All, Some(delay)) = (options.catch_up, options.max_delay) {
            let expired_through = (now - delay).predecessor();
            self.mark_missed_through(evaluator, suspension, expired_through);
        }
        // While a run is live, an overlap can only be decided at the occurrence's scheduled time.
        let horizon = if active_runs.live_count == 0 {
            now + lead_time
        } else {
            now
        };
        let Some(due) = self.next_run.filter(|&next| next <= horizon) else {
            return self.build_result(None, now);
        };
        let through = match options.catch_up {
            CatchUp::All if must_defer_catch_up(options.overlap, active_runs, now - due) => {
                return AdvanceResult::default();
            }
            CatchUp::All => due,
            CatchUp::Once | CatchUp::None => due.max(now),
        };
        let consumed_count = self.consume_through(evaluator, suspension, through);
        let scheduled_time = self.last_occurrence.unwrap_or(due);
        let lateness = now - scheduled_time;
        let is_dropped = (options.catch_up == CatchUp::None
            && lateness > MAX_LATENESS_WITHOUT_CATCH_UP)
            || options.max_delay.is_some_and(|delay| lateness > delay)
            || match options.overlap {
                Overlap::Queue => active_runs.has_waiting_occurrence,
                Overlap::Skip => active_runs.live_count > 0,
                Overlap::Allow => false,
            };
        let must_wait = options.overlap == Overlap::Queue && active_runs.live_count > 0;
        let due_occurrence = (!is_dropped).then_some(DueOccurrence {
            scheduled_time,
            must_wait,
        });
        let claimed_count = i64::from(due_occurrence.is_some());
        self.scheduled_runs += claimed_count;
        self.missed_count = self
            .missed_count
            .saturating_add(consumed_count - claimed_count);
        self.apply_max_runs(evaluator);
        self.build_result(due_occurrence, now)
    }

    /// Counts as missed `count` occurrences that were claimed but dropped before they started.
    pub fn release_claimed(&mut self, evaluator: &ScheduleEvaluator, count: i64, now: Timestamp) {
        self.missed_count = self.missed_count.saturating_add(count);
        self.add_scheduled_runs(evaluator, -count, now);
    }

    /// Adds `count`, which may be negative, to the runs that count towards `max_runs`.
    pub fn add_scheduled_runs(
        &mut self,
        evaluator: &ScheduleEvaluator,
        count: i64,
        now: Timestamp,
    ) {
        self.scheduled_runs = (self.scheduled_runs + count).max(0);
        if count < 0 {
            self.recompute_next_run(evaluator, now);
        }
        self.apply_max_runs(evaluator);
    }

    pub fn has_reached_max_runs(&self, evaluator: &ScheduleEvaluator) -> bool {
        let max_runs = evaluator.options.max_runs;
        max_runs.is_some_and(|max| self.scheduled_runs >= max)
    }

    /// Counts the occurrences up to `through` as missed, as when an overdue job is paused.
    pub fn mark_missed_through(
        &mut self,
        evaluator: &ScheduleEvaluator,
        suspension: &Range<Timestamp>,
        through: Timestamp,
    ) {
        self.skip_suspension(evaluator, suspension);
        // Iterates once on each side of `suspension`, and once for each one-off within it.
        while self.next_run.is_some_and(|next| next <= through) {
            self.missed_count = self
                .missed_count
                .saturating_add(self.consume_through(evaluator, suspension, through));
        }
    }

    /// Moves a `next_run` within `suspension` to the next one-off in it, or else past its end.
    fn skip_suspension(&mut self, evaluator: &ScheduleEvaluator, suspension: &Range<Timestamp>) {
        if let Some(next) = self.next_run.filter(|next| suspension.contains(next)) {
            let one_off =
                evaluator.find_next_one_off(next.predecessor(), suspension.end.predecessor());
            self.next_run =
                one_off.or_else(|| evaluator.find_next_after(suspension.end.predecessor()));
        }
    }

    /// Moves past the occurrences up to `through`, or up to `suspension`, and returns their count.
    fn consume_through(
        &mut self,
        evaluator: &ScheduleEvaluator,
        suspension: &Range<Timestamp>,
        through: Timestamp,
    ) -> i64 {
        let limit = match self.next_run {
            Some(next) if next < suspension.start => suspension.start.predecessor(),
            Some(one_off) if one_off < suspension.end => one_off,
            _ => through,
        };
        let count = self.count_and_move_through(evaluator, through.min(limit));
        self.skip_suspension(evaluator, suspension);
        count
    }

    fn count_and_move_through(&mut self, evaluator: &ScheduleEvaluator, through: Timestamp) -> i64 {
        let Some(due) = self.next_run.filter(|&next| next <= through) else {
            return 0;
        };
        // `due` may come from a previous schedule. The current one begins at `schedule_origin`.
        let clamp_to_origin =
            |timestamp: Timestamp| timestamp.max(evaluator.schedule_origin.predecessor());
        self.last_occurrence = Some(due);
        self.next_run = evaluator.find_next_after(clamp_to_origin(due));
        if self.next_run.is_none_or(|next| next > through) {
            return 1;
        }
        let later = evaluator.count_occurrences(clamp_to_origin(due), through);
        self.last_occurrence = later.latest.or(Some(due));
        self.next_run = evaluator.find_next_after(through);
        i64::try_from(later.count).map_or(i64::MAX, |count| count.saturating_add(1))
    }

    fn apply_max_runs(&mut self, evaluator: &ScheduleEvaluator) {
        if self.has_reached_max_runs(evaluator) {
            self.next_run = None;
        }
    }

    fn build_result(&self, due_occurrence: Option<DueOccurrence>, now: Timestamp) -> AdvanceResult {
        let to_wake_time = |next: Timestamp| {
            if next - ENQUEUE_LEAD_TIME > now {
                next - ENQUEUE_LEAD_TIME
            } else {
                next
            }
        };
        AdvanceResult {
            due_occurrence,
            wake_at: self.next_run.map(to_wake_time),
        }
    }
}

/// Whether `catch_up: all` must wait for a run to end before it claims another occurrence.
fn must_defer_catch_up(
    overlap: Overlap,
    active_runs: ActiveRuns,
    lateness: DurationMicros,
) -> bool {
    match overlap {
        Overlap::Queue => active_runs.has_waiting_occurrence,
        // An occurrence that has just become due overlaps the live run. An older one is deferred.
        Overlap::Skip => active_runs.live_count > 0 && lateness > MAX_OVERLAP_LATENESS,
        Overlap::Allow => active_runs.live_count >= MAX_CONCURRENT_CATCH_UP_RUNS,
    }
}
