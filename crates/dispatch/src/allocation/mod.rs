//! Slot allocation: `demand` computes which workers are needed, `budget` how many may exist, and
//! `pass` assigns the free slots and calls `eviction` for the remaining demand.

mod budget;
mod demand;
mod eviction;
mod pass;

pub use budget::Limits;
pub use pass::Allocation;
