//! Preconfigured servers, and SQL objects that record what runs did.

use crate::barrier::CREATE_ROW_BARRIER_SQL;
use crate::server::Server;
use crate::session::{Session, quote_literal};

/// A `postgresql.conf` line with enough worker slots that no run waits for one.
pub const MANY_WORKERS_SETTING: &str = "max_worker_processes = 24";

/// `record_effect(label)` inserts a row into `effect` that identifies the current run.
const CREATE_EFFECT_SQL: &str = "
    CREATE TABLE effect (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, label text, runid bigint,
        first_runid bigint, jobid bigint, scheduled_time timestamptz, attempt integer,
        recorded_at timestamptz DEFAULT clock_timestamp());
    CREATE FUNCTION record_effect(label text) RETURNS void LANGUAGE sql AS $$
        INSERT INTO public.effect (label, runid, first_runid, jobid, scheduled_time, attempt)
        SELECT label, runid, first_runid, jobid, scheduled_time, attempt FROM cron.current_run() $$;
    GRANT ALL ON effect TO PUBLIC";

/// Starts a server with `MANY_WORKERS_SETTING` and `settings`, and no fixtures.
pub fn start_server_with_workers(settings: &str) -> Server {
    Server::new(&format!("{MANY_WORKERS_SETTING}\n{settings}"))
}

/// Starts a server with `settings`, and returns it with a superuser session in a database that has
/// the objects of `Session::create_fixtures`.
pub fn start_server_with_fixtures(settings: &str) -> (Server, Session) {
    let server = Server::new(settings);
    let mut session = server.connect_as_superuser();
    session.create_fixtures();
    (server, session)
}

impl Session {
    /// Creates the table `effect`, the function `record_effect(label)`, and the row barriers.
    #[track_caller]
    pub fn create_fixtures(&mut self) {
        self.execute(&format!("{CREATE_EFFECT_SQL}; {CREATE_ROW_BARRIER_SQL}"));
    }

    /// Schedules a job whose command is `SELECT record_effect(name)`. Returns its `jobid`.
    #[track_caller]
    pub fn schedule_effect_job(&mut self, name: &str, schedule: &str, options: &str) -> i64 {
        let command = format!("SELECT record_effect({})", quote_literal(name));
        self.schedule_job_with_options(name, schedule, &command, options)
    }

    #[track_caller]
    pub fn count_effects(&mut self, label: &str) -> i64 {
        let label = quote_literal(label);
        self.query_i64(&format!(
            "SELECT count(*) FROM effect WHERE label = {label}"
        ))
    }

    /// Waits until `effect` has at least `min_count` rows with `label`.
    #[track_caller]
    pub fn wait_for_effects(&mut self, label: &str, min_count: i64) {
        let label = quote_literal(label);
        self.wait_until_true(&format!(
            "count(*) >= {min_count} FROM effect WHERE label = {label}"
        ));
    }

    /// Creates or replaces a row trigger that executes the PL/pgSQL statements `body` after each
    /// INSERT and UPDATE on `cron.job_run_details`.
    #[track_caller]
    pub fn create_history_trigger(&mut self, body: &str) {
        self.execute(&format!(
            "CREATE OR REPLACE FUNCTION handle_history_change() RETURNS trigger LANGUAGE plpgsql
                 AS $$BEGIN {body}; RETURN NEW; END$$;
             CREATE OR REPLACE TRIGGER on_history_change AFTER INSERT OR UPDATE ON cron.job_run_details
                 FOR EACH ROW EXECUTE FUNCTION handle_history_change()"
        ));
    }
}
