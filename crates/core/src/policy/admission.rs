//! Which of a job's waiting runs may start.

use crate::{Options, Overlap};

/// The queues in which a job's runs wait for admission. Each is first in, first out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitClass {
    /// Timed occurrences.
    Scheduled = 1,
    /// Runs from `run_now` and `retry`, which start even while the job is paused.
    Manual = 2,
    /// Events, flow steps, `@reboot` runs, and attempts that a pause has held.
    Other = 3,
}

impl WaitClass {
    pub const ALL: [Self; 3] = [Self::Scheduled, Self::Manual, Self::Other];

    /// Lists the classes in round-robin order after `previous`, the class of the run that ended last,
    /// so that no class starves another.
    pub fn list_after(previous: Option<Self>) -> [Self; 3] {
        let mut classes = Self::ALL;
        classes.rotate_left(previous.map_or(0, |class| class as usize % Self::ALL.len()));
        classes
    }
}

/// The state of a job that admission depends on.
#[derive(Clone, Copy, Debug)]
pub struct JobLoad {
    pub is_active: bool,
    /// Admitted runs that have not ended.
    pub live_count: i64,
    /// Runs that count towards `max_runs`.
    pub scheduled_runs: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Admit,
    Wait,
    /// The run is deleted and counted as missed.
    Skip,
}

/// Decides on the first run of `class`. `is_event` is true for the first attempt of an event, a flow
/// step or `@reboot`; timed occurrences were checked against `max_runs` and `overlap` when claimed.
pub fn decide_admission(
    options: &Options,
    job: JobLoad,
    class: WaitClass,
    is_event: bool,
) -> Admission {
    if is_event
        && options
            .max_runs
            .is_some_and(|max| job.scheduled_runs >= max)
    {
        Admission::Skip
    } else if !job.is_active && class != WaitClass::Manual {
        Admission::Wait
    } else if job.live_count == 0 || options.overlap == Overlap::Allow {
        Admission::Admit
    } else if is_event && options.overlap == Overlap::Skip {
        Admission::Skip
    } else {
        Admission::Wait
    }
}

#[cfg(test)]
mod tests {
    use super::Admission::{Admit, Skip, Wait};
    use super::WaitClass::{Manual, Other, Scheduled};
    use super::*;

    #[test]
    fn each_class_is_first_after_the_class_before_it() {
        let first = [None, Some(Scheduled), Some(Manual), Some(Other)]
            .map(|previous| WaitClass::list_after(previous)[0]);
        assert_eq!(first, [Scheduled, Manual, Other, Scheduled]);
    }

    #[test]
    fn admission_follows_overlap_pause_and_max_runs() {
        for (overlap, is_active, live_count, scheduled_runs, class, is_event, expected) in [
            (Overlap::Queue, true, 0, 0, Other, true, Admit),
            (Overlap::Queue, true, 1, 0, Other, true, Wait),
            (Overlap::Allow, true, 9, 0, Other, true, Admit),
            (Overlap::Skip, true, 1, 0, Other, true, Skip),
            (Overlap::Skip, true, 1, 0, Other, false, Wait),
            (Overlap::Skip, true, 1, 0, Manual, false, Wait),
            (Overlap::Skip, false, 1, 0, Other, true, Wait),
            (Overlap::Queue, false, 0, 0, Manual, false, Admit),
            (Overlap::Queue, true, 0, 3, Other, true, Skip),
            (Overlap::Queue, true, 0, 3, Scheduled, false, Admit),
        ] {
            let options = Options {
                overlap,
                max_runs: Some(3),
                ..Options::default()
            };
            let job = JobLoad {
                is_active,
                live_count,
                scheduled_runs,
            };
            let actual = decide_admission(&options, job, class, is_event);
            assert_eq!(actual, expected, "{overlap:?} {job:?} {class:?} {is_event}");
        }
    }
}
