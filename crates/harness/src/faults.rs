//! Fault injection: kills or terminates processes of a test server.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::server::Server;
use crate::session::Session;
use crate::wait::wait_until;

/// `Kill*` sends SIGKILL, which causes crash recovery. `Terminate*` calls `pg_terminate_backend`.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    KillExecutor,
    KillScheduler,
    KillPostmaster,
    TerminateScheduler,
    TerminateLauncher,
}

impl Fault {
    pub const ALL: [Self; 5] = [
        Self::KillExecutor,
        Self::KillScheduler,
        Self::KillPostmaster,
        Self::TerminateScheduler,
        Self::TerminateLauncher,
    ];

    /// Injects the fault into `server`, and returns a new superuser session once it accepts
    /// connections. The database of `session` must have active runs, so that the target exists.
    pub fn inject(self, server: &Server, mut session: Session) -> Session {
        match self {
            Self::KillExecutor => kill_worker(&mut session, "executor"),
            Self::KillScheduler => kill_worker(&mut session, "scheduler"),
            Self::KillPostmaster => kill_and_restart_postmaster(server),
            Self::TerminateScheduler => terminate_workers(&mut session, "scheduler"),
            Self::TerminateLauncher => terminate_workers(&mut session, "launcher"),
        }
        server.connect_as_superuser()
    }
}

impl Server {
    /// Like `Session::wait_for_result`, but reconnects for each poll, so the server may crash.
    #[track_caller]
    pub fn wait_for_result_across_crashes(&self, sql: &str, expected: &str) {
        wait_until(|| match self.connect_as_superuser().try_query_text(sql) {
            Ok(rows) if rows == expected => Ok(()),
            result => Err(format!("{sql}\nreturned {result:?}, expected {expected:?}")),
        });
    }
}

/// Sends `signal` to process `pid`. Returns false if `kill` fails.
pub fn send_signal(pid: i32, signal: Signal) -> bool {
    kill(Pid::from_raw(pid), signal).is_ok()
}

/// Returns the SQL after `FROM` that selects the `pg_stat_activity` rows of `worker_type`:
/// `launcher`, `scheduler` or `executor`. It ends in a condition, so the caller can append `AND`.
pub fn build_worker_from_clause(worker_type: &str) -> String {
    format!("pg_stat_activity WHERE backend_type = 'pg_chime {worker_type}'")
}

/// Kills a worker of `worker_type` in the database of `session`. The worker may exit normally
/// before the signal arrives, so this retries until crash recovery disconnects `session`.
fn kill_worker(session: &mut Session, worker_type: &str) {
    let sql = format!(
        "SELECT pid FROM {} AND datname = current_database() LIMIT 1",
        build_worker_from_clause(worker_type)
    );
    wait_until(|| match session.try_query_text(&sql) {
        Err(_) => Ok(()),
        Ok(pid) => {
            let was_sent = pid
                .parse()
                .is_ok_and(|pid| send_signal(pid, Signal::SIGKILL));
            Err(format!(
                "the server has not crashed; SIGKILL sent to {worker_type}: {was_sent}"
            ))
        }
    });
}

fn terminate_workers(session: &mut Session, worker_type: &str) {
    session.wait_until_true(&format!(
        "bool_or(pg_terminate_backend(pid)) FROM {}",
        build_worker_from_clause(worker_type)
    ));
}

fn kill_and_restart_postmaster(server: &Server) {
    assert!(send_signal(server.read_postmaster_pid(), Signal::SIGKILL));
    // The data directory is the working directory of every server process.
    let data_directory = server.data_directory();
    wait_until(|| {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes
            .find(|process| {
                fs::read_link(process.path().join("cwd")).is_ok_and(|cwd| cwd == data_directory)
            })
            .map_or(Ok(()), |process| Err(format!("{process:?} has not exited")))
    });
    // PostgreSQL treats the lock files as valid until the killed postmaster is reaped.
    fs::remove_file(data_directory.join("postmaster.pid")).unwrap();
    fs::remove_file(server.directory().join(".s.PGSQL.5432.lock")).unwrap();
    server.start();
}
