//! The states of a queued attempt, and the transitions between them.
//!
//! ```text
//!            Admit           Release          Start
//! Waiting ---------> Delayed -------> Ready --------> Started
//!    |                                  ^
//!    +-------------- Admit -------------+
//! ```
//!
//! `Hold` leads from any state to `Waiting`. `Retry` turns an ended attempt into the next one. An
//! attempt leaves the queue, from any state, when its completion is recorded.

use super::admission::WaitClass;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunState {
    /// Waits for its job's other runs, or is held by a pause.
    Waiting(WaitClass),
    /// Admitted, but not yet due.
    Delayed,
    /// Needs only an executor. A short run also executes in this state.
    Ready,
    /// The attempt's start has been committed.
    Started,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transition {
    /// The job's `overlap` option allows the attempt to run.
    Admit { is_due: bool },
    /// The attempt's delay has elapsed.
    Release,
    /// An executor has taken the attempt.
    Start,
    /// The job was paused before an executor took the attempt.
    Hold,
    /// The attempt's cancellation cannot be recorded yet. Dispatch finds and rejects it again.
    DeferCancel,
    /// The attempt has failed, and its row becomes the next attempt.
    Retry(JobStatus),
}

/// The state of a run's job when the run is retried. A submitted run counts as `Active`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobStatus {
    Active,
    Paused,
    Removed,
}

impl RunState {
    /// Returns the state after `transition`, or `None` if this state does not allow it.
    pub fn apply(self, transition: Transition) -> Option<Self> {
        use RunState::{Delayed, Ready, Started, Waiting};
        match (self, transition) {
            (Waiting(_), Transition::Admit { is_due }) => {
                Some(if is_due { Ready } else { Delayed })
            }
            (Delayed, Transition::Release) | (_, Transition::DeferCancel) => Some(Ready),
            (Ready | Started, Transition::Start) => Some(Started),
            (_, Transition::Hold) => Some(Waiting(WaitClass::Other)),
            (Ready | Started, Transition::Retry(job)) => Some(match job {
                JobStatus::Active => Delayed,
                JobStatus::Paused => Waiting(WaitClass::Other),
                // Dispatch finds the attempt and cancels it.
                JobStatus::Removed => Ready,
            }),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::RunState::{Delayed, Ready, Started, Waiting};
    use super::*;

    #[test]
    fn each_transition_applies_only_in_its_source_states() {
        const HELD: Option<RunState> = Some(Waiting(WaitClass::Other));
        let states = [Waiting(WaitClass::Scheduled), Delayed, Ready, Started];
        for (transition, expected) in [
            (
                Transition::Admit { is_due: true },
                [Some(Ready), None, None, None],
            ),
            (
                Transition::Admit { is_due: false },
                [Some(Delayed), None, None, None],
            ),
            (Transition::Release, [None, Some(Ready), None, None]),
            (
                Transition::Start,
                [None, None, Some(Started), Some(Started)],
            ),
            (Transition::Hold, [HELD; 4]),
            (Transition::DeferCancel, [Some(Ready); 4]),
            (
                Transition::Retry(JobStatus::Active),
                [None, None, Some(Delayed), Some(Delayed)],
            ),
            (
                Transition::Retry(JobStatus::Paused),
                [None, None, HELD, HELD],
            ),
            (
                Transition::Retry(JobStatus::Removed),
                [None, None, Some(Ready), Some(Ready)],
            ),
        ] {
            assert_eq!(
                states.map(|state| state.apply(transition)),
                expected,
                "{transition:?}"
            );
        }
    }
}
