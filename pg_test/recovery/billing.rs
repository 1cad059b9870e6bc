//! The billing example of `docs/guarantees.md`, under outages, crashes, clock changes and failover.

use chime_harness::{Fault, Session, start_server_with_fixtures};

const SUBSCRIPTION_COUNT: usize = 200;

fn get_billing_example() -> &'static str {
    let page = include_str!("../../docs/guarantees.md");
    let (_, section) = page.split_once("## Example: monthly billing").unwrap();
    let (_, block) = section.split_once("```sql").unwrap();
    block.split_once("```").unwrap().0
}

#[track_caller]
fn wait_until_billed(db: &mut Session, run_count: usize, period_count: usize) {
    db.wait_for_status(
        "billing",
        "run_count, failure_count",
        &format!("{run_count}|0"),
    );
    assert_eq!(
        db.query_text("SELECT count(DISTINCT period), count(*) FROM invoice"),
        format!("{period_count}|{}", period_count * SUBSCRIPTION_COUNT)
    );
    // A duplicate invoice would violate the primary key and be recorded as an error.
    assert_eq!(
        db.query_text("SELECT return_message FROM cron.job_run_details WHERE failure = 'error'"),
        ""
    );
}

#[test]
fn billing_writes_one_invoice_for_each_period() {
    let (server, mut db) = start_server_with_fixtures("");
    server.move_clock_to("2040-01-01 00:30");
    db.execute(get_billing_example());
    db.execute(&format!(
        "INSERT INTO subscription SELECT generate_series(1, {SUBSCRIPTION_COUNT}), 10, '2040-01-01';
         CREATE FUNCTION block_billing() RETURNS trigger LANGUAGE plpgsql
             AS $$ BEGIN PERFORM wait_at_row_barrier('billing'); RETURN NULL; END $$;
         CREATE TRIGGER block_billing AFTER INSERT ON invoice EXECUTE FUNCTION block_billing()"
    ));
    db.open_row_barrier("billing");
    db = server.restart_with_clock_at("2040-01-01 01:20");
    wait_until_billed(&mut db, 1, 1);

    let block_run_in_month = |db: &mut Session, month: usize| {
        db.execute("DELETE FROM open_row_barrier");
        server.move_clock_to(&format!("2040-{month}-01 01:00"));
        db.wait_for_status("billing", "state", "running");
    };
    for (month, fault) in (2..).zip(Fault::ALL) {
        block_run_in_month(&mut db, month);
        db = fault.inject(&server, db);
        db.open_row_barrier("billing");
        wait_until_billed(&mut db, month, month);
    }

    server.move_clock_to("2040-06-01 00:30");
    db.wait_for_logged_timed_runs();
    server.move_clock_to("2040-06-01 01:30");
    db.wait_for_logged_timed_runs();
    wait_until_billed(&mut db, 6, 6);

    block_run_in_month(&mut db, 7);
    let standby = server.start_standby();
    let mut promoted_standby = standby.connect_as_superuser();
    promoted_standby.wait_for_replay(&mut db);
    server.stop("immediate");
    promoted_standby.execute("SELECT pg_promote()");
    promoted_standby.open_row_barrier("billing");
    wait_until_billed(&mut promoted_standby, 7, 7);

    promoted_standby = standby.restart_with_clock_at("2041-07-01 01:20");
    wait_until_billed(&mut promoted_standby, 8, 19);
}
