//! Phase: releasing delayed runs, finding the next wake time, and preparing for the jobs due by then.

use chime_core::policy::{ENQUEUE_LEAD_TIME, MAX_ENQUEUE_LEAD_TIME};
use chime_core::{DurationMicros, MonotonicTime, Timestamp};
use chime_dispatch::PRESTART_LEAD_TIME;

use super::context::{BATCH_SIZE, CycleContext};
use super::dispatch::resolve_queue;
use crate::clock;
use crate::pg::Result;
use crate::store::{job_state, run_queue};

/// Roughly what queueing a run costs, with a margin for a slow machine.
const ENQUEUE_TIME_PER_RUN: DurationMicros = DurationMicros::from_micros(80);

/// So many jobs with one wake time that queueing them must start earlier.
#[derive(Clone, Copy)]
struct Burst {
    wake_at: Timestamp,
    start_at: MonotonicTime,
}

#[derive(Default)]
pub struct Lookahead {
    next_forecast_at: MonotonicTime,
    burst: Option<Burst>,
}

pub struct Forecast {
    pub next_cycle_at: MonotonicTime,
    /// How many runs are soon due together, for an estimate of the WAL that they will write.
    pub upcoming_run_count: usize,
}

impl Lookahead {
    /// Returns the wake time of a burst whose queueing should be under way.
    pub fn take_due_burst(&mut self) -> Option<Timestamp> {
        self.burst
            .take_if(|burst| burst.start_at <= clock::monotonic_now())
            .map(|burst| burst.wake_at)
    }

    /// `unfinished_burst` is the wake time of a burst of which more jobs may be left.
    pub fn look_ahead(
        &mut self,
        context: &CycleContext,
        unfinished_burst: Option<Timestamp>,
    ) -> Result<Forecast> {
        let next_release =
            run_queue::release_delayed_runs(clock::now() + ENQUEUE_LEAD_TIME, BATCH_SIZE)?;
        let mut next_cycle_at = next_release.map_or(MonotonicTime::NO_DEADLINE, |due_at| {
            clock::to_monotonic(due_at - ENQUEUE_LEAD_TIME)
        });
        let mut upcoming_run_count = 0;
        if let Some(wake_at) = job_state::find_next_wake_time()? {
            let wake_time = clock::to_monotonic(wake_at);
            let is_near = wake_time - PRESTART_LEAD_TIME <= clock::monotonic_now();
            next_cycle_at = next_cycle_at.min(if is_near {
                wake_time
            } else {
                wake_time - PRESTART_LEAD_TIME
            });
            if is_near && clock::monotonic_now() >= self.next_forecast_at {
                self.next_forecast_at = clock::monotonic_now() + PRESTART_LEAD_TIME / 2;
                prestart_executors(context)?;
                upcoming_run_count = self.detect_burst(wake_at)?;
            }
        }
        self.burst = unfinished_burst
            .map(|wake_at| Burst {
                wake_at,
                start_at: MonotonicTime::ZERO,
            })
            .or(self.burst);
        next_cycle_at = self
            .burst
            .map_or(next_cycle_at, |burst| next_cycle_at.min(burst.start_at));
        Ok(Forecast {
            next_cycle_at,
            upcoming_run_count,
        })
    }

    /// Returns how many jobs are due at `wake_at`, if there is time to prepare WAL for them.
    fn detect_burst(&mut self, wake_at: Timestamp) -> Result<usize> {
        if wake_at <= clock::now() {
            return Ok(0);
        }
        let job_count =
            job_state::count_jobs_due_at(wake_at, MAX_ENQUEUE_LEAD_TIME / ENQUEUE_TIME_PER_RUN)?;
        let extra_lead_time = ENQUEUE_TIME_PER_RUN * job_count - ENQUEUE_LEAD_TIME;
        self.burst = (extra_lead_time > DurationMicros::ZERO).then(|| Burst {
            wake_at,
            start_at: clock::to_monotonic(wake_at - extra_lead_time),
        });
        Ok(if wake_at - clock::now() > PRESTART_LEAD_TIME / 2 {
            job_count as usize
        } else {
            0
        })
    }
}

/// Has executors connect ahead of the jobs that are about to be due.
fn prestart_executors(context: &CycleContext) -> Result<()> {
    for (target, run_count) in
        job_state::count_due_jobs_by_target(clock::now() + PRESTART_LEAD_TIME, BATCH_SIZE)?
    {
        if let Ok(queue) = resolve_queue(context, &target)? {
            context
                .scheduler
                .with_view(|view| view.request_prestart(queue, run_count as usize));
        }
    }
    Ok(())
}
