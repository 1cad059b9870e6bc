//! Naive time zone conversions, and the comparison of a schedule with a reference list of runs.

use std::collections::BTreeSet;

use chime_core::{DurationMicros, Timestamp, Zone};
use chrono::{NaiveDate, NaiveDateTime, NaiveTime};
use fastrand::Rng;

use crate::generate::generate_duration;
use crate::support::{MINUTE, TableZone, TestJob, iter_timestamps};
use crate::time_helpers::{HOUR, from_utc_date_time, to_utc_date_time};

fn get_utc_offset(zone: &TableZone, at: Timestamp) -> DurationMicros {
    DurationMicros::from_secs(zone.get_offset(at).seconds.into())
}

pub fn to_local(zone: &TableZone, at: Timestamp) -> NaiveDateTime {
    to_utc_date_time(at + get_utc_offset(zone, at))
}

/// Converts `local` to a timestamp in a `zone` that has no transitions.
pub fn from_local_at_fixed_offset(zone: &TableZone, local: NaiveDateTime) -> Timestamp {
    from_utc_date_time(local) - get_utc_offset(zone, Timestamp::UNIX_EPOCH)
}

pub fn get_midnight(date: NaiveDate) -> NaiveDateTime {
    date.and_time(NaiveTime::MIN)
}

/// Returns the first timestamp whose local time is `local`, a whole minute, or later.
pub fn find_first_reaching(zone: &TableZone, local: NaiveDateTime) -> Timestamp {
    let as_utc = from_utc_date_time(local);
    let earliest = as_utc - get_utc_offset(zone, as_utc) - HOUR * 2;
    iter_timestamps(earliest, MINUTE)
        .find(|&at| to_local(zone, at) >= local)
        .unwrap()
}

/// Asserts that `job` has exactly `runs` in `(after, through]`: in sequence, from random
/// timestamps, and by count.
pub fn assert_runs_match(
    job: &TestJob,
    label: &str,
    after: Timestamp,
    through: Timestamp,
    runs: impl IntoIterator<Item = Timestamp>,
) {
    let runs: BTreeSet<_> = runs
        .into_iter()
        .filter(|&run| after < run && run <= through)
        .collect();
    let mut rng = Rng::with_seed(after.as_unix_micros() as u64);
    let evaluator = job.build_evaluator();
    let in_sequence = runs.iter().copied().take(60).chain([after]);
    for from in
        in_sequence.chain((0..30).map(|_| after + generate_duration(&mut rng, through - after)))
    {
        let actual = evaluator
            .find_next_after(from)
            .filter(|&run| run <= through);
        assert_eq!(
            actual,
            runs.range(from.successor()..).next().copied(),
            "{label}, after {from:?}"
        );
    }
    let result = evaluator.count_occurrences(after, through);
    assert_eq!(
        (result.count, result.latest),
        (runs.len() as u64, runs.last().copied()),
        "{label}"
    );
}
