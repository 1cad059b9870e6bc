//! Accepted and rejected schedules, with their descriptions and error messages.

use chime_core::{Parent, ParentCondition, Schedule};

use crate::support::StubLiteralParser;

fn parse_schedule(text: &str) -> Schedule {
    Schedule::parse(text, &mut StubLiteralParser).unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[test]
fn errors_name_the_field_and_the_cause() {
    let long_word = "a".repeat(1000);
    let too_long = "1,".repeat(2048) + "1 * * * *";
    let intervals = ["1 hour"; 9].join("|");
    let positions = ["FREQ=YEARLY;BYSETPOS=1,2"; 51].join("|");
    for (text, expected) in [
        (&*long_word, "no known notation"),
        (&too_long, "limit is 4 kB"),
        (&intervals, "9 intervals; the limit is 8"),
        (&positions, "102 BYSETPOS values"),
        (" ", "empty"),
        ("* * * *", "has 4"),
        (
            "*/0 10 * * *",
            "minute field, \"*/0\" needs a step from 1 to 59",
        ),
        ("*/-1 10 * * *", "minute field"),
        ("*/60 10 * * *", "every 90 minutes"),
        ("*/5000000000 10 * * *", "minute field"),
        ("-1 * * * *", "minute field, \"-1\""),
        ("* * * 13 *", "month field, \"13\" is not between 1 and 12"),
        ("* * * 0 *", "month field"),
        ("0 24 * * *", "hour field"),
        ("0 11 $foo * *", "day-of-month field, \"$foo\""),
        ("0 0 L-31 * *", "between 0 and 30"),
        ("0 0 * * 5#6", "from 1 to 5"),
        ("0 0 * * mondy", "day-of-week field, \"mondy\""),
        ("1,,2 * * * *", "a value is missing"),
        // The `cron` crate would accept these.
        ("1* * * * *", "minute field, \"1*\""),
        ("0 0 ?/2 * *", "day-of-month field, \"?\""),
        ("@restar", "no macro \"@restar\""),
        ("@daily foo", "Unexpected \"foo\""),
        (
            "0 */2 * * * *",
            "write \"0 */2 * * * ?\". If it is minutes, write \"0 */2 * * *\"",
        ),
        ("0 0 9 * * 1", "\"0 0 9 ? * 1\", where 1 is Sunday"),
        ("0 0 9 * * * 2030", "Write \"0 0 9 * * ? 2030\""),
        ("0 12 * * ? *", "\"0 0 12 * * ? *\""),
        ("0 0 9 ? * ?", "both \"?\""),
        ("0 0 9 ? * 0", "between 1 and 7"),
        ("0 0 9 ? * * 2030-2028", "year field"),
        ("0 9 * * * Asia/Tokyo", "{\"timezone\": \"Asia/Tokyo\"}"),
        (
            "CRON_TZ=Asia/Tokyo 0 9 * * *",
            "{\"timezone\": \"Asia/Tokyo\"}",
        ),
        ("5 secondc", "a unit after \"5\", but found \"secondc\""),
        ("50 seconds c", "Unexpected \"c\""),
        ("-1 seconds", "negative"),
        ("0 seconds", "shorter than 10 milliseconds"),
        ("9 ms", "shorter than 10 milliseconds"),
        ("10000000000 seconds", "longer than 100 years"),
        ("100 years 1 day", "longer than 100 years"),
        (" 60  Seconds", "\"every 60 seconds\""),
        ("every '1:2:3' hour_minute", "does not fit"),
        ("every day at 09:00", "Only STARTS and ENDS"),
        ("every day starts 'tomorrow'", "changes from day to day"),
        (
            "every day starts '2028-01-01' ends '2027-01-01'",
            "ENDS is before STARTS",
        ),
        ("at 2027-01-01", "in quotes"),
        ("at 'soon'", "invalid timestamp \"soon\""),
        ("at '2027-01-01", "not closed"),
        ("FREQ=DAILY;EXCLUDE=holidays", "cron.set_calendar"),
        ("FREQ=DAILY;BYHOUR=24", "BYHOUR clause, \"24\""),
        ("FREQ=DAILY;BYHOUR=1 2", "BYHOUR clause"),
        ("FREQ=DAILY BYHOUR=1", "semicolon"),
        ("FREQ=DAILY;BYHOUR=1;BYHOUR=2", "twice"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL clause"),
        ("FREQ=WEEKLY;BYDAY=2MON", "FREQ=MONTHLY"),
        ("FREQ=YEARLY;BYDATE=0230", "not a date"),
        ("BYHOUR=1", "FREQ clause is missing"),
        ("workday 0 at 09:00", "working day, \"0\""),
        ("workday 1", "\"at\""),
        ("workday 1 at 23:59:60", "not a time of day"),
        ("after", "job name is missing"),
        ("after a,", "job name is missing"),
        ("after load a", "double quotes"),
        ("after a, a fails", "named twice"),
        ("on a, b", "on a | on b"),
        ("ON SCHEDULE EVERY 1 DAY", "Leave out"),
        ("manual | ", "part 2"),
    ] {
        let error = Schedule::parse(text, &mut StubLiteralParser)
            .expect_err(text)
            .to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
}

#[test]
fn equivalent_schedules_have_the_same_description() {
    let cases: &[(&[&str], &str)] = &[
        (
            &["* * * * *", "＊\u{a0}＊\u{3000}*\t* ？ ", "0 * * * * ?"],
            "Every minute",
        ),
        (
            &["30 3 * * 6", "３０ 3 * * SAT", "0 30 3 ? * 7"],
            "At 03:30, on Saturday",
        ),
        (
            &["*/15 9-17 * * 1-5"],
            "Every 15 minutes of hours 9 to 17, on Monday to Friday",
        ),
        (&["*/59 0 * * *"], "At 00:00 and 00:59 every day"),
        (&["@hourly"], "At minute 0 of every hour"),
        (
            &["0 0 13 * 5"],
            "At 00:00, on day 13 of the month or on Friday",
        ),
        (
            &["0 15 10 ? * 6L 2028"],
            "At 10:15, on the last Friday of the month, in 2028",
        ),
        (
            &[
                "1 minute",
                "every 60 seconds",
                "EVERY MINUTE",
                "every interval '60 s'",
            ],
            "Every minute",
        ),
        (&[" 30 sEcOnDs ", "30s", "0.5 min"], "Every 30 seconds"),
        (
            &[
                "1 hour 30 minutes",
                "1.5 hours",
                "90min",
                "1h30m",
                "EVERY '1:30' HOUR_MINUTE",
                "every 01:30",
                "every '1:30:0' day_second",
            ],
            "Every 1 hour 30 minutes",
        ),
        (
            &["every '1.5' second_microsecond"],
            "Every 1 second 500 milliseconds",
        ),
        (
            &["every 6 quarter", "1.5 years", "every '1-6' YEAR_MONTH"],
            "Every 1 year 6 months",
        ),
        (
            &["1.5 days", "every '1 day 12:00:00'", "1 day and 12 hours"],
            "Every 1 day 12 hours",
        ),
        (
            &["at now() + interval 1 hour"],
            "Once, at the time of scheduling plus 1 hour",
        ),
        (
            &["FREQ=DAILY;BYHOUR=1;BYMINUTE=0;BYSECOND=0"],
            "Every day, at 01:00",
        ),
        (
            &["WORKDAY -1 AT 18:30"],
            "At 18:30, on the last working day of the month",
        ),
        (
            &["@reboot|manual", "@Restart ｜ MANUAL"],
            "When the server starts; and when started by hand",
        ),
    ];
    for (texts, description) in cases {
        for text in *texts {
            assert_eq!(parse_schedule(text).describe(), *description, "{text}");
        }
    }
}

#[test]
fn job_and_event_names_are_not_normalized() {
    let schedule = parse_schedule(
        r#"AFTER Load-1.a:b，"a | ""b"", c's" FAILS, ｆｕｌｌ ends | on Paid | after fails | ON "Paid""#,
    );
    let build_parent = |name: &str, condition| Parent {
        name: name.into(),
        condition,
    };
    let first = [
        build_parent("Load-1.a:b", ParentCondition::Succeeds),
        build_parent(r#"a | "b", c's"#, ParentCondition::Fails),
        build_parent("ｆｕｌｌ", ParentCondition::Ends),
    ];
    assert_eq!(
        schedule.iter_joins().collect::<Vec<_>>(),
        [
            &first[..],
            &[build_parent("fails", ParentCondition::Succeeds)]
        ]
    );
    assert_eq!(schedule.iter_events().collect::<Vec<_>>(), ["Paid"]);
}

#[test]
fn parts_are_timed_or_untimed() {
    for (text, expected) in [
        ("@daily", (true, false, false)),
        ("@reboot", (false, true, true)),
        ("manual", (false, true, false)),
        ("on a | 5 minutes", (true, true, false)),
    ] {
        let schedule = parse_schedule(text);
        assert_eq!(
            (
                schedule.has_timed_part(),
                schedule.has_untimed_part(),
                schedule.has_server_start_part()
            ),
            expected,
            "{text}"
        );
    }
}
