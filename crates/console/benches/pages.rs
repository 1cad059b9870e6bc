//! The HTTP response time of each page, with 10,000 jobs, a million runs and a password login.

#[allow(dead_code, reason = "only the tests use the other items")]
#[path = "../tests/console/process.rs"]
mod process;

use std::time::Instant;

use chime_harness::Server;

const SAMPLE_COUNT: usize = 15;

/// Every tenth job starts a flow whose other two steps are the next two jobs.
const CREATE_JOBS_SQL: &str = "
    SELECT cron.set_calendar('office');
    SELECT count(cron.schedule('job-' || n,
        CASE WHEN n % 10 IN (2, 3) THEN 'after job-' || n - 1
            ELSE format('%s %s * * *', n % 60, (extract(hour FROM now() AT TIME ZONE 'UTC') + 2 + n % 20) % 24) END,
        CASE WHEN n % 50 = 0 THEN 'SELECT 1 / 0' ELSE 'SELECT 1' END,
        jsonb_build_object('group', 'group-' || n % 40)))
    FROM generate_series(1, 10000) n";

const CREATE_HISTORY_SQL: &str = "
    INSERT INTO cron.job_run_details (jobid, runid, database, username, command, status, return_message,
        scheduled_time, start_time, end_time, attempt, first_runid, flow_runid)
    SELECT (n - 1) % 10000 + 1, n, 'postgres', 'alice', 'SELECT 1',
        CASE WHEN n % 37 = 0 THEN 'failed' ELSE 'succeeded' END, '1 row',
        due, due + interval '5 ms', due + (10 + n % 91) * interval '1 ms', 1, n,
        CASE WHEN n % 10 IN (2, 3) THEN n - n % 10 + 1 ELSE n END
    FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - (1000001 - n) * interval '1 s' AS due) d;
    SELECT setval('cron.runid_seq', 1000000)";

const PAGES: [&str; 13] = [
    "/",
    "/jobs",
    "/jobs?page=200",
    "/jobs?q=job-99",
    "/jobs?group=group-7&order=next",
    "/jobs?state=failing",
    "/jobs/5002",
    "/jobs/5002?before=500000",
    "/runs/505002",
    "/jobs/new",
    "/jobs/5001/edit",
    "/calendars",
    "/calendar?name=office&owner=alice",
];

fn main() {
    let server = Server::new("");
    let (mut admin, mut alice) = (server.connect_as_superuser(), server.create_role("alice"));
    alice.execute(CREATE_JOBS_SQL);
    admin.execute(CREATE_HISTORY_SQL);
    alice.execute("SELECT cron.run_now(jobid) FROM cron.job WHERE jobid % 50 = 0");
    admin.wait_for_result("SELECT sum(failure_count) FROM cron.job_status", "200");
    admin.execute("VACUUM ANALYZE");
    admin.execute("CHECKPOINT");
    admin.execute("ALTER ROLE alice PASSWORD 'secret'");
    let hba_rules = "local all alice scram-sha-256\nlocal all all trust\n";
    std::fs::write(server.data_directory().join("pg_hba.conf"), hba_rules).unwrap();
    server.reload_setting("log_connections", "off");

    let console = process::Console::start(&server, &[]);
    println!(
        "{:<10}{:<36}{:>10}{:>10}",
        "role", "page", "median ms", "worst ms"
    );
    // Row security changes the plans, so a superuser is timed too.
    for role in ["alice", "postgres"] {
        let client = console.log_in(role, "secret");
        for path in PAGES {
            let mut durations = [(); SAMPLE_COUNT].map(|()| {
                let start_time = Instant::now();
                let response = client.get(path);
                assert_eq!(response.status, 200, "{path}: {}", response.body);
                start_time.elapsed()
            });
            durations.sort();
            let (median, worst) = (
                durations[SAMPLE_COUNT / 2].as_millis(),
                durations[SAMPLE_COUNT - 1].as_millis(),
            );
            println!("{role:<10}{path:<36}{median:>10}{worst:>10}");
        }
    }
}
