//! Tests of the shared state under a simulated launcher, schedulers and executors.

mod interleavings;
mod scenarios;
mod simulation;
