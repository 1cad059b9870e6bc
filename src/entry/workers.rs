//! The entry points of the background workers.

use chime_dispatch::WorkerAssignment;

use crate::pg::process::export_worker;
use crate::pg::{Error, Result};
use crate::{executor, launcher, log, scheduler};

export_worker!(
    chime_launcher_main,
    |_| launcher::run_launcher(),
    log_worker_error
);
export_worker!(chime_worker_main, run_worker, log_worker_error);

fn run_worker(argument: u64) -> Result<()> {
    match launcher::attach_to_slot(argument) {
        Some((slot, WorkerAssignment::Scheduler(database))) => {
            scheduler::main_loop::run_scheduler(slot, database)
        }
        Some((slot, WorkerAssignment::Executor(queue))) => {
            executor::main_loop::run_executor(slot, queue)
        }
        None => Ok(()),
    }
}

fn log_worker_error(error: &Error) {
    log::log_warning_with_cause("a pg_chime process stops because of an error", error);
}
