//! Creating the next WAL segment before a burst of runs needs it.

use crate::log;
use crate::pg::{wal, xact};

/// What a short run writes to the WAL, with its history.
const WAL_BYTES_PER_RUN: u64 = 2_500;
/// A new segment delays fewer runs than this no longer than it would delay the scheduler.
const MIN_RUN_COUNT: usize = 100;

#[derive(Default)]
pub struct WalPreallocator {
    /// The last segment that it has tried to create.
    last_segment: u64,
}

impl WalPreallocator {
    /// Creates the next segment if `run_count` more runs would reach it.
    pub fn preallocate_segment(&mut self, run_count: usize) {
        let segment = wal::find_segment_reached_by(run_count as u64 * WAL_BYTES_PER_RUN);
        let Some(segment) =
            segment.filter(|&segment| run_count >= MIN_RUN_COUNT && segment > self.last_segment)
        else {
            return;
        };
        self.last_segment = segment;
        let result = xact::run_transaction(|| {
            wal::create_segment(segment);
            Ok(())
        });
        if let Err(error) = result {
            log::log_warning_with_cause("a WAL segment could not be made ahead of need", &error);
        }
    }
}
