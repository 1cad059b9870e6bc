//! Pure decisions: what is due, what may start, and what follows the end of a run.

mod admission;
mod due;
#[cfg(test)]
mod due_tests;
mod joins;
mod retry;
mod run_state;

pub use admission::{Admission, JobLoad, WaitClass, decide_admission};
pub use due::{
    ActiveRuns, AdvanceResult, DueOccurrence, ENQUEUE_LEAD_TIME, MAX_CONCURRENT_CATCH_UP_RUNS,
    MAX_ENQUEUE_LEAD_TIME, ScheduleCursor,
};
pub use joins::{EndCounts, JoinResult, evaluate_joins, needs_join_state};
pub use retry::{Failure, RetryDecision, decide_retry, needs_quarantine};
pub use run_state::{JobStatus, RunState, Transition};
