//! The cost of each operation at a typical size and at ten times that size, on a server with a
//! million history rows.

use chime_harness::{Server, Session};

use crate::setup::{
    self, CronMode, INSERT_COMMAND_SQL, WORKER_SETTINGS, measure_seconds, wait_for_recorded_runs,
};

const ROLE_COUNT: usize = 50;
const DATABASE_COUNT: usize = 12;
const IDLE_SCHEDULE_SQL: &str = "format('%s %s 29 2 *', n % 60, n % 24)";
const UNSCHEDULE_ALL_SQL: &str = "SELECT count(cron.unschedule(jobid)) FROM cron.job";

struct Bench {
    admin: Session,
    databases: Vec<Session>,
    _server: Server,
}

/// Runs an operation at the given size, and returns the elapsed seconds.
type Case = fn(&mut Bench, usize) -> f64;

const CASES: [(&str, usize, Case); 14] = [
    ("schedule", 1_000, |bench, size| {
        measure_seconds(|| bench.schedule_idle_jobs(size))
    }),
    ("unschedule", 1_000, |bench, size| {
        bench.measure_on_idle_jobs(size, UNSCHEDULE_ALL_SQL)
    }),
    ("configure", 1_000, |bench, size| {
        bench.measure_on_idle_jobs(
            size,
            r#"SELECT count(cron.configure(jobname, '{"retries": 3}')) FROM cron.job"#,
        )
    }),
    ("job_status", 1_000, |bench, size| {
        bench.measure_on_idle_jobs(size, "SELECT * FROM cron.job_status")
    }),
    ("submit, the calls", 1_000, |bench, size| {
        let since = bench.get_current_time();
        let elapsed_seconds = measure_seconds(|| bench.submit_runs(size));
        wait_for_recorded_runs(&mut bench.admin, size, &since);
        elapsed_seconds
    }),
    ("submit, until all have run", 1_000, |bench, size| {
        let since = bench.get_current_time();
        bench.submit_runs(size);
        wait_for_recorded_runs(&mut bench.admin, size, &since)
    }),
    (
        "emit to one job, until all have run",
        1_000,
        |bench, size| {
            bench.admin.execute(
                "SELECT cron.schedule('listener', 'on ping', 'INSERT INTO target VALUES (1)')",
            );
            let since = bench.get_current_time();
            bench.admin.execute(&format!(
                "SELECT sum(cron.emit('ping', to_jsonb(n))) FROM generate_series(1, {size}) n"
            ));
            wait_for_recorded_runs(&mut bench.admin, size, &since)
        },
    ),
    ("a chain: scheduling its steps", 100, |bench, size| {
        measure_seconds(|| bench.schedule_chain(size))
    }),
    ("a chain: running it", 100, |bench, size| {
        bench.schedule_chain(size);
        bench.wait_for_empty_requests();
        let since = bench.get_current_time();
        bench.admin.execute("SELECT cron.run_now('job 1')");
        wait_for_recorded_runs(&mut bench.admin, size, &since)
    }),
    ("next_runs, rows", 10_000, |bench, size| {
        let sql = format!(
            r#"SELECT count(*) FROM cron.next_runs('*/5 9-17 * * 1-5', {size}, now(), '{{"timezone": "Europe/Berlin"}}')"#
        );
        measure_seconds(|| bench.admin.execute(&sql))
    }),
    ("jobs due at once", 1_000, |bench, size| {
        bench.measure_burst(size, INSERT_COMMAND_SQL, "NULL")
    }),
    ("failing jobs due at once", 1_000, |bench, size| {
        bench.measure_burst(size, "format('SELECT %s / 0', n)", "NULL")
    }),
    ("jobs of 50 roles due at once", 1_000, |bench, size| {
        bench.measure_burst(
            size,
            INSERT_COMMAND_SQL,
            &format!("'role_' || n % {ROLE_COUNT}"),
        )
    }),
    ("jobs in 12 databases due at once", 1_200, |bench, size| {
        let due_time = setup::get_future_timestamp(&mut bench.admin, 2.0 + size as f64 / 4_000.0);
        for session in &mut bench.databases {
            setup::schedule_inserts(
                session,
                size / DATABASE_COUNT,
                &setup::build_one_time_schedule(&due_time),
            );
        }
        let seconds_by_database = bench
            .databases
            .iter_mut()
            .map(|session| wait_for_recorded_runs(session, size / DATABASE_COUNT, &due_time));
        seconds_by_database.fold(0.0, f64::max)
    }),
];

