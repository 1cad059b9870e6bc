//! Tests of `ScheduleCursor`. Times in tables are offsets from `EPOCH`.

use std::ops::Range;

use super::due::{ActiveRuns, AdvanceResult, DueOccurrence, ENQUEUE_LEAD_TIME, ScheduleCursor};
use crate::{
    CatchUp, DurationMicros, LiteralParser, Options, Overlap, Schedule, ScheduleEvaluator,
    TimeLiteral, Timestamp, Zone, ZoneOffset,
};

const EPOCH: Timestamp = Timestamp::UNIX_EPOCH;
const SECOND: DurationMicros = DurationMicros::from_secs(1);
const MINUTE: DurationMicros = DurationMicros::from_mins(1);
const HOUR: DurationMicros = DurationMicros::from_hours(1);
const DAY: DurationMicros = DurationMicros::from_days(1);

const NO_SUSPENSION: Range<Timestamp> = EPOCH..EPOCH;

/// The UTC zone, and a literal parser that rejects all input.
struct UtcStub;

impl Zone for UtcStub {
    fn get_offset(&self, _at: Timestamp) -> ZoneOffset {
        ZoneOffset {
            seconds: 0,
            next_change: None,
        }
    }
}

impl LiteralParser for UtcStub {
    fn parse_time(&mut self, text: &str) -> Result<TimeLiteral, String> {
        Err(text.to_owned())
    }

    fn parse_duration(&mut self, text: &str) -> Result<DurationMicros, String> {
        Err(text.to_owned())
    }
}

fn generate_duration(random: &mut fastrand::Rng, range: Range<DurationMicros>) -> DurationMicros {
    DurationMicros::from_micros(random.i64(range.start.as_micros()..range.end.as_micros()))
}

/// Calls `test` with the cursor of a job that was scheduled at `EPOCH`.
fn with_cursor<T>(
    schedule: &str,
    options: Options,
    test: impl FnOnce(&ScheduleEvaluator, &mut ScheduleCursor) -> T,
) -> T {
    let schedule = Schedule::parse(schedule, &mut UtcStub).unwrap();
    let evaluator = ScheduleEvaluator {
        schedule: &schedule,
        options: &options,
        zone: &UtcStub,
        calendar: None,
        schedule_origin: EPOCH,
        match_dom_and_dow: false,
    };
    let mut cursor = ScheduleCursor::default();
    cursor.recompute_next_run(&evaluator, EPOCH);
    test(&evaluator, &mut cursor)
}

#[test]
fn catch_up_and_max_delay_select_the_occurrence_after_downtime() {
    let now = EPOCH + HOUR * 5 + MINUTE * 20;
    for (catch_up, max_delay, scheduled_time, missed_count) in [
        (CatchUp::Once, None, Some(HOUR * 5), 4),
        (CatchUp::Once, Some(MINUTE * 10), None, 5),
        (CatchUp::None, None, None, 5),
        (CatchUp::All, None, Some(HOUR), 0),
        (CatchUp::All, Some(HOUR * 2), Some(HOUR * 4), 3),
    ] {
        with_cursor(
            "1 hour",
            Options {
                catch_up,
                max_delay,
                ..Options::default()
            },
            |evaluator, cursor| {
                let due_occurrence = cursor
                    .advance(
                        evaluator,
                        ActiveRuns::default(),
                        &NO_SUSPENSION,
                        now,
                        ENQUEUE_LEAD_TIME,
                    )
                    .due_occurrence;
                assert_eq!(
                    (
                        due_occurrence.map(|due| due.scheduled_time),
                        cursor.missed_count
                    ),
                    (scheduled_time.map(|offset| EPOCH + offset), missed_count)
                );
            },
        );
    }
}

#[test]
fn a_year_of_seconds_is_counted() {
    with_cursor("1 second", Options::default(), |evaluator, cursor| {
        cursor.advance(
            evaluator,
            ActiveRuns::default(),
            &NO_SUSPENSION,
            EPOCH + DAY * 365,
            ENQUEUE_LEAD_TIME,
        );
        assert_eq!(
            (cursor.scheduled_runs, cursor.missed_count),
            (1, 365 * 86_400 - 1)
        );
    });
}

#[test]
fn only_an_idle_job_is_claimed_ahead() {
    with_cursor("1 minute", Options::default(), |evaluator, cursor| {
        let one_live_run = ActiveRuns {
            live_count: 1,
            has_waiting_occurrence: false,
        };
        let waiting = AdvanceResult {
            due_occurrence: None,
            wake_at: Some(EPOCH + MINUTE),
        };
        assert_eq!(
            cursor.advance(
                evaluator,
                one_live_run,
                &NO_SUSPENSION,
                EPOCH + MINUTE - ENQUEUE_LEAD_TIME,
                ENQUEUE_LEAD_TIME
            ),
            waiting
        );
        let due_occurrence = cursor
            .advance(
                evaluator,
                ActiveRuns::default(),
                &NO_SUSPENSION,
                EPOCH + MINUTE - ENQUEUE_LEAD_TIME,
                ENQUEUE_LEAD_TIME,
            )
            .due_occurrence;
        assert_eq!(
            due_occurrence,
            Some(DueOccurrence {
                scheduled_time: EPOCH + MINUTE,
                must_wait: false
            })
        );
    });
}

