//! A vector that can be placed in shared memory.

use std::mem::ManuallyDrop;

use arrayvec::ArrayVec;

/// Stores its elements inline, and has no destructor, since shared memory is never dropped.
pub(crate) type SharedVec<T, const CAPACITY: usize> = ManuallyDrop<ArrayVec<T, CAPACITY>>;
