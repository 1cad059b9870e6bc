//! Following a change of the server's time zone data since next runs were computed.
//!
//! A process loads a zone's rules once, so a check at the scheduler's start covers every change.

use std::collections::HashSet;

use chime_core::JobId;

use super::calendar_cache::{CalendarCache, is_definition_error};
use super::context::BATCH_SIZE;
use crate::clock;
use crate::pg::Result;
use crate::pg::zone::ServerZone;
use crate::store::database_identity::{self, ZoneHashes};
use crate::store::job_state;

#[derive(Default)]
pub struct ZoneRules {
    /// The committed hashes. `None` until they have been read.
    hashes: Option<ZoneHashes>,
}

impl ZoneRules {
    /// On the first call, moves next runs if the rules of any zone in use have changed.
    pub fn follow_changes(&mut self) -> Result<()> {
        if self.hashes.is_some() {
            return Ok(());
        }
        let stored = database_identity::read_zone_hashes()?;
        let hash_zone =
            |name: &String| Some((name.clone(), ServerZone::load(name)?.hash_rules().into()));
        let current: ZoneHashes = stored.keys().filter_map(hash_zone).collect();
        if current != stored {
            move_next_runs()?;
            database_identity::write_zone_hashes(&current)?;
        }
        self.hashes = Some(current);
        Ok(())
    }

    /// Stores the hashes of those `zones` that are used for the first time.
    pub fn register_zones(&mut self, zones: &HashSet<ServerZone>) -> Result<()> {
        let hashes = self.hashes.get_or_insert_default();
        let previous_count = hashes.len();
        for zone in zones {
            hashes
                .entry(zone.get_name())
                .or_insert_with(|| zone.hash_rules().into());
        }
        match hashes.len() == previous_count {
            true => Ok(()),
            false => database_identity::write_zone_hashes(hashes),
        }
    }
}

/// Moves every job's next run to its local time under the current rules.
fn move_next_runs() -> Result<()> {
    let (mut next_jobid, now) = (Some(JobId(i64::MIN)), clock::now());
    while let Some(first_jobid) = next_jobid {
        let jobids = job_state::list_jobs_from(first_jobid, BATCH_SIZE)?;
        next_jobid = jobids
            .last()
            .and_then(|last| last.0.checked_add(1))
            .map(JobId);
        let mut calendars = CalendarCache::default();
        // An edited or invalid job gets its next run, or is paused, when it is next advanced.
        for mut job in job_state::load_jobs(&jobids)?.into_iter().filter(|job| {
            job.stored
                .is_some_and(|stored| stored.armed_at == job.armed_at)
        }) {
            let (parsed, calendar) = match calendars.load_definition(&job) {
                Err(error) if is_definition_error(&error) => continue,
                definition => definition?,
            };
            let previous_next_run = job.cursor.next_run;
            parsed.with_evaluator(job.scheduled_at, calendar.as_deref(), |evaluator| {
                job.cursor.follow_zone_rules(evaluator, job.armed_at, now)
            });
            if job.cursor.next_run != previous_next_run {
                job_state::save_next_run(&job, now)?;
            }
        }
    }
    Ok(())
}
