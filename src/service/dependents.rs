//! Jobs that depend on an event, a parent or a calendar.

use std::rc::Rc;

use chime_core::{JobId, Timestamp};

use crate::model::job_definition::ParsedJob;
use crate::pg::Result;
use crate::store::calendar;
use crate::store::job::DependentJob;

const MAX_LABELS: usize = 10;

/// The ids of some jobs, and the labels of the first few for an error message.
#[derive(Default)]
pub struct JobList {
    pub jobids: Vec<JobId>,
    labels: Vec<String>,
}

impl JobList {
    pub fn push(&mut self, job: &DependentJob) {
        self.jobids.push(job.jobid);
        if self.labels.len() < MAX_LABELS {
            let name = job.jobname.as_ref().map(|name| format!("\"{name}\""));
            self.labels
                .push(name.unwrap_or_else(|| job.jobid.to_string()));
        }
    }

    pub fn format_labels(&self) -> String {
        self.labels.join(", ")
    }
}

/// Returns the definition of `job`, unless the job ignores an event or flow step at `now`: because it
/// has finished, is outside its window, or does not work on the day of `scheduled_time`.
pub fn accept_event(
    job: &DependentJob,
    now: Timestamp,
    scheduled_time: Timestamp,
) -> Result<Option<Rc<ParsedJob>>> {
    let Some(parsed) = job
        .text
        .parse_cached()
        .ok()
        .filter(|parsed| !job.is_finished && parsed.is_in_window(now))
    else {
        return Ok(None);
    };
    // A job whose calendar is missing is paused, and keeps its events.
    let calendar = match &parsed.options.calendar {
        Some(name) => {
            calendar::find_calendar(name, &job.username)?.and_then(|row| row.parse().ok())
        }
        None => None,
    };
    let is_skipped = calendar.is_some()
        && parsed.with_evaluator(now, calendar.as_ref(), |evaluator| {
            evaluator.skips_event_at(scheduled_time)
        });
    Ok(Some(parsed).filter(|_| !is_skipped))
}
