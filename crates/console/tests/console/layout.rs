//! Every page at desktop and phone widths. If `CHIME_SCREENSHOTS` names a directory, a screenshot
//! of each page is saved there.

use std::path::Path;

use chime_harness::Server;

use crate::browser::Browser;
use crate::process::Console;

#[test]
fn no_page_overflows_at_desktop_or_phone_width() {
    let server = Server::new("max_worker_processes = 20");
    let mut db = server.create_role("alice");
    db.execute(include_str!("sample.sql"));
    db.wait_until_true("min(run_count) >= 22 FROM cron.job_status WHERE jobname LIKE 'load-%'");
    let failed_run =
        db.query_i64("SELECT max(runid) FROM cron.job_run_details WHERE status = 'failed'");
    let console = Console::start(&server, &[]);
    let browser = Browser::new(&console);
    browser.log_in("alice");
    let pages = [
        ("overview", "/", "#timeline", "12:05:00"),
        ("jobs", "/jobs", "#jobs", "after load-sales"),
        ("job", "/jobs/1", "#flow [data-tone=failed]", "load-stock"),
        ("failing-job", "/jobs/3", "#history", "read 1204 rows"),
        (
            "run",
            &format!("/runs/{failed_run}"),
            "#flow [data-tone=succeeded]",
            "extract-orders",
        ),
        ("editor", "/jobs/10/edit", "#preview", "18:30:00"),
        ("delete", "/jobs/1/delete", "h1", "Delete"),
        ("calendars", "/calendars", ".rows", "12 holidays"),
        ("calendar", "/calendar?name=office", ".year", "December"),
        ("login", "/login", "h1", "Log in"),
        ("missing", "/jobs/99", ".alert", "Not found"),
    ];
    for width in [1280, 390] {
        for (name, path, selector, text) in pages {
            browser.resize(width, 700);
            browser.open(path);
            browser.wait_for_text(selector, text);
            let overflow =
                "document.documentElement.scrollWidth - document.documentElement.clientWidth";
            assert_eq!(
                browser.evaluate(overflow),
                0,
                "{name} overflows at a width of {width} px"
            );
            if let Some(directory) = std::env::var_os("CHIME_SCREENSHOTS") {
                browser.save_screenshot(
                    width,
                    &Path::new(&directory).join(format!("{name}-{width}.png")),
                );
            }
        }
    }
}
