//! Admitting or skipping a job's waiting runs, as its `overlap` and `max_runs` options allow.

use chime_core::policy::{self, ActiveRuns, Admission, JobLoad, WaitClass};
use chime_core::{Options, Timestamp};

use super::context::CycleContext;
use crate::pg::Result;
use crate::service::history::HistoryWriter;
use crate::store::job_state::LoadedJob;
use crate::store::run_queue;

pub struct AdmissionResult {
    pub active_runs: ActiveRuns,
    /// The admitted events, which count towards `max_runs` from now.
    pub event_count: i64,
    pub skipped_count: i64,
    pub has_queued_runs: bool,
    /// Whether a run that is to be skipped must wait for a lock on its history row.
    pub has_locked_history: bool,
}

/// Offers the waiting runs of `job` to `policy::decide_admission`. The classes are served round-robin,
/// starting after `previous_class`.
pub fn admit_waiting_runs(
    context: &CycleContext,
    job: &LoadedJob,
    options: &Options,
    is_active: bool,
    previous_class: Option<WaitClass>,
    now: Timestamp,
) -> Result<AdmissionResult> {
    let mut load = JobLoad {
        is_active,
        live_count: job.queue.live_count,
        scheduled_runs: job.cursor.scheduled_runs,
    };
    let first_class = job.queue.first_waiting_class;
    // Saves a scan where the decision does not depend on the run.
    let may_leave_class = |class: &WaitClass| {
        first_class.is_some_and(|first| first as i32 <= *class as i32)
            && policy::decide_admission(options, load, *class, *class == WaitClass::Other)
                != Admission::Wait
    };
    let classes = Vec::from_iter(
        WaitClass::list_after(previous_class)
            .into_iter()
            .filter(may_leave_class),
    );
    let mut has_waiting_occurrence = first_class == Some(WaitClass::Scheduled);
    let mut skipped_runids = Vec::new();
    if !classes.is_empty() {
        skipped_runids = run_queue::admit_runs(job.jobid, &classes, now, |class, is_event| {
            let admission = policy::decide_admission(options, load, class, is_event);
            if admission == Admission::Admit {
                load.live_count += 1;
                load.scheduled_runs += i64::from(is_event);
                has_waiting_occurrence &= class != WaitClass::Scheduled;
            }
            admission
        })?;
    }
    let (mut has_queued_runs, mut has_locked_history) =
        (load.live_count > 0 || first_class.is_some(), false);
    if !skipped_runids.is_empty() {
        let history = HistoryWriter {
            expects_locks: true,
            ..context.get_history_writer()
        };
        let locked_runids = history.try_lock_rows(&skipped_runids)?;
        skipped_runids.retain(|runid| !locked_runids.contains(runid));
        history.delete_rows(&skipped_runids)?;
        run_queue::delete_runs(skipped_runids.iter().copied())?;
        (has_queued_runs, has_locked_history) = (
            !run_queue::measure_loads(&[job.jobid])?.is_empty(),
            !locked_runids.is_empty(),
        );
    }
    Ok(AdmissionResult {
        active_runs: ActiveRuns {
            live_count: load.live_count,
            has_waiting_occurrence,
        },
        event_count: load.scheduled_runs - job.cursor.scheduled_runs,
        skipped_count: skipped_runids.len() as i64,
        has_queued_runs,
        has_locked_history,
    })
}
