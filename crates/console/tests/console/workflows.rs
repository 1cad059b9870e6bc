//! User workflows in a browser.

use chime_harness::Server;

use crate::assert_response;
use crate::browser::Browser;
use crate::process::Console;

const NEWEST_RUN_SELECTOR: &str = "#history tbody tr";

#[test]
fn only_the_owner_can_view_run_and_retry_a_job() {
    let server = Server::new("");
    let mut db = server.create_role("alice");
    server.create_role("bob");
    server
        .connect_as_superuser()
        .execute("CREATE TABLE divisor AS SELECT 1 AS n; GRANT ALL ON divisor TO alice");
    let console = Console::start(&server, &[]);
    let browser = Browser::new(&console);
    browser.log_in("alice");

    browser.click("New job");
    browser.fill_field("name", "payroll");
    browser.fill_field(
        "command",
        "SELECT pg_advisory_xact_lock(1);\nSELECT 1 / n FROM divisor",
    );
    browser.fill_field("schedule", "61 9 1 1 *");
    browser.wait_for_text("#preview .alert", "61");
    browser.fill_field("schedule", "30 9 1 1 *");
    browser.fill_field("timezone", "Asia/Shanghai");
    let preview = browser.wait_for_text("#preview", "In Asia/Shanghai");
    assert_eq!(preview.matches("-01-01 09:30:00").count(), 10);
    browser.click("Save job");
    browser.wait_for_text(".title", "payroll");

    db.execute("SELECT pg_advisory_lock(1)");
    browser.click("Run now");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "running");
    browser.click("Overview");
    browser.wait_for_text("#running", "payroll");
    browser.click("Cancel");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "canceled");
    browser.click("Run now");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "running");
    db.execute("SELECT pg_advisory_unlock(1)");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "succeeded");

    db.execute("UPDATE divisor SET n = 0");
    browser.click("Run now");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "division by zero");
    browser.click("Overview");
    browser.wait_for_text("#failing", "division by zero");
    let failed_run = db.query_i64("SELECT max(runid) FROM cron.job_run_details");

    browser.click("Log out");
    browser.wait_for_text("h1", "Log in");
    browser.log_in("bob");
    for path in [
        "/",
        "/jobs",
        "/jobs/new",
        "/jobs/1",
        "/jobs/1/edit",
        &format!("/runs/{failed_run}"),
    ] {
        browser.open(path);
        let page = browser.evaluate("document.body.innerHTML").to_string();
        assert!(
            !page.contains("payroll") && !page.contains("division"),
            "{path}: {page}"
        );
    }
    browser.wait_for_text(".alert", "Not found");
    let bob = console.log_in("bob", "");
    for path in [
        "/jobs/1/run",
        "/jobs/1/pause",
        "/jobs/1/delete",
        &format!("/runs/{failed_run}/retry"),
    ] {
        assert_response(bob.post(path, &[]), 422, "alert");
    }

    browser.log_in("alice");
    db.execute("UPDATE divisor SET n = 1");
    browser.click("payroll");
    browser.click("Retry");
    browser.wait_for_text(NEWEST_RUN_SELECTOR, "attempt 2succeeded");
    browser.click("Pause");
    browser.wait_for_text(".title", "paused");
    browser.click("Resume");
    browser.wait_for_text(".title", "scheduled");

    browser.click("Delete");
    browser.wait_for_text("h1", "Delete payroll?");
    assert_eq!(db.query_i64("SELECT count(*) FROM cron.job"), 1);
    browser.click("Delete");
    browser.wait_for_text("main", "No jobs to show");
}

#[test]
fn markup_quotes_and_chinese_are_escaped_and_pages_recover_from_an_outage() {
    const MARKUP_TEXT: &str = r#"</textarea></title><u id=x>"对账" & 'it'</u>"#;
    let server = Server::new("");
    let mut db = server.create_role("alice");
    let command =
        format!("\nDO $$BEGIN RAISE NOTICE $t${MARKUP_TEXT}$t$; RAISE $t${MARKUP_TEXT}$t$; END$$");
    db.execute(&format!(
        "SELECT cron.set_calendar($t${MARKUP_TEXT}$t$, 'mon-sun');
         SELECT cron.schedule($t${MARKUP_TEXT}$t$, 'every 12 hours', $c${command}$c$, jsonb_build_object(
             'group', $t${MARKUP_TEXT}$t$, 'description', $t${MARKUP_TEXT}$t$ || E'\\nmore', 'calendar', $t${MARKUP_TEXT}$t$, 'priority', 2));
         SELECT cron.schedule('next', format('after %I', $t${MARKUP_TEXT}$t$), 'SELECT 1')"
    ));
    let runid = db.query_i64("SELECT cron.run_now(1)");
    db.wait_for_result(
        "SELECT last_status FROM cron.job_status WHERE jobid = 1",
        "failed",
    );
    let console = Console::start(&server, &[]);
    let browser = Browser::new(&console);
    browser.log_in("alice");
    let assert_escaped = |selectors: &[&str]| {
        for selector in selectors {
            browser.wait_for_text(selector, MARKUP_TEXT);
        }
        assert_eq!(browser.evaluate("document.querySelectorAll('u').length"), 0);
    };
    for (path, selectors) in [
        (
            "/",
            &["#failing a", "#failing code", "#timeline", "#health"][..],
        ),
        ("/jobs", &["#jobs .name", "#jobs .tag", "select"]),
        (
            "/jobs/1",
            &[
                "title",
                "h1",
                "#command",
                "#flow",
                ".message.error",
                ".message.muted",
            ],
        ),
        (&format!("/runs/{runid}"), &[".facts", "pre"]),
        ("/jobs/1/delete", &["h1"]),
        ("/calendars", &[".rows"]),
    ] {
        browser.open(path);
        assert_escaped(selectors);
    }
    browser.evaluate("document.querySelector('.rows a').click()");
    assert_escaped(&["h1"]);
    let day = browser.evaluate("document.querySelector('button.day').value");
    for expected in [format!("{{{}}}", day.as_str().unwrap()), "{}".to_owned()] {
        let holiday_count = browser.evaluate("document.querySelectorAll('button.holiday').length");
        assert_eq!(holiday_count, u8::from(expected == "{}"));
        browser.click(day.as_str().unwrap());
        db.wait_for_result("SELECT holidays FROM cron.calendar", &expected);
        browser.wait_for_text(
            if holiday_count == 0 {
                ".month .holiday"
            } else {
                "#month-1 .work[value$='01-01']"
            },
            "1",
        );
    }

    let stored_jobs_query =
        "SELECT jobname, schedule, command, options FROM cron.job ORDER BY jobid";
    let before = db.query_text(stored_jobs_query);
    browser.open("/jobs/1/edit");
    assert_escaped(&["h1", "[name=command]"]);
    browser.fill_field("follows", MARKUP_TEXT);
    browser.wait_for_text("#preview", "<u id=x>");
    assert_escaped(&[]);
    browser.fill_field("follows", "");
    browser.click("Save job");
    browser.wait_for_text("#history", "failed");
    assert_eq!(db.query_text(stored_jobs_query), before);

    server.stop("immediate");
    browser.open("/jobs");
    browser.wait_for_text(".alert", "The database cannot be reached");
    let login_response = console.try_log_in("alice", "", &console.token);
    assert_eq!(login_response.get_header("refresh"), "");
    assert_response(login_response, 503, "cannot be reached");
    server.start();
    browser.wait_for_text("#jobs", MARKUP_TEXT);
}
