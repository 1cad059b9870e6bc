//! Conversion of schedules that pg_cron parses differently from pg_chime.

use chime_harness::assert_contains_all;

use super::{emulate_pg_cron_version, restart_with_pg_chime, start_pg_cron_server};

/// Schedules that pg_cron 1.4 accepts, each with its converted form.
const ACCEPTED_SCHEDULES: &[(&str, &str)] = &[
    (" 0\t3  * JAN-mar Mon,5-7 ", " 0\t3  * JAN-mar Mon,5-7 "),
    ("*/15 09-17/2 1,15 * */7", "*/15 09-17/2 1,15 * */7"),
    ("@weekly", "@weekly"),
    ("0 */2 * * * *", "0 */2 * * *"),
    ("0 5 1 * * ?", "0 5 1 * *"),
    ("0 3 * * * -- nightly", "0 3 * * *"),
    ("0 3 * * * | 0 4 * * *", "0 3 * * *"),
    ("# nightly\n\n 0 3 * * *\n0 4 * * *", "0 3 * * *"),
    ("@daily at noon", "@daily"),
    ("0 8 * * fri#2", "0 8 * * fri"),
    ("0 8 * * 1#1,3#1", "0 8 * * 1"),
    ("0;30 8.5 ** *-3 1-5/2/3", "0 8 * * 1-5/2"),
    ("*/60 */24 * * *", "0 0 * * *"),
    ("10-50/90 0 */45 */13 mon", "10 0 */31 1 mon"),
    ("0 0 * * fri-sun", "manual"),
    ("0 0 13 * fri-mon", "0 0 13 * *"),
    ("0 0 5-1 * mon", "0 0 * * mon"),
    ("0 0 5-1 * fri-mon", "manual"),
    ("0 0 5-1,*/2 * mon", "0 0 1-31/2 * mon"),
    ("0 22-2/2,12 * * *", "0 12 * * *"),
];

/// Schedules that pg_cron 1.4 rejects, each with its converted form. A direct INSERT or a later
/// version can still store them.
const REJECTED_SCHEDULES: &[(&str, &str)] = &[
    ("30 seconds", "30 seconds"),
    ("+5SECOND", "5 seconds"),
    ("0 12 $ * *", "0 12 $ * *"),
    ("60 seconds", "manual"),
    ("5 minutes", "manual"),
    ("5/15 * * * *", "manual"),
    ("0 0 L * *", "manual"),
    ("0 0 ? * *", "manual"),
    ("0 0 * * monday", "manual"),
    ("0, 30 * * * *", "manual"),
    ("0 0 * *", "manual"),
    ("0 0\n* * *", "manual"),
    ("0 24 * * *", "manual"),
    ("1- * * * *", "manual"),
    ("*/0 * * * *", "manual"),
    ("@DAILY", "manual"),
    ("", "manual"),
];

/// Schedules with backward ranges, each with its converted form before 1.6 and since 1.6.
const BACKWARD_RANGES: &[(&str, &str, &str)] = &[
    ("0 22-2 * * *", "manual", "0 22-23,0-2 * * *"),
    ("50-10,30 0 * * *", "30 0 * * *", "50-55,8-10,30 0 * * *"),
    ("0 0 28-3 nov-feb *", "manual", "0 0 28-31,1-3 11-12,1-2 *"),
    ("0 6-2 * * *", "manual", "manual"),
];

fn assert_schedules_converted(version: &str) {
    let server = start_pg_cron_server();
    emulate_pg_cron_version(&server, version);
    let mut admin = server.connect_as_superuser();
    let mut cases = ACCEPTED_SCHEDULES.to_vec();
    cases.extend(
        BACKWARD_RANGES
            .iter()
            .map(|&(text, before_1_6, since_1_6)| {
                (
                    text,
                    if version == "1.6" {
                        since_1_6
                    } else {
                        before_1_6
                    },
                )
            }),
    );
    for (text, _) in &cases {
        admin.execute(&format!("SELECT cron.schedule('{text}', 'SELECT')"));
    }
    for (text, _) in REJECTED_SCHEDULES {
        admin.expect_error(&format!("SELECT cron.schedule('{text}', 'SELECT')"));
        admin.execute(&format!(
            "INSERT INTO cron.job (schedule, command, nodeport) VALUES ('{text}', 'SELECT', 5432)"
        ));
    }
    cases.extend(REJECTED_SCHEDULES);
    restart_with_pg_chime(&server, "");

    let report = server.migrate_from_pg_cron().unwrap();
    let mut admin = server.connect_as_superuser();
    for (jobid, (text, expected)) in (1..).zip(cases) {
        let mut description = String::new();
        if text != expected {
            assert_contains_all(&report, &[&format!("the schedule '{text}'")]);
            description = format!("Schedule in pg_cron: {text}");
        }
        let job_query = format!(
            "SELECT schedule, active, options ->> 'description' FROM cron.job WHERE jobid = {jobid}"
        );
        assert_eq!(
            admin.query_text(&job_query),
            format!("{expected}|t|{description}"),
            "{text:?}"
        );
    }
}

#[test]
fn converted_schedules_match_the_behavior_of_1_5() {
    assert_schedules_converted("1.5");
}

#[test]
fn converted_schedules_match_the_behavior_of_1_6() {
    assert_schedules_converted("1.6");
}
