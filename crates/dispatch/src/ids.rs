//! Distinct types for the OIDs that identify a dispatch queue. This crate only compares them.

/// The OID of a database.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatabaseId(pub u32);

/// The OID of a role.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RoleId(pub u32);

/// Identifies one installation of the extension in a database. The value changes after DROP and
/// CREATE EXTENSION, when run ids restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InstallationId(pub u32);