/// Uses random options, active runs and clock jumps.
#[test]
fn every_occurrence_is_claimed_or_missed_once() {
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let options = Options {
            catch_up: [CatchUp::Once, CatchUp::All, CatchUp::None][random.usize(0..3)],
            overlap: [Overlap::Queue, Overlap::Skip, Overlap::Allow][random.usize(0..3)],
            max_delay: random
                .bool()
                .then(|| generate_duration(&mut random, SECOND..HOUR)),
            ..Options::default()
        };
        with_cursor("7 minutes", options, |evaluator, cursor| {
            let (mut now, mut last_claimed) = (EPOCH, EPOCH);
            for _ in 0..200 {
                now += generate_duration(&mut random, HOUR * -1..HOUR * 2) / random.i64(1..30);
                let live_count = random.i64(0..3) * random.i64(0..40);
                let active_runs = ActiveRuns {
                    live_count,
                    has_waiting_occurrence: live_count > 0 && random.bool(),
                };
                if let Some(due_occurrence) = cursor
                    .advance(
                        evaluator,
                        active_runs,
                        &NO_SUSPENSION,
                        now,
                        ENQUEUE_LEAD_TIME,
                    )
                    .due_occurrence
                {
                    assert!(
                        last_claimed < due_occurrence.scheduled_time
                            && due_occurrence.scheduled_time <= now + ENQUEUE_LEAD_TIME,
                        "seed {seed}"
                    );
                    last_claimed = due_occurrence.scheduled_time;
                }
                let consumed_count = (cursor.next_run.unwrap() - EPOCH) / (MINUTE * 7) - 1;
                assert_eq!(
                    cursor.scheduled_runs + cursor.missed_count,
                    consumed_count,
                    "seed {seed}"
                );
            }
        });
    }
}

#[test]
fn recomputing_after_a_backward_clock_jump_repeats_no_occurrence() {
    with_cursor("0 * * * *", Options::default(), |evaluator, cursor| {
        cursor.advance(
            evaluator,
            ActiveRuns::default(),
            &NO_SUSPENSION,
            EPOCH + HOUR * 3,
            ENQUEUE_LEAD_TIME,
        );
        cursor.recompute_next_run(evaluator, EPOCH + HOUR);
        assert_eq!(cursor.next_run, Some(EPOCH + HOUR * 4));
    });
}

#[test]
fn a_suspension_excludes_only_the_occurrences_within_it() {
    let suspension = (EPOCH + HOUR * 3).successor()..(EPOCH + HOUR * 7).successor();
    let now = EPOCH + HOUR * 7 + MINUTE;
    with_cursor("1 hour", Options::default(), |evaluator, cursor| {
        let due_occurrence = cursor
            .advance(
                evaluator,
                ActiveRuns::default(),
                &suspension,
                now,
                ENQUEUE_LEAD_TIME,
            )
            .due_occurrence;
        assert_eq!(
            (
                due_occurrence.unwrap().scheduled_time,
                cursor.missed_count,
                cursor.next_run
            ),
            (EPOCH + HOUR * 3, 2, Some(EPOCH + HOUR * 8))
        );
    });
    with_cursor("1 hour", Options::default(), |evaluator, cursor| {
        cursor.mark_missed_through(evaluator, &suspension, EPOCH + HOUR * 9);
        assert_eq!(cursor.missed_count, 5);
    });
}

#[test]
fn a_one_off_within_a_suspension_is_claimed_afterwards() {
    let suspension = EPOCH + MINUTE..(EPOCH + HOUR * 7).successor();
    let now = EPOCH + HOUR * 7 + MINUTE;
    for (schedule, one_off, next_run) in [
        ("at now() + interval 90 minute", MINUTE * 90, None),
        ("0 30 1 1 1 ? 1970", MINUTE * 90, None),
        (
            "1 hour | at now() + interval 90 minute",
            MINUTE * 90,
            Some(HOUR * 8),
        ),
    ] {
        with_cursor(schedule, Options::default(), |evaluator, cursor| {
            let result = cursor.advance(
                evaluator,
                ActiveRuns::default(),
                &suspension,
                now,
                ENQUEUE_LEAD_TIME,
            );
            let scheduled_time = result.due_occurrence.map(|due| due.scheduled_time);
            assert_eq!(
                (scheduled_time, cursor.missed_count, cursor.next_run),
                (
                    Some(EPOCH + one_off),
                    0,
                    next_run.map(|offset| EPOCH + offset)
                )
            );
        });
    }
}

#[test]
fn a_next_run_from_older_zone_rules_moves_to_its_local_time() {
    for (schedule, stored, last_occurrence, now, expected) in [
        ("0 9 2 * *", DAY + HOUR * 8, None, DAY, DAY + HOUR * 9),
        (
            "0 9 2 * *",
            DAY + HOUR * 10,
            None,
            DAY + HOUR * 11,
            DAY + HOUR * 9,
        ),
        ("0 8,9 2 * *", DAY + HOUR * 9, None, DAY, DAY + HOUR * 8),
        // The job ran at 08:00 under the old rules, so today's 09:00 is not due.
        (
            "0 9 * * *",
            DAY + HOUR * 8,
            Some(HOUR * 8),
            HOUR * 8 + MINUTE,
            DAY + HOUR * 9,
        ),
        ("0 * * * *", HOUR * 5, None, HOUR * 4 + MINUTE, HOUR * 5),
    ] {
        with_cursor(schedule, Options::default(), |evaluator, cursor| {
            cursor.next_run = Some(EPOCH + stored);
            cursor.last_occurrence = last_occurrence.map(|offset| EPOCH + offset);
            cursor.follow_zone_rules(evaluator, EPOCH, EPOCH + now);
            assert_eq!(cursor.next_run, Some(EPOCH + expected), "{schedule}");
        });
    }
}
