//! Server setup, workloads and measurement helpers that the sections share.

use std::time::{Duration, Instant};

use chime_harness::{Server, Session};

pub const WORKER_SETTINGS: &str = "max_worker_processes = 40";
pub const CREATE_TARGET_TABLE: &str =
    "CREATE TABLE target (n bigint); GRANT ALL ON target TO PUBLIC";
/// An SQL expression for the command of job `n`. Each job gets a distinct command text.
pub const INSERT_COMMAND_SQL: &str = "format('INSERT INTO target VALUES (%s)', n)";

#[derive(Clone, Copy)]
pub enum CronMode {
    Connections,
    Workers,
}

pub fn start_pg_chime(settings: &str) -> (Server, Session) {
    let server = Server::new(settings);
    let mut admin = server.connect_as_superuser();
    admin.execute(CREATE_TARGET_TABLE);
    (server, admin)
}

pub fn start_pg_cron(mode: CronMode) -> (Server, Session) {
    let server = Server::initialize();
    let workers = matches!(mode, CronMode::Workers);
    server.configure(&format!(
        "shared_preload_libraries = 'pg_cron'\n{WORKER_SETTINGS}\ncron.max_running_jobs = 32\n\
         cron.use_background_workers = {workers}\ncron.host = '{}'",
        server.directory().display()
    ));
    server.start();
    let mut admin = server.connect_as_superuser();
    admin.execute(&format!("CREATE EXTENSION pg_cron; {CREATE_TARGET_TABLE}"));
    (server, admin)
}

/// Schedules `job_count` jobs that each insert one row. `schedule` is an SQL expression that can
/// refer to the job number `n`.
pub fn schedule_inserts(session: &mut Session, job_count: usize, schedule: &str) {
    session.execute(&format!(
        "SELECT count(cron.schedule('job ' || n, {schedule}, {INSERT_COMMAND_SQL})) FROM generate_series(1, {job_count}) n"
    ));
}

/// Returns the server's current time plus `seconds`, as text.
pub fn get_future_timestamp(session: &mut Session, seconds: f64) -> String {
    session.query_text(&format!(
        "SELECT clock_timestamp() + {seconds} * interval '1 s'"
    ))
}

/// Returns an SQL literal for a schedule with one occurrence, at `time`.
pub fn build_one_time_schedule(time: &str) -> String {
    format!("$$at '{time}'$$")
}

/// Waits for `run_count` runs to end after `since`, and returns the seconds from `since` to the
/// last `end_time`. Polls at long intervals, to leave the CPUs to the measured workload.
pub fn wait_for_runs(session: &mut Session, run_count: usize, since: &str) -> f64 {
    session.execute(&format!("SELECT pg_sleep_until('{since}')"));
    let ended_runs = format!("FROM cron.job_run_details WHERE end_time >= '{since}'");
    let start_time = Instant::now();
    loop {
        std::thread::sleep(Duration::from_millis(300) + start_time.elapsed() / 3);
        if session.query_i64(&format!("SELECT count(*) {ended_runs}")) >= run_count as i64 {
            return session.query_f64(&format!(
                "SELECT extract(epoch FROM max(end_time) - '{since}') {ended_runs}"
            ));
        }
        assert!(
            start_time.elapsed().as_secs() < 900,
            "{run_count} runs did not end within 900 s"
        );
    }
}

/// Like `wait_for_runs`, but measures until the last run is visible in history, with a resolution
/// of 2%. Works only with pg_chime.
pub fn wait_for_recorded_runs(session: &mut Session, run_count: usize, since: &str) -> f64 {
    session.execute(&format!("SELECT pg_sleep_until('{since}')"));
    let elapsed = format!("extract(epoch FROM clock_timestamp() - '{since}')");
    let ended_runs =
        format!("SELECT count(*) FROM cron.job_run_details WHERE end_time >= '{since}'");
    session.execute("SET enable_seqscan = off");
    loop {
        let state = session.query_text(&format!(
            "SELECT max(runid) IS NULL, {elapsed} FROM cron.run_queue"
        ));
        let (is_idle, seconds) = state
            .split_once('|')
            .expect("the query should return two columns");
        let seconds: f64 = seconds
            .parse()
            .expect("the elapsed time should be a number");
        if is_idle == "t" && session.query_i64(&ended_runs) >= run_count as i64 {
            session.execute("RESET enable_seqscan");
            return seconds;
        }
        assert!(seconds < 900.0, "{run_count} runs did not end within 900 s");
        std::thread::sleep(Duration::from_secs_f64((seconds / 50.0).max(0.002)));
    }
}

pub fn measure_seconds(operation: impl FnOnce()) -> f64 {
    let start_time = Instant::now();
    operation();
    start_time.elapsed().as_secs_f64()
}

pub fn compute_median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

/// Runs pgbench with `arguments`, and returns its transactions per second.
pub fn run_pgbench(server: &Server, arguments: &[&str]) -> f64 {
    let output = server.run_program("pgbench", arguments);
    let rate = output
        .split("tps = ")
        .nth(1)
        .and_then(|suffix| suffix.split(' ').next());
    rate.and_then(|rate| rate.parse().ok())
        .expect("pgbench should print `tps = `")
}

/// Returns the PIDs of the postmaster's children whose process title contains `name`.
pub fn find_processes(server: &Server, name: &str) -> Vec<String> {
    let postmaster = server.read_postmaster_pid();
    let children =
        std::fs::read_to_string(format!("/proc/{postmaster}/task/{postmaster}/children")).unwrap();
    let has_name = |pid: &&str| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline"))
            .is_ok_and(|command_line| command_line.contains(name))
    };
    children
        .split_whitespace()
        .filter(has_name)
        .map(str::to_owned)
        .collect()
}

pub fn print_result(label: &str, value: std::fmt::Arguments) {
    println!("{label:<58} {value}");
}
