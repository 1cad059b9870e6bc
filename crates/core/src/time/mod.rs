//! Time types, time zones and calendar arithmetic.

pub(crate) mod day_rule;
pub(crate) mod day_set;
pub(crate) mod interval;
pub(crate) mod limits;
pub(crate) mod literal;
pub(crate) mod local;
pub(crate) mod time_of_day;
pub(crate) mod units;
pub(crate) mod year;
pub(crate) mod zone;
