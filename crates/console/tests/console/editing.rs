//! Form submission, form validation and list pages.

use chime_harness::Server;

use crate::assert_response;
use crate::process::Console;

#[test]
fn the_editor_preserves_every_field_and_needs_only_usage() {
    let server = Server::new("");
    let mut db = server.create_role("alice");
    let console = Console::start(&server, &[]);
    let alice = console.log_in("alice", "");
    db.execute(r#"SELECT cron.schedule('say "hi"', 'manual', 'SELECT 1'), cron.schedule('@yearly', 'SELECT 2')"#);
    let build_job_form = |name, schedule| {
        [
            ("name", name),
            ("schedule", schedule),
            ("command", "SELECT 'kept',\r\n1"),
        ]
    };

    assert_response(
        alice.post("/jobs/new", &build_job_form("say \"hi\"", "@daily")),
        422,
        "already have a job",
    );
    assert_response(
        alice.post("/jobs/new", &build_job_form("new", "61 * * * *")),
        422,
        "SELECT 'kept'",
    );
    assert_response(
        alice.post("/jobs/preview", &[("schedule", "@daily"), ("others", "{")]),
        200,
        "JSON object",
    );
    assert_response(
        alice.post(
            "/jobs/preview",
            &[("schedule", "@daily"), ("timezone", "Mars")],
        ),
        200,
        "Mars",
    );
    let extra_fields = [
        ("follows", "say \"hi\""),
        ("awaited", "fails"),
        ("retries", " 3 "),
        ("others", r#"{"priority": 5}"#),
    ];
    assert_response(
        alice.post(
            "/jobs/new",
            &[&build_job_form(" new ", "@yearly")[..], &extra_fields].concat(),
        ),
        303,
        "",
    );
    assert_eq!(
        db.query_text("SELECT schedule, command, options FROM cron.job WHERE jobname = 'new'"),
        "@yearly | after \"say \"\"hi\"\"\" fails|SELECT 'kept',\n1|{\"retries\": 3, \"priority\": 5}"
    );
    assert_response(
        alice.post("/jobs/1/delete", &[]),
        422,
        "other jobs follow it",
    );

    // Job 2 has no name, so cron.schedule cannot change it.
    let edit_job = |command, group| {
        alice.post(
            "/jobs/2/edit",
            &[
                ("schedule", "@yearly"),
                ("command", command),
                ("group", group),
            ],
        )
    };
    let stored_job_query = "SELECT command, options FROM cron.job WHERE jobid = 2";
    assert_response(edit_job("SELECT 2", "one"), 303, "");
    assert_response(edit_job("SELECT 3", "two"), 422, "cron.alter_job");
    assert_eq!(
        db.query_text(stored_job_query),
        r#"SELECT 2|{"group": "one"}"#
    );
    assert_response(alice.get("/jobs?group=one"), 200, "1 to 1 of 1 job<");
    server
        .connect_as_superuser()
        .execute("GRANT EXECUTE ON FUNCTION cron.alter_job TO alice");
    assert_response(edit_job("SELECT 3", ""), 303, "");
    assert_eq!(db.query_text(stored_job_query), "SELECT 3|{}");

    let schedule_in_other_database = "SELECT cron.schedule_in_database('other_database', 'manual', 'SELECT 1', 'template1', 'alice')";
    let other_database_job = server
        .connect_as_superuser()
        .query_i64(schedule_in_other_database);
    for (editor, schedule) in [
        (&alice, "@yearly"),
        (&console.log_in("postgres", ""), "@monthly"),
    ] {
        assert_response(
            editor.post(
                &format!("/jobs/{other_database_job}/edit"),
                &build_job_form("", schedule),
            ),
            303,
            "",
        );
        assert_eq!(
            server.connect_as_superuser().query_text(
                "SELECT schedule, database, username FROM cron.job WHERE jobname = 'other_database'"
            ),
            format!("{schedule}|template1|alice")
        );
    }

    db.execute("SELECT cron.pause(cron.schedule('Bulk_' || n, 'manual', 'SELECT 1')) FROM generate_series(1, 60) n");
    assert_response(
        alice.get("/jobs?q=+bulk_+&page=2"),
        200,
        "51 to 60 of 60 jobs",
    );
    assert_response(alice.get("/jobs?state=paused"), 200, "1 to 50 of 60 jobs");
    assert_response(alice.get("/jobs?q=%25"), 200, "No jobs to show");

    db.execute("SELECT cron.run_now('Bulk_1') FROM generate_series(1, 25)");
    let bulk_job = db.query_i64("SELECT jobid FROM cron.job WHERE jobname = 'Bulk_1'");
    db.wait_for_result("SELECT count(end_time) FROM cron.job_run_details", "25");
    let last_shown_runid = db
        .query_i64("SELECT runid FROM cron.job_run_details ORDER BY runid DESC OFFSET 19 LIMIT 1");
    let older_runs_path = format!("/jobs/{bulk_job}?before={last_shown_runid}");
    assert_response(
        alice.get(&format!("/jobs/{bulk_job}")),
        200,
        &older_runs_path,
    );
    assert_eq!(alice.get(&older_runs_path).body.matches("1 row").count(), 5);

    let runid = db.query_i64(r#"SELECT cron.submit('SELECT 42', '{"start_at": "2999-01-01"}')"#);
    assert_response(alice.get("/"), 200, "Submitted: SELECT 42");
    let canceled = alice.post(&format!("/runs/{runid}/cancel"), &[]);
    db.wait_for_result(
        "SELECT failure FROM cron.job_run_details WHERE jobid IS NULL",
        "canceled",
    );
    assert_response(
        alice.get(canceled.get_header("location")),
        200,
        "it was submitted",
    );
}

#[test]
fn the_calendar_form_accepts_common_date_formats_and_separators() {
    let server = Server::new("");
    let mut db = server.create_role("alice");
    let console = Console::start(&server, &[]);
    let alice = console.log_in("alice", "");
    let create_calendar = |weekdays, holidays| {
        alice.post(
            "/calendars",
            &[
                ("name", "a/b?"),
                ("weekdays", weekdays),
                ("holidays", holidays),
            ],
        )
    };
    assert_response(
        create_calendar("mon-fri", "2031-01-01 03/04/2031"),
        422,
        "Write the year first",
    );
    assert_response(
        create_calendar("mon-fry", "2031-01-01"),
        422,
        "2031-01-01</textarea>",
    );
    let created = create_calendar("Sun - Wed, thu", "2031-01-01，2031/1/2\r\n2031-01-01;");
    assert_response(
        create_calendar("mon-fri", ""),
        422,
        "already have a calendar",
    );
    assert_eq!(
        db.query_text("SELECT holidays FROM cron.calendar"),
        "{2031-01-01,2031-01-02}"
    );
    let year_path = format!("{}&year=2031", created.get_header("location"));
    for day in [
        "2031-01-02: Holiday",
        "2031-01-03: Weekend",
        "2031-01-05: Working day",
    ] {
        assert_response(alice.get(&year_path), 200, day);
    }
    assert_response(
        console
            .log_in("postgres", "")
            .post(&year_path, &[("weekdays", "mon")]),
        403,
        "Only its owner",
    );
    assert_response(
        alice.post(
            &year_path,
            &[("weekdays", "mon"), ("working_days", "2031-01-04")],
        ),
        303,
        "",
    );
    assert_eq!(
        db.query_text("SELECT weekdays, holidays, working_days FROM cron.calendar"),
        "mon|{}|{2031-01-04}"
    );
    assert_response(
        alice.post(&year_path.replace("/calendar", "/calendar/delete"), &[]),
        303,
        "",
    );
    assert_eq!(db.query_i64("SELECT count(*) FROM cron.calendar"), 0);
}
