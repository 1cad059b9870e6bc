//! Listing a schedule's occurrences without running it.

use chime_core::policy::ScheduleCursor;
use chime_core::{JobId, ScheduleEvaluator, Timestamp};

use super::authorization::get_calling_role;
use crate::clock;
use crate::model::job_definition::JobText;
use crate::pg::{Result, SqlState, security_context, xact};
use crate::store::{calendar, job_state};

/// Visits up to `count` occurrences from `first` on, as far as `max_runs` allows after `used_runs`.
fn visit_occurrences(
    evaluator: &ScheduleEvaluator,
    first: Option<Timestamp>,
    count: i64,
    used_runs: i64,
    mut visit: impl FnMut(Timestamp),
) -> Result<()> {
    let count = evaluator
        .options
        .max_runs
        .map_or(count, |max_runs| count.min(max_runs - used_runs));
    for (_, time) in (0..count).zip(std::iter::successors(first, |&time| {
        evaluator.find_next_after(time)
    })) {
        xact::check_interrupts()?;
        visit(time);
    }
    Ok(())
}

/// Visits the first `count` occurrences of `text` that follow `after`.
pub fn for_each_next_run(
    text: &JobText,
    after: Timestamp,
    count: i64,
    visit: impl FnMut(Timestamp),
) -> Result<()> {
    let parsed = text.parse()?;
    let username = get_calling_role()?.name;
    let calendar = security_context::run_as_caller(|| {
        calendar::load_job_calendar(&parsed.options, &username)
    })?;
    parsed.with_evaluator(after, calendar.as_ref(), |evaluator| {
        visit_occurrences(evaluator, evaluator.find_next_after(after), count, 0, visit)
    })
}

/// Visits the job's next `count` occurrences: none if the caller cannot see the job, or if its
/// schedule cannot be evaluated.
pub fn for_each_upcoming_run(jobid: JobId, count: i64, visit: impl FnMut(Timestamp)) -> Result<()> {
    let found = security_context::run_as_caller(|| {
        let position = job_state::find_schedule_position(jobid, clock::now())?;
        let Some((Ok(parsed), position)) =
            position.map(|position| (position.text.parse_cached(), position))
        else {
            return Ok(None);
        };
        match calendar::load_job_calendar(&parsed.options, &position.username) {
            Err(error) if error.has_state(SqlState::ERRCODE_UNDEFINED_OBJECT) => Ok(None),
            calendar => Ok(Some((position, parsed, calendar?))),
        }
    })?;
    let Some((position, parsed, calendar)) = found else {
        return Ok(());
    };
    parsed.with_evaluator(position.scheduled_at, calendar.as_ref(), |evaluator| {
        let mut cursor = ScheduleCursor {
            last_occurrence: position.last_occurrence,
            ..ScheduleCursor::default()
        };
        cursor.recompute_next_run(evaluator, position.search_from);
        visit_occurrences(
            evaluator,
            cursor.next_run,
            count,
            position.scheduled_runs,
            visit,
        )
    })
}
