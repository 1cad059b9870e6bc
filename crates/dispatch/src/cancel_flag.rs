//! The cancel request of one worker slot.
//!
//! The worker's signal handler reads the flag without the lock. Every write holds the lock, and the
//! flag is cleared when a task ends, so a late signal cannot cancel the next task.

use std::sync::atomic::{AtomicU8, Ordering};

/// Why a worker must cancel the code that it is executing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum CancelReason {
    Cancel = 1,
    Timeout = 2,
}

/// An optional [`CancelReason`] and a force bit, readable from a signal handler.
#[derive(Default)]
pub struct CancelFlag(AtomicU8);

impl CancelFlag {
    const FORCE_BIT: u8 = 0x80;

    /// Returns the reason of the pending cancel request, if there is one.
    pub fn get_reason(&self) -> Option<CancelReason> {
        match self.0.load(Ordering::SeqCst) & !Self::FORCE_BIT {
            0 => None,
            code if code == CancelReason::Cancel as u8 => Some(CancelReason::Cancel),
            _ => Some(CancelReason::Timeout),
        }
    }

    /// Whether the worker has ignored the request for `CANCEL_GRACE_PERIOD` and must exit.
    pub fn is_forced(&self) -> bool {
        self.0.load(Ordering::SeqCst) & Self::FORCE_BIT != 0
    }

    pub(crate) fn is_set(&self) -> bool {
        self.get_reason().is_some()
    }

    /// Sets `reason` on a flag that has none.
    pub(crate) fn set_reason(&self, reason: CancelReason) {
        self.0.fetch_or(reason as u8, Ordering::SeqCst);
    }

    pub(crate) fn set_forced(&self) {
        self.0.fetch_or(Self::FORCE_BIT, Ordering::SeqCst);
    }

    pub(crate) fn clear(&self) {
        self.0.store(0, Ordering::SeqCst);
    }
}
