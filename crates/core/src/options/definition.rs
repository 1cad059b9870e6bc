//! The options of a job, their defaults, and the kinds of job that they apply to.

use crate::{DurationMicros, Schedule, TimeLiteral, ValidationError};

/// How an occurrence on a non-working day is handled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnHoliday {
    Skip,
    Next,
    Previous,
}

/// Which of the occurrences missed in downtime are run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CatchUp {
    Once,
    All,
    None,
}

/// How an occurrence is handled while the job has a live run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Queue,
    Skip,
    Allow,
}

/// Which runs are kept in the history.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum History {
    All,
    Failures,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The `timezone` option, or else the zone named in `start_at`. The server validates the name.
    pub timezone: Option<String>,
    pub start_at: Option<TimeLiteral>,
    pub end_at: Option<TimeLiteral>,
    pub max_runs: Option<i64>,
    pub auto_drop: bool,
    pub calendar: Option<String>,
    pub on_holiday: OnHoliday,
    pub catch_up: CatchUp,
    pub max_delay: Option<DurationMicros>,
    pub overlap: Overlap,
    pub retries: i32,
    pub retry_delay: DurationMicros,
    pub rerun_interrupted: bool,
    pub timeout: Option<DurationMicros>,
    pub pause_after_failures: Option<i64>,
    pub autocommit: bool,
    pub priority: i32,
    pub history: History,
    pub notify: Option<String>,
    pub group: Option<String>,
    pub description: Option<String>,
    /// Names and values of server settings for the run. The server validates both.
    pub settings: Vec<(String, String)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timezone: None,
            start_at: None,
            end_at: None,
            max_runs: None,
            auto_drop: false,
            calendar: None,
            on_holiday: OnHoliday::Skip,
            catch_up: CatchUp::Once,
            max_delay: None,
            overlap: Overlap::Queue,
            retries: 0,
            retry_delay: DurationMicros::from_secs(10),
            rerun_interrupted: true,
            timeout: None,
            pause_after_failures: None,
            autocommit: false,
            priority: 0,
            history: History::All,
            notify: None,
            group: None,
            description: None,
            settings: Vec::new(),
        }
    }
}

impl Options {
    /// Rejects the options that have no effect on a job with `schedule`. A `manual` job accepts
    /// all, so that a job can be switched to `manual` and back.
    pub fn check_applicable_to_job(&self, schedule: &Schedule) -> Result<(), ValidationError> {
        if schedule.has_timed_part() || schedule.is_manual() {
            return Ok(());
        }
        let keys = [
            ("catch_up", self.catch_up != CatchUp::Once),
            ("on_holiday", self.on_holiday != OnHoliday::Skip),
        ];
        check_absent(&keys, "a schedule with no timed part").map_err(|error| {
            error.with_hint(
                "Events and flow steps are neither missed in downtime nor moved to another day.",
            )
        })
    }

    /// Rejects the options that have no effect on a submitted run.
    pub fn check_applicable_to_submission(&self) -> Result<(), ValidationError> {
        let keys = [
            ("end_at", self.end_at.is_some()),
            ("max_runs", self.max_runs.is_some()),
            ("calendar", self.calendar.is_some()),
            ("pause_after_failures", self.pause_after_failures.is_some()),
            ("auto_drop", self.auto_drop),
            ("catch_up", self.catch_up != CatchUp::Once),
            ("on_holiday", self.on_holiday != OnHoliday::Skip),
            ("overlap", self.overlap != Overlap::Queue),
        ];
        check_absent(&keys, "a submitted run").map_err(|error| {
            error.with_hint("Use cron.schedule for work that repeats, or max_delay to limit how late this may start.")
        })
    }
}

/// Rejects the first option that is set. `keys` pairs each option's name with whether it is set.
fn check_absent(keys: &[(&str, bool)], subject: &str) -> Result<(), ValidationError> {
    match keys.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => Err(ValidationError::new(format!(
            "\"{key}\" does not apply to {subject}."
        ))),
        None => Ok(()),
    }
}
