//! Barriers, which block a run until the test opens them. There are two kinds:
//!
//! - The lock barrier is an advisory lock. It is open by default, needs no fixtures, and reopens
//!   when the session that closed it ends.
//! - A row barrier has a name, and is open while the table `open_row_barrier` has a row with that
//!   name. It is closed by default, and stays closed across a restart or a failover. A run blocks
//!   on it by calling `wait_at_row_barrier(name)`, which `Session::create_fixtures` creates.

use crate::session::{Session, quote_literal};

/// A statement that blocks while the lock barrier of the current database is closed.
pub const WAIT_AT_LOCK_BARRIER_SQL: &str = "SELECT pg_advisory_xact_lock_shared(1)";

pub(crate) const CREATE_ROW_BARRIER_SQL: &str = "
    CREATE TABLE open_row_barrier (name text PRIMARY KEY);
    CREATE FUNCTION wait_at_row_barrier(barrier_name text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
        WHILE NOT EXISTS (SELECT FROM public.open_row_barrier WHERE name = barrier_name) LOOP
            PERFORM pg_sleep(0.02);
        END LOOP;
    END $$;
    GRANT ALL ON open_row_barrier TO PUBLIC";

impl Session {
    #[track_caller]
    pub fn close_lock_barrier(&mut self) {
        self.execute("SELECT pg_advisory_lock(1)");
    }

    /// Opens the lock barrier, which this session must have closed.
    #[track_caller]
    pub fn open_lock_barrier(&mut self) {
        self.assert_query_eq("SELECT pg_advisory_unlock(1)", "t");
    }

    /// Waits until exactly `waiter_count` backends are blocked on the lock barrier.
    #[track_caller]
    pub fn wait_for_lock_barrier_waiters(&mut self, waiter_count: usize) {
        self.wait_for_result(
            "SELECT count(*) FROM pg_locks
             WHERE (locktype, classid, objid, objsubid) = ('advisory', 0, 1, 1) AND NOT granted",
            &waiter_count.to_string(),
        );
    }

    #[track_caller]
    pub fn open_row_barrier(&mut self, name: &str) {
        let name = quote_literal(name);
        self.execute(&format!("INSERT INTO open_row_barrier VALUES ({name})"));
    }
}
