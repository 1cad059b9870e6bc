//! The delay between the due time of a run and its start.

use chime_harness::Session;

use crate::setup::{self, CronMode, WORKER_SETTINGS, compute_median, print_result};

/// The command records its own start time, so both schedulers are measured the same way.
const CREATE_START_TIME_TABLE: &str =
    "CREATE TABLE run_start (at timestamptz DEFAULT clock_timestamp(), due timestamptz)";

/// Evaluates the SQL `aggregate`, in which `latency` is the start delay of a run in milliseconds.
fn query_latency_millis(admin: &mut Session, aggregate: &str) -> f64 {
    let aggregate = aggregate.replace("latency", "extract(epoch FROM at - due) * 1000");
    admin.query_f64(&format!("SELECT {aggregate} FROM run_start"))
}

const MEDIAN_LATENCY_SQL: &str = "percentile_cont(0.5) WITHIN GROUP (ORDER BY latency)";

pub fn measure_start_latency() {
    // pg_cron's resolution is one minute. The two jobs are due 30 s apart, so they do not compete.
    let (pg_cron_server, mut pg_cron_admin) = setup::start_pg_cron(CronMode::Connections);
    let (pg_chime_server, mut pg_chime_admin) = setup::start_pg_chime(WORKER_SETTINGS);
    for (admin, schedule, second) in [
        (&mut pg_cron_admin, "* * * * *", 0),
        (&mut pg_chime_admin, "30 * * * * ?", 30),
    ] {
        admin.execute(CREATE_START_TIME_TABLE);
        let due_time =
            format!("date_trunc('minute', now() + '15 s' - '{second} s'::interval) + '{second} s'");
        admin.execute(&format!(
            "SELECT cron.schedule('{schedule}', $$INSERT INTO run_start (due) VALUES ({due_time})$$)"
        ));
    }
    std::thread::sleep(std::time::Duration::from_secs(183));
    let (pg_cron_latency, pg_chime_latency) = (
        query_latency_millis(&mut pg_cron_admin, MEDIAN_LATENCY_SQL),
        query_latency_millis(&mut pg_chime_admin, MEDIAN_LATENCY_SQL),
    );
    print_result(
        "a single job each minute, pg_cron: median lateness",
        format_args!("{pg_cron_latency:6.2} ms"),
    );
    print_result(
        "the same, pg_chime",
        format_args!(
            "{pg_chime_latency:6.2} ms  {:.2} x pg_cron",
            pg_chime_latency / pg_cron_latency
        ),
    );
    print_result(
        "the same, pg_chime: least",
        format_args!(
            "{:6.2} ms",
            query_latency_millis(&mut pg_chime_admin, "min(latency)")
        ),
    );
    drop((pg_cron_server, pg_chime_server));
    measure_thousand_runs_per_second("together", 0, false);
    measure_thousand_runs_per_second("1 ms apart", 1, false);
    measure_thousand_runs_per_second("beside a long query", 0, true);
}

/// Each job is due `gap_millis` after the previous one; 0 is the worst case. With `holds_snapshot`,
/// an open snapshot, like that of a dump, prevents the removal of dead rows in the internal tables.
fn measure_thousand_runs_per_second(label: &str, gap_millis: u32, holds_snapshot: bool) {
    let (_server, mut admin) = setup::start_pg_chime(WORKER_SETTINGS);
    admin.execute(CREATE_START_TIME_TABLE);
    let start = setup::get_future_timestamp(&mut admin, 3.0);
    admin.execute(&format!(
        "SELECT count(cron.schedule('job ' || n, '1 second',
             'INSERT INTO run_start (due) SELECT scheduled_time FROM cron.current_run()',
             jsonb_build_object(
                 'start_at', timestamptz '{start}' + n * interval '{gap_millis} ms', 'max_runs', 60)))
         FROM generate_series(1, 1000) n"
    ));
    if holds_snapshot {
        admin.execute("SELECT pg_sleep(63)");
    } else {
        std::thread::sleep(std::time::Duration::from_secs(63));
    }
    admin.wait_until_true("NOT EXISTS (SELECT FROM cron.job_status WHERE state <> 'finished')");
    let missed_count = admin.query_i64("SELECT sum(missed_count) FROM cron.job_status");
    let run_count = admin.query_i64("SELECT count(*) FROM run_start");
    print_result(
        &format!("1,000 one-second jobs for a minute, {label}"),
        format_args!("{run_count:6} runs, {missed_count} missed"),
    );
    let [min_latency, median_latency, p99_latency] = [
        "min(latency)",
        MEDIAN_LATENCY_SQL,
        &MEDIAN_LATENCY_SQL.replace("0.5", "0.99"),
    ]
    .map(|aggregate| query_latency_millis(&mut admin, aggregate));
    print_result(
        "their lateness: least, median, p99",
        format_args!("{min_latency:6.2} ms, {median_latency:.1} ms, {p99_latency:.1} ms"),
    );
}

/// Alternates a plain INSERT and a `cron.submit` call, with 5 ms between them.
pub fn measure_submit_latency() {
    let (_server, mut admin) = setup::start_pg_chime(WORKER_SETTINGS);
    admin.execute(CREATE_START_TIME_TABLE);
    let pause = || std::thread::sleep(std::time::Duration::from_millis(5));
    let mut round_trips = Vec::new();
    for round in 0..1_100 {
        if round == 100 {
            round_trips.clear();
            admin.execute("DELETE FROM run_start");
        }
        round_trips.push(
            1_000.0 * setup::measure_seconds(|| admin.execute("INSERT INTO target VALUES (1)")),
        );
        pause();
        let send_time = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        admin.execute(&format!("SELECT cron.submit('INSERT INTO run_start VALUES (statement_timestamp(), to_timestamp({send_time}))')"));
        pause();
    }
    let (insert_millis, start_millis) = (
        compute_median(round_trips),
        query_latency_millis(&mut admin, MEDIAN_LATENCY_SQL),
    );
    print_result(
        "round trip of a durable one-row INSERT, median",
        format_args!("{insert_millis:6.3} ms"),
    );
    print_result(
        "from sending a submit to the run's start, median",
        format_args!(
            "{start_millis:6.3} ms  {:.2} x that",
            start_millis / insert_millis
        ),
    );
}
