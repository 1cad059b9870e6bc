//! Which errors may go away when the transaction is repeated.

use crate::pg::{Error, SqlState};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorClass {
    /// A lock timeout, a serialization failure or a cancel. An immediate retry is likely to succeed.
    Contention,
    /// Any other error that depends on the server's state, such as a full disk.
    Transient,
    /// An error that the statement or its data causes.
    Permanent,
}

pub fn classify_error(error: &Error) -> ErrorClass {
    const CONTENTION_STATES: [SqlState; 3] = [
        SqlState::ERRCODE_LOCK_NOT_AVAILABLE,
        SqlState::ERRCODE_T_R_SERIALIZATION_FAILURE,
        SqlState::ERRCODE_QUERY_CANCELED,
    ];
    // Rollback, insufficient resources, object state, operator intervention and system error.
    const TRANSIENT_CLASSES: [&str; 5] = ["40", "53", "55", "57", "58"];
    if CONTENTION_STATES
        .into_iter()
        .any(|state| error.has_state(state))
    {
        ErrorClass::Contention
    } else if TRANSIENT_CLASSES.contains(&&error.get_sqlstate()[..2]) {
        ErrorClass::Transient
    } else {
        ErrorClass::Permanent
    }
}
