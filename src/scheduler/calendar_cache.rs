//! Loading the definitions of a batch of jobs, each calendar only once.

use std::collections::HashMap;
use std::rc::Rc;

use chime_core::Calendar;

use crate::model::job_definition::ParsedJob;
use crate::pg::{Error, Result, SqlState};
use crate::store::calendar;
use crate::store::job_state::LoadedJob;

/// By the calendar's name and the name of the job's role.
#[derive(Default)]
pub struct CalendarCache(HashMap<(String, String), Option<Rc<Calendar>>>);

impl CalendarCache {
    /// Parses `job`, and loads the calendar that its options name.
    pub fn load_definition(
        &mut self,
        job: &LoadedJob,
    ) -> Result<(Rc<ParsedJob>, Option<Rc<Calendar>>)> {
        let parsed = job.text.parse_cached()?;
        let Some(name) = &parsed.options.calendar else {
            return Ok((parsed, None));
        };
        let key = (name.clone(), job.username.clone());
        if !self.0.contains_key(&key) {
            self.0.insert(
                key.clone(),
                calendar::load_job_calendar(&parsed.options, &job.username)?.map(Rc::new),
            );
        }
        Ok((parsed, self.0[&key].clone()))
    }
}

/// Whether `error` is about a job's definition, such as a time zone or a calendar that a restore did
/// not bring, and not about reading it.
pub fn is_definition_error(error: &Error) -> bool {
    error.has_state(SqlState::ERRCODE_INVALID_PARAMETER_VALUE)
        || error.has_state(SqlState::ERRCODE_UNDEFINED_OBJECT)
}
