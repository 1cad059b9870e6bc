//! Throughput when many jobs are due at the same time.

use chime_harness::Session;

use crate::setup::{self, CronMode, WORKER_SETTINGS, compute_median, print_result, wait_for_runs};

const BURST_SIZE: usize = 2_000;

type WaitFunction = fn(&mut Session, usize, &str) -> f64;

/// Returns the runs per second for `job_count` jobs, on a new server with no running executor.
fn measure_pg_chime_rate(settings: &str, job_count: usize) -> f64 {
    measure_pg_chime_rate_with(wait_for_runs, settings, job_count)
}

fn measure_pg_chime_rate_with(wait: WaitFunction, settings: &str, job_count: usize) -> f64 {
    let (_server, mut admin) = setup::start_pg_chime(settings);
    let due_time = setup::get_future_timestamp(&mut admin, 2.0 + job_count as f64 / 4_000.0);
    setup::schedule_inserts(
        &mut admin,
        job_count,
        &setup::build_one_time_schedule(&due_time),
    );
    admin.execute("CHECKPOINT");
    assert_eq!(
        admin.query_text(&format!("SELECT clock_timestamp() < '{due_time}'")),
        "t",
        "scheduling ended after the due time {due_time}"
    );
    measure_rate(wait, &mut admin, job_count, &due_time)
}

fn measure_pg_cron_rate(mode: CronMode) -> f64 {
    let (_server, mut admin) = setup::start_pg_cron(mode);
    let due_time = admin.query_text("SELECT date_trunc('minute', now() + '64 s')");
    let schedule = format!("to_char(timestamptz '{due_time}', 'FMMI FMHH24 * * *')");
    setup::schedule_inserts(&mut admin, BURST_SIZE, &schedule);
    measure_rate(wait_for_runs, &mut admin, BURST_SIZE, &due_time)
}

fn measure_rate(wait: WaitFunction, admin: &mut Session, job_count: usize, due_time: &str) -> f64 {
    let seconds = wait(admin, job_count, due_time);
    // Counts only the runs whose INSERT committed.
    admin.query_i64("SELECT count(DISTINCT n) FROM target") as f64 / seconds
}

fn measure_pgbench_insert_rate(client_count: &str) -> f64 {
    let (server, _admin) = setup::start_pg_chime("");
    std::fs::write(
        server.directory().join("insert.sql"),
        "INSERT INTO target VALUES (1)",
    )
    .unwrap();
    setup::run_pgbench(
        &server,
        &["-n", "-f", "insert.sql", "-T", "3", "-c", client_count],
    )
}

/// Interleaves the configurations, so that a temporary slowdown of the machine affects all of them.
pub fn compare_with_pg_cron() {
    let mut pg_cron_rates = [Vec::new(), Vec::new()];
    let [
        mut many_worker_rates,
        mut recorded_rates,
        mut default_rates,
        mut pgbench_rates,
    ] = [const { Vec::new() }; 4];
    for round in 0..6 {
        let mode = [CronMode::Connections, CronMode::Workers][round % 2];
        pg_cron_rates[round % 2].push(measure_pg_cron_rate(mode));
        many_worker_rates.extend([
            measure_pg_chime_rate(WORKER_SETTINGS, BURST_SIZE),
            measure_pg_chime_rate(WORKER_SETTINGS, BURST_SIZE),
        ]);
        recorded_rates.push(measure_pg_chime_rate_with(
            setup::wait_for_recorded_runs,
            WORKER_SETTINGS,
            BURST_SIZE,
        ));
        default_rates.push(measure_pg_chime_rate("", BURST_SIZE));
        pgbench_rates.push(measure_pgbench_insert_rate("16"));
    }
    let [connections, workers] = pg_cron_rates.map(compute_median);
    let best_pg_cron_rate = connections.max(workers);
    for (label, rate) in [
        ("pg_cron, connections", connections),
        ("pg_cron, background workers", workers),
        (
            "pgbench, the bare INSERT, 16 clients",
            compute_median(pgbench_rates),
        ),
        ("pg_chime, stock settings", compute_median(default_rates)),
        (
            "pg_chime, max_worker_processes = 40",
            compute_median(many_worker_rates),
        ),
        (
            "the same, until history shows the last run",
            compute_median(recorded_rates),
        ),
    ] {
        print_result(
            label,
            format_args!(
                "{rate:6.0} runs/s  {:5.1} x pg_cron",
                rate / best_pg_cron_rate
            ),
        );
    }
}

pub fn measure_scaling() {
    let (mut small_rates, mut large_rates) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        small_rates.extend([
            measure_pg_chime_rate(WORKER_SETTINGS, BURST_SIZE),
            measure_pg_chime_rate(WORKER_SETTINGS, BURST_SIZE),
        ]);
        large_rates.push(measure_pg_chime_rate(WORKER_SETTINGS, 100_000));
    }
    let (small_rate, large_rate) = (compute_median(small_rates), compute_median(large_rates));
    print_result(
        "2,000 jobs at once",
        format_args!("{small_rate:6.0} runs/s"),
    );
    print_result(
        "100,000 jobs at once",
        format_args!(
            "{large_rate:6.0} runs/s  {:3.0}% of that",
            100.0 * large_rate / small_rate
        ),
    );
}

pub fn measure_million_jobs() {
    let (server, mut admin) = setup::start_pg_chime(WORKER_SETTINGS);
    let insert_seconds = setup::measure_seconds(|| {
        admin.execute(&format!(
            "INSERT INTO cron.job (jobname, schedule, command)
             SELECT 'job ' || n, format('%s %s 29 2 *', n % 60, n % 24), {}
             FROM generate_series(1, 1000000) n",
            setup::INSERT_COMMAND_SQL
        ));
    });
    let mut peak_kilobytes = 0;
    let next_run_seconds = setup::measure_seconds(|| {
        while admin.query_text("SELECT EXISTS (SELECT FROM cron.request)") == "t" {
            for pid in setup::find_processes(&server, "pg_chime scheduler") {
                let status =
                    std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
                let private_kilobytes = status
                    .lines()
                    .find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
                peak_kilobytes =
                    peak_kilobytes.max(private_kilobytes.map_or(0, |size| size.parse().unwrap()));
            }
            std::thread::sleep(std::time::Duration::from_millis(500));
        }
    });
    assert_eq!(
        admin.query_i64("SELECT count(next_run) FROM cron.job_status"),
        1_000_000
    );
    print_result(
        "a million jobs: inserted in",
        format_args!("{insert_seconds:6.1} s"),
    );
    print_result(
        "then all have a next run in",
        format_args!("{next_run_seconds:6.1} s"),
    );
    print_result(
        "the scheduler's private memory, at most",
        format_args!("{:6.1} MB", f64::from(peak_kilobytes) / 1024.0),
    );
}