/// If the environment variable `CASES` is set, runs only the cases whose label contains its value.
pub fn measure_operations() {
    let mut bench = Bench::new();
    println!(
        "{:<38} {:>8} {:>10} {:>14}",
        "microseconds each, median of 3", "size", "at size", "at ten times"
    );
    let label_filter = std::env::var("CASES").unwrap_or_default();
    for (label, size, case) in CASES
        .into_iter()
        .filter(|(label, _, _)| label.contains(&label_filter))
    {
        print_row(label, size, |size| {
            let elapsed_seconds = case(&mut bench, size);
            bench.delete_jobs();
            elapsed_seconds
        });
    }
    drop(bench);
    if label_filter.is_empty() {
        measure_pg_cron_operations();
    }
}

fn print_row(label: &str, size: usize, mut case: impl FnMut(usize) -> f64) {
    let [typical_cost, tenfold_cost] = [size, 10 * size].map(|size| {
        setup::compute_median((0..3).map(|_| 1e6 * case(size) / size as f64).collect())
    });
    println!("{label:<38} {size:>8} {typical_cost:>10.1} {tenfold_cost:>14.1}");
}

/// Measures `cron.schedule` and `cron.unschedule` of pg_cron.
fn measure_pg_cron_operations() {
    let (_server, mut admin) = setup::start_pg_cron(CronMode::Connections);
    for (label, operation_index) in [("pg_cron: schedule", 0), ("pg_cron: unschedule", 1)] {
        print_row(label, 1_000, |size| {
            let schedule_seconds =
                measure_seconds(|| setup::schedule_inserts(&mut admin, size, IDLE_SCHEDULE_SQL));
            [
                schedule_seconds,
                measure_seconds(|| admin.execute(UNSCHEDULE_ALL_SQL)),
            ][operation_index]
        });
    }
}

impl Bench {
    fn new() -> Self {
        let (server, mut admin) = setup::start_pg_chime(WORKER_SETTINGS);
        let create_database = |n| {
            let mut session = server.create_database(&format!("database_{n}"));
            session.execute(setup::CREATE_TARGET_TABLE);
            session
        };
        let databases = (0..DATABASE_COUNT).map(create_database).collect();
        for n in 0..ROLE_COUNT {
            admin.execute(&format!("CREATE ROLE role_{n} LOGIN"));
        }
        admin.execute(
            "INSERT INTO cron.job_run_details (jobid, database, username, command, status, return_message, start_time, end_time)
             SELECT n % 1000, 'postgres', 'postgres', 'SELECT 1', 'succeeded', '1 row', at, at
             FROM generate_series(1, 1000000) n, LATERAL (SELECT now() - '20 days'::interval + n * '1 s'::interval) old (at)",
        );
        admin.execute("VACUUM ANALYZE");
        admin.execute("CHECKPOINT");
        Self {
            admin,
            databases,
            _server: server,
        }
    }

    fn get_current_time(&mut self) -> String {
        setup::get_future_timestamp(&mut self.admin, 0.0)
    }

    fn wait_for_empty_requests(&mut self) {
        self.admin
            .wait_until_true("NOT EXISTS (SELECT FROM cron.request)");
    }

    fn delete_jobs(&mut self) {
        self.admin.execute("DELETE FROM cron.job");
        self.wait_for_empty_requests();
    }

    fn schedule_idle_jobs(&mut self, size: usize) {
        setup::schedule_inserts(&mut self.admin, size, IDLE_SCHEDULE_SQL);
    }

    fn measure_on_idle_jobs(&mut self, size: usize, sql: &str) -> f64 {
        self.schedule_idle_jobs(size);
        self.wait_for_empty_requests();
        measure_seconds(|| self.admin.execute(sql))
    }

    fn submit_runs(&mut self, size: usize) {
        self.admin.execute(&format!(
            "SELECT count(cron.submit({INSERT_COMMAND_SQL})) FROM generate_series(1, {size}) n"
        ));
    }

    fn schedule_chain(&mut self, size: usize) {
        let schedule = r#"CASE n WHEN 1 THEN 'manual' ELSE format('after "job %s"', n - 1) END"#;
        setup::schedule_inserts(&mut self.admin, size, schedule);
    }

    fn measure_burst(&mut self, size: usize, command: &str, role: &str) -> f64 {
        let due_time = setup::get_future_timestamp(&mut self.admin, 1.5 + size as f64 / 4_000.0);
        self.admin.execute(&format!(
            "SELECT count(cron.schedule_in_database('job ' || n, {}, {command}, 'postgres', {role}))
             FROM generate_series(1, {size}) n",
            setup::build_one_time_schedule(&due_time)
        ));
        wait_for_recorded_runs(&mut self.admin, size, &due_time)
    }
}
