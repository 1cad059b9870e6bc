//! Vacuuming the internal tables. Autovacuum comes once a minute, by when a busy queue is mostly dead rows.

use chime_core::MonotonicTime;

use crate::store::installation;
use crate::{clock, log};

const DEAD_ROW_THRESHOLD: usize = 20_000;
/// The pause after a vacuum is this many times its duration, however large the tables are.
const PAUSE_FACTOR: i64 = 20;

#[derive(Default)]
pub struct Vacuum {
    dead_row_count: usize,
    next_vacuum_at: MonotonicTime,
}

impl Vacuum {
    /// Counts `new_dead_row_count` more dead rows. Returns whether it has vacuumed.
    pub fn run_if_due(&mut self, new_dead_row_count: usize) -> bool {
        self.dead_row_count += new_dead_row_count;
        let start = clock::monotonic_now();
        if self.dead_row_count < DEAD_ROW_THRESHOLD || start < self.next_vacuum_at {
            return false;
        }
        if let Err(error) = installation::vacuum_internal_tables() {
            log::log_warning_with_cause("pg_chime's working tables could not be vacuumed", &error);
        }
        let end = clock::monotonic_now();
        (self.dead_row_count, self.next_vacuum_at) = (0, end + (end - start) * PAUSE_FACTOR);
        true
    }
}
