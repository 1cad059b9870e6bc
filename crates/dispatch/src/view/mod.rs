//! One view of the shared state for each kind of process. No view uses another.

mod backend;
mod executor;
mod launcher;
mod scheduler;

pub use backend::BackendView;
pub use executor::{ExecutorAction, ExecutorView};
pub use launcher::LauncherView;
pub use scheduler::{RunStart, SchedulerAction, SchedulerView};
