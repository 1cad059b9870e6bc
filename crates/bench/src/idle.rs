//! The overhead of a scheduler when no job is due.

use std::time::Duration;

use chime_harness::{Server, Session};

use crate::setup::{self, CronMode, WORKER_SETTINGS, compute_median, print_result};

/// Longer than the scheduler's poll interval, so that the measurement includes one poll.
const MEASUREMENT_SECONDS: u64 = 65;

/// Returns the CPU seconds of the running processes whose title contains `name`, plus those of all
/// exited children of the postmaster.
fn read_cpu_seconds(server: &Server, name: &str) -> f64 {
    let read_field = |path: String, index: usize| -> f64 {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        text.split_whitespace()
            .nth(index)
            .map_or(0.0, |value| value.parse().unwrap())
    };
    let running_seconds = setup::find_processes(server, name)
        .into_iter()
        .map(|pid| read_field(format!("/proc/{pid}/schedstat"), 0) / 1e9);
    let exited_seconds = [15, 16].map(|index| {
        read_field(
            format!("/proc/{}/stat", server.read_postmaster_pid()),
            index,
        ) / 100.0
    });
    running_seconds.chain(exited_seconds).sum()
}

pub fn measure_idle_cpu() {
    let mut schedulers: [(&str, (Server, Session)); 2] = [
        ("pg_cron", setup::start_pg_cron(CronMode::Connections)),
        ("pg_chime", setup::start_pg_chime(WORKER_SETTINGS)),
    ];
    for (_, (server, admin)) in &mut schedulers {
        // Autovacuum workers would add to the CPU time of the exited processes.
        server.reload_setting("autovacuum", "off");
        admin.execute(&format!(
            "INSERT INTO cron.job (jobname, schedule, command, nodeport)
             SELECT 'job ' || n, '0 0 29 2 *', {}, 5432 FROM generate_series(1, 100000) n",
            setup::INSERT_COMMAND_SQL
        ));
    }
    std::thread::sleep(Duration::from_secs(10));
    for (label, edits_jobs) in [
        ("100,000 jobs not due", false),
        ("and one edited each second", true),
    ] {
        let cpu_before = schedulers
            .each_ref()
            .map(|(name, (server, _))| read_cpu_seconds(server, name));
        let elapsed = setup::measure_seconds(|| {
            for second in 1..=if edits_jobs {
                MEASUREMENT_SECONDS / 2
            } else {
                MEASUREMENT_SECONDS
            } {
                for (_, (_, admin)) in schedulers.iter_mut().filter(|_| edits_jobs) {
                    admin.execute(&format!(
                        "SELECT cron.alter_job({second}, '{second} 0 29 2 *')"
                    ));
                }
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        for ((name, (server, _)), cpu_before) in schedulers.iter().zip(cpu_before) {
            let cpu_percent = 100.0 * (read_cpu_seconds(server, name) - cpu_before) / elapsed;
            print_result(
                &format!("{label}, {name}"),
                format_args!("{cpu_percent:6.3}% of a core"),
            );
        }
    }
}

pub fn measure_foreground_overhead() {
    let baseline_server = Server::initialize();
    baseline_server.configure("shared_preload_libraries = ''");
    baseline_server.start();
    let (pg_chime_server, mut admin) = setup::start_pg_chime(WORKER_SETTINGS);
    setup::schedule_inserts(&mut admin, 1_000, "'0 0 29 2 *'");
    let servers = [&baseline_server, &pg_chime_server];
    for server in servers {
        server.run_program("pgbench", &["-i", "-q", "-s", "4"]);
    }
    for script in ["tpcb-like", "select-only"] {
        let mut rates = [Vec::new(), Vec::new()];
        for round in 0..20 {
            // The order is ABBA, so that neither server is always measured first.
            let server_index = [0, 1, 1, 0][round % 4];
            rates[server_index].push(setup::run_pgbench(
                servers[server_index],
                &["-b", script, "-T", "2", "-c", "4"],
            ));
        }
        let [baseline_tps, pg_chime_tps] = rates.map(compute_median);
        let label = format!("pgbench {script}: without pg_chime, with it idle");
        print_result(
            &label,
            format_args!(
                "{baseline_tps:6.0} tps, {pg_chime_tps:.0} tps  {:.2} x",
                pg_chime_tps / baseline_tps
            ),
        );
    }
}
