//! A job's schedule and options, as stored text and in parsed form.

use std::cell::RefCell;
use std::rc::Rc;

use chime_core::{Calendar, MAX_SCHEDULE_BYTES, Options, Schedule, ScheduleEvaluator, Timestamp};

use super::cache::ParseCache;
use super::literals::LiteralResolver;
use super::options::{parse_options, parse_run_options, resolve_zone};
use super::topic::Topic;
use crate::guc;
use crate::pg::row::from_row_struct;
use crate::pg::zone::ServerZone;
use crate::pg::{Error, Json, Result};

from_row_struct! {
    /// The columns `schedule, options, times` of a job.
    #[derive(Clone, PartialEq, Eq, Hash)]
    pub struct JobText {
        pub schedule: String,
        pub options: Json,
        pub times: Option<Json>,
    }
}

pub struct ParsedJob {
    pub schedule: Schedule,
    pub options: Options,
    /// The value for `cron.job.times`.
    pub times: Option<Json>,
    /// `None` stands for `cron.timezone`, which a reload can change.
    zone: Option<ServerZone>,
}

impl JobText {
    /// Builds the text of a job that has not been stored.
    pub fn new(schedule: String, options: Json) -> Self {
        Self {
            schedule,
            options,
            times: None,
        }
    }

    pub fn parse(&self) -> Result<ParsedJob> {
        self.parse_with_default_zone(None)
    }

    /// As `parse`. `default_zone` replaces `cron.timezone` if the options name no zone.
    pub fn parse_with_default_zone(&self, default_zone: Option<ServerZone>) -> Result<ParsedJob> {
        let zone = resolve_zone(&*parse_run_options(&self.options)?)?.or(default_zone);
        let mut resolver = LiteralResolver::new(
            zone.unwrap_or_else(guc::get_default_zone),
            self.times.as_ref(),
        );
        let schedule = Schedule::parse(&self.schedule, &mut resolver)
            .map_err(|cause| Error::from_validation_error(self.format_error_prefix(), cause))?;
        let options = parse_options(&self.options, &mut resolver)?;
        Ok(ParsedJob {
            schedule,
            options,
            times: resolver.into_used_times(),
            zone,
        })
    }

    /// As `parse`, for a stored job. Many jobs share their text, and each is parsed at every run.
    pub fn parse_cached(&self) -> Result<Rc<ParsedJob>> {
        thread_local!(static CACHE: RefCell<ParseCache<JobText, ParsedJob>> = RefCell::default());
        let size = self.schedule.len() + self.options.0.len();
        CACHE.with_borrow_mut(|cache| cache.get_or_parse(self, size, || self.parse()))
    }

    /// Formats the start of an error message about the schedule.
    pub fn format_error_prefix(&self) -> String {
        let mut characters = self.schedule.chars();
        let shown: String = characters.by_ref().take(MAX_SCHEDULE_BYTES).collect();
        let ellipsis = if characters.next().is_some() {
            "..."
        } else {
            ""
        };
        format!("invalid schedule: {shown}{ellipsis}")
    }
}

impl ParsedJob {
    pub fn get_zone(&self) -> ServerZone {
        self.zone.unwrap_or_else(guc::get_default_zone)
    }

    /// Runs `work` with an evaluator of the schedule as it was set at `schedule_origin`.
    pub fn with_evaluator<T>(
        &self,
        schedule_origin: Timestamp,
        calendar: Option<&Calendar>,
        work: impl FnOnce(&ScheduleEvaluator) -> T,
    ) -> T {
        work(&ScheduleEvaluator {
            schedule: &self.schedule,
            options: &self.options,
            zone: &self.get_zone(),
            calendar,
            schedule_origin,
            match_dom_and_dow: guc::should_match_dom_and_dow(),
        })
    }

    pub fn resolve_start_at(&self) -> Option<Timestamp> {
        self.options
            .start_at
            .map(|time| time.resolve(&self.get_zone()))
    }

    pub fn resolve_end_at(&self) -> Option<Timestamp> {
        self.options
            .end_at
            .map(|time| time.resolve(&self.get_zone()))
    }

    /// Whether `time` is within `start_at` and `end_at`.
    pub fn is_in_window(&self, time: Timestamp) -> bool {
        self.resolve_start_at().is_none_or(|start| start <= time)
            && self.resolve_end_at().is_none_or(|end| time <= end)
    }

    /// Lists what belongs in `cron.job.listens`.
    pub fn list_topics(&self) -> Vec<Topic<'_>> {
        let parents = self.schedule.iter_joins().flatten();
        let mut topics: Vec<Topic> = parents.map(|parent| Topic::Job(&parent.name)).collect();
        topics.extend((!topics.is_empty()).then_some(Topic::AnyJob));
        topics.extend(self.schedule.iter_events().map(Topic::Event));
        topics.extend(
            self.schedule
                .has_server_start_part()
                .then_some(Topic::ServerStart),
        );
        topics.extend(self.options.calendar.as_deref().map(Topic::Calendar));
        topics
    }
}
