//! Resolving the times and durations in a schedule or in options, with the server's input functions.
//!
//! A time such as `'tomorrow'` or `'03/04/2027'` depends on when and by whom it is parsed. So each is
//! parsed once, when the job is saved, and the result is stored in `cron.job.times`.

use std::collections::BTreeMap;

use chime_core::{DurationMicros, LiteralParser, TimeLiteral, Timestamp};
use serde::{Deserialize, Serialize};

use crate::pg::Json;
use crate::pg::zone::{self, ServerZone};

/// An entry of `cron.job.times`, in microseconds from 1970.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum StoredTime {
    #[serde(rename = "wall")]
    Local(i64),
    #[serde(rename = "instant")]
    Absolute(Timestamp),
}

#[derive(Default)]
pub struct LiteralResolver {
    /// `None` if times are not needed, and are then not parsed.
    zone: Option<ServerZone>,
    stored_times: BTreeMap<String, StoredTime>,
    used_times: BTreeMap<String, StoredTime>,
}

impl LiteralResolver {
    /// Parses times in `zone`, unless `stored_times`, a value of `cron.job.times`, has them.
    pub fn new(zone: ServerZone, stored_times: Option<&Json>) -> Self {
        let stored_times = stored_times.and_then(|json| serde_json::from_str(&json.0).ok());
        Self {
            zone: Some(zone),
            stored_times: stored_times.unwrap_or_default(),
            used_times: BTreeMap::new(),
        }
    }

    /// Returns the value for `cron.job.times`.
    pub fn into_used_times(self) -> Option<Json> {
        (!self.used_times.is_empty()).then(|| Json(serde_json::json!(self.used_times).to_string()))
    }
}

impl LiteralParser for LiteralResolver {
    fn parse_time(&mut self, text: &str) -> Result<TimeLiteral, String> {
        let Some(zone) = self.zone else {
            return Ok(TimeLiteral::Absolute(Timestamp::UNIX_EPOCH));
        };
        let time = match self.stored_times.get(text) {
            Some(&time) => time,
            None => match zone
                .parse_time(text)
                .map_err(|error| error.message.to_string())?
            {
                TimeLiteral::Local(local) => StoredTime::Local(local.and_utc().timestamp_micros()),
                TimeLiteral::Absolute(timestamp) => StoredTime::Absolute(timestamp),
            },
        };
        self.used_times.insert(text.to_owned(), time);
        match time {
            StoredTime::Absolute(timestamp) => Ok(TimeLiteral::Absolute(timestamp)),
            StoredTime::Local(micros) => chrono::DateTime::from_timestamp_micros(micros)
                .map(|local| TimeLiteral::Local(local.naive_utc()))
                .ok_or_else(|| "timestamp out of range".to_owned()),
        }
    }

    fn parse_duration(&mut self, text: &str) -> Result<DurationMicros, String> {
        zone::parse_duration(text).map_err(|error| error.message.to_string())
    }

    fn is_zone_name(&mut self, name: &str) -> bool {
        ServerZone::find_by_name(name).is_some()
    }
}
