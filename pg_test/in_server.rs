//! Tests that run inside a backend, in a transaction that no worker ever sees.

#[cfg(feature = "pg_test")]
pgrx::extension_sql_file!("../sql/pg_chime--0.1.0.sql", name = "schema", bootstrap);
#[cfg(feature = "pg_test")]
pgrx::extension_sql_file!(
    "../sql/pg_chime--0.1.0--0.2.0.sql",
    name = "upgrade",
    requires = ["schema"]
);

#[pgrx::pg_schema]
mod tests {
    use chime_core::{DurationMicros, TimeLiteral, Timestamp, Zone};
    use pgrx::prelude::*;

    use crate::model::error_message::parse_error;
    use crate::pg::text::MAX_MESSAGE_BYTES;
    use crate::pg::zone::ServerZone;
    use crate::pg::{Text, spi, xact};

    /// 2027-03-28 01:00 UTC, when Berlin's clocks go forward.
    const DST_START: Timestamp = Timestamp::from_unix_micros(1_806_195_600_000_000);
    const HOUR: DurationMicros = DurationMicros::from_hours(1);

    #[pg_test]
    fn zones_are_only_those_that_the_server_lists() {
        for name in ["europe/berlin", "Etc/GMT+8", "EST5EDT"] {
            assert!(ServerZone::find_by_name(name).is_some(), "{name}");
        }
        for name in ["UTC+8", "foo5", "Mars/Olympus", "", "../zoneinfo/UTC"] {
            assert!(ServerZone::find_by_name(name).is_none(), "{name}");
        }
    }

    #[pg_test]
    fn a_zone_reports_its_next_change() {
        let berlin = ServerZone::find_by_name("Europe/Berlin").unwrap();
        let before = berlin.get_offset(DST_START.predecessor());
        assert_eq!(
            (before.seconds, before.next_change),
            (3_600, Some((DST_START, 7_200)))
        );
        assert_eq!(berlin.get_offset(DST_START).seconds, 7_200);
    }

    #[pg_test]
    fn a_time_is_wall_time_unless_it_names_a_zone() {
        let berlin = ServerZone::find_by_name("Europe/Berlin").unwrap();
        let absolute = berlin.parse_time("2027-03-28 02:00+00").unwrap();
        assert_eq!(absolute, TimeLiteral::Absolute(DST_START + HOUR));
        let wall = berlin.parse_time("March 28, 2027 4:00 am").unwrap();
        assert!(matches!(wall, TimeLiteral::Local(_)));
        assert_eq!(wall.resolve(&berlin), DST_START + HOUR);
    }

    #[pg_test]
    fn a_caught_error_keeps_its_own_sqlstate_and_context() {
        let raise = "DO $$BEGIN RAISE 'no' USING ERRCODE = 'AB123', HINT = 'yes'; END$$";
        let error = xact::run_subtransaction(|| spi::execute(raise, &[])).unwrap_err();
        assert_eq!(
            (error.get_sqlstate().as_str(), &error.hint),
            ("AB123", &Some("yes".into()))
        );
        assert!(
            error
                .context
                .as_ref()
                .unwrap()
                .to_string()
                .contains("at RAISE")
        );
    }

    #[pg_test]
    fn timestamps_round_trip_through_sql() {
        let times = vec![
            Some(DST_START),
            None,
            Some(Timestamp::MAX),
            Some(Timestamp::MIN),
        ];
        let back: Vec<Option<Timestamp>> = spi::select_value("SELECT $1", &[&times]).unwrap();
        assert_eq!(
            back,
            [
                Some(DST_START),
                None,
                Some(Timestamp::MAX),
                Some(Timestamp::MIN)
            ]
        );
    }

    #[pg_test]
    fn a_long_message_is_truncated_between_characters() {
        let cut = Text::from("é".repeat(MAX_MESSAGE_BYTES)).truncate_to_limit();
        assert!(cut.0.len() <= MAX_MESSAGE_BYTES);
        assert!(
            String::from_utf8(cut.0)
                .unwrap()
                .ends_with("é\n[cut at 64 kB]")
        );
    }

    #[pg_test]
    fn a_return_message_becomes_an_error_again() {
        let error = parse_error(
            "22012",
            "ERROR:  two\nlines\nLINE 1: x\n        ^\nDETAIL:  d\nHINT:  h\nCONTEXT:  c",
        );
        assert_eq!(error.message, "two\nlines".into());
        assert_eq!(
            (&error.detail, &error.hint),
            (&Some("d".into()), &Some("h".into()))
        );
    }

    #[pg_test]
    fn a_job_shows_its_next_run_before_the_scheduler_has_seen_it() {
        Spi::run("SELECT cron.schedule('new', 'at ''2999-01-01 00:00+00''', 'SELECT 1')").unwrap();
        let sql =
            "SELECT next_run = '2999-01-01 00:00+00' FROM cron.job_status WHERE jobname = 'new'";
        assert_eq!(Spi::get_one(sql), Ok(Some(true)));
    }
}
