//! The recipes in `docs/flows.md`, executed as written.

use chime_harness::{get_project_path, read_sql_examples, start_server_with_workers};

/// Returns the SQL blocks under `heading` in `docs/flows.md`.
fn read_recipe(heading: &str) -> Vec<String> {
    let examples = read_sql_examples(&get_project_path("docs/flows.md")).into_iter();
    examples
        .filter(|example| example.heading == heading)
        .map(|example| example.sql)
        .collect()
}

#[test]
fn the_change_capture_recipe_prepares_each_new_table_and_does_not_loop() {
    let server = start_server_with_workers("");
    let mut admin = server.connect_as_superuser();
    admin.execute("CREATE ROLE developer LOGIN; GRANT CREATE ON SCHEMA public TO developer");
    admin.execute(&read_recipe("Recipe: prepare new tables for change capture").concat());
    let mut developer = server.connect("postgres", "developer");
    developer.execute("CREATE TABLE orders (id serial PRIMARY KEY)");
    developer.execute("CREATE TABLE \"Odd; name\" AS SELECT 1 AS n");
    developer
        .execute("CREATE TEMP TABLE temp_table (); BEGIN; CREATE TABLE rolled_back (); ROLLBACK");
    admin.wait_for_status(
        "capture",
        "state, run_count, failure_count",
        "scheduled|2|0",
    );
    admin.wait_for_timed_runs();
    admin.assert_query_eq("SELECT count(*) FROM cron.job_run_details", "2");
    admin.assert_query_eq(
        "SELECT relname, relreplident, has_table_privilege('change_reader', oid, 'SELECT') FROM pg_class
         WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1",
        "Odd; name|f|t\norders|f|t",
    );
}

#[test]
fn the_outbox_recipe_redelivers_a_request_until_the_sender_commits() {
    let server = start_server_with_workers("");
    let (mut admin, mut sender) = (server.connect_as_superuser(), server.connect_as_superuser());
    let [setup_sql, listen_sql, dequeue_sql, acknowledge_sql] =
        &read_recipe("Recipe: call an outside service")[..]
    else {
        panic!("expected four SQL blocks in the recipe");
    };
    admin.execute(setup_sql);
    sender.execute(listen_sql);
    admin.execute(r#"SELECT cron.emit('order_shipped', '{"order": 7}')"#);
    sender.wait_for_notification();
    let request = r#"1|{"order": 7}"#;
    sender.assert_query_eq(dequeue_sql, request);
    sender.execute("ROLLBACK");
    sender.assert_query_eq(dequeue_sql, request);
    sender.execute(acknowledge_sql);
    sender.assert_query_eq(dequeue_sql, "");
}
