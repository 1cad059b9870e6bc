//! The run that this process is executing, if it is an executor.

use std::cell::RefCell;
use std::rc::Rc;

use chime_core::{JobId, RunId, Timestamp};

use crate::pg::Json;

pub struct CurrentRun {
    pub runid: RunId,
    pub first_runid: RunId,
    pub jobid: Option<JobId>,
    pub scheduled_time: Timestamp,
    pub attempt: i32,
    pub payload: Option<Json>,
    /// Whether the run executes in the database whose queue holds it.
    pub is_local: bool,
}

thread_local! {
    static CURRENT_RUN: RefCell<Option<Rc<CurrentRun>>> = const { RefCell::new(None) };
}

pub fn set_current_run(run: Option<CurrentRun>) {
    CURRENT_RUN.set(run.map(Rc::new));
}

pub fn get_current_run() -> Option<Rc<CurrentRun>> {
    CURRENT_RUN.with_borrow(Option::clone)
}

/// Returns the current run if its ids refer to this database's tables.
pub fn get_current_local_run() -> Option<Rc<CurrentRun>> {
    get_current_run().filter(|run| run.is_local)
}
