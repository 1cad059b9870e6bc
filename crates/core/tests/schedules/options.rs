//! Parsing a job's options.

use chime_core::{
    CatchUp, DurationMicros, History, OnHoliday, Options, Overlap, TimeLiteral, Timestamp,
};

use crate::support::{StubLiteralParser, parse_utc};

#[test]
fn every_key_is_parsed() {
    let json = r#"{
        "timezone": "Asia/Tokyo", "start_at": "2027-01-01Z", "end_at": "infinity",
        "max_runs": "3", "auto_drop": "TRUE", "calendar": "bank", "on_holiday": "Next",
        "catch_up": "none", "max_delay": "1 h", "overlap": "allow", "retries": 2.0,
        "retry_delay": "0 s", "rerun_interrupted": false, "timeout": "300 ms",
        "pause_after_failures": 5, "autocommit": true, "priority": -1, "history": "failures",
        "notify": "done", "group": "etl", "description": " as typed ",
        "settings": {"jit": false, "search_path": "a, b", "work_mem": 64, "role": null}
    }"#;
    let expected = Options {
        timezone: Some("Asia/Tokyo".into()),
        start_at: Some(TimeLiteral::Absolute(parse_utc("2027-01-01"))),
        end_at: Some(TimeLiteral::Absolute(Timestamp::MAX)),
        max_runs: Some(3),
        auto_drop: true,
        calendar: Some("bank".into()),
        on_holiday: OnHoliday::Next,
        catch_up: CatchUp::None,
        max_delay: Some(DurationMicros::from_hours(1)),
        overlap: Overlap::Allow,
        retries: 2,
        retry_delay: DurationMicros::ZERO,
        rerun_interrupted: false,
        timeout: Some(DurationMicros::from_millis(300)),
        pause_after_failures: Some(5),
        autocommit: true,
        priority: -1,
        history: History::Failures,
        notify: Some("done".into()),
        group: Some("etl".into()),
        description: Some(" as typed ".into()),
        settings: [
            ("jit", "false"),
            ("search_path", "a, b"),
            ("work_mem", "64"),
        ]
        .map(|(name, value)| (name.into(), value.into()))
        .into(),
    };
    assert_eq!(Options::parse(json, &mut StubLiteralParser), Ok(expected));
}

#[test]
fn null_selects_the_default() {
    let json = r#"{"retries": null, "rerun_interrupted": null}"#;
    assert_eq!(
        Options::parse(json, &mut StubLiteralParser),
        Ok(Options::default())
    );
}

#[test]
fn errors_name_the_option() {
    let oversized_options = format!(r#"{{"description": "{}"}}"#, "x".repeat(65_536));
    let long_channel = format!(r#"{{"notify": "{}"}}"#, "é".repeat(64));
    for (json, expected) in [
        (&*oversized_options, "limit is 64 kB"),
        (&long_channel, "1 to 63 bytes"),
        ("[]", "JSON object"),
        (
            r#"{"retrys": null}"#,
            "no option \"retrys\". Valid options are auto_drop, ",
        ),
        (
            r#"{"retries": -1}"#,
            "\"retries\" must be a whole number from 0",
        ),
        (r#"{"retries": 1.5}"#, "not \"1.5\""),
        (r#"{"max_runs": 0}"#, "\"max_runs\""),
        (r#"{"priority": 3000000000}"#, "\"priority\""),
        (r#"{"overlap": "fold"}"#, "one of queue, skip, allow"),
        (r#"{"auto_drop": 1}"#, "one of true, false"),
        (r#"{"timeout": 30}"#, "\"30 seconds\""),
        (r#"{"timeout": "0 s"}"#, "more than zero"),
        (r#"{"retry_delay": "-1 s"}"#, "zero or more"),
        (r#"{"max_delay": "soon"}"#, "invalid interval \"soon\""),
        (r#"{"timezone": 8}"#, "JSON string"),
        (r#"{"settings": "jit=off"}"#, "JSON object"),
        (
            r#"{"settings": {"search_path": ["a"]}}"#,
            "\"search_path\" must be a string",
        ),
        (
            r#"{"start_at": "2028-01-01", "end_at": "2027-01-01Z"}"#,
            "is before",
        ),
    ] {
        let error = Options::parse(json, &mut StubLiteralParser)
            .expect_err(expected)
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
}
