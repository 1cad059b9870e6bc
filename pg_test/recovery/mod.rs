//! No run is lost or duplicated by a crash, an outage, a failover or a restore.

mod billing;
mod crash_loops;
mod crashes;
mod fault_isolation;
mod interruptions;
mod logical_restore;
mod outages;
mod replication;
mod restarts;
mod restore;
