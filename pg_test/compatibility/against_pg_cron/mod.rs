//! Migration of databases created by the real pg_cron 1.4, which must be installed.

mod dump;
mod migration;
mod schedules;
mod user_objects;

use chime_harness::Server;

/// Starts a server with pg_cron. Its jobs use background workers, because the server has no TCP
/// port for pg_cron to connect to.
fn start_pg_cron_server() -> Server {
    let server = Server::initialize();
    server.configure("shared_preload_libraries = 'pg_cron'\ncron.use_background_workers = on");
    server.start();
    server
        .connect_as_superuser()
        .execute("CREATE EXTENSION pg_cron");
    server
}

/// Changes pg_cron's schema to that of `version`: 1.5 or 1.6, whose schemas are identical.
fn emulate_pg_cron_version(server: &Server, version: &str) {
    server.connect_as_superuser().execute(&format!(
        "ALTER TABLE cron.job ALTER jobname TYPE text;
         ALTER EXTENSION pg_cron DROP FUNCTION cron.unschedule(name);
         DROP FUNCTION cron.unschedule(name);
         CREATE FUNCTION cron.unschedule(job_name text) RETURNS boolean
             LANGUAGE c STRICT AS '$libdir/pg_cron', 'cron_unschedule_named';
         ALTER EXTENSION pg_cron ADD FUNCTION cron.unschedule(text);
         UPDATE pg_extension SET extversion = '{version}' WHERE extname = 'pg_cron'"
    ));
}

/// Restarts `server` with `settings`, and with pg_chime preloaded instead of pg_cron.
fn restart_with_pg_chime(server: &Server, settings: &str) {
    server.stop("fast");
    server.configure(&format!(
        "shared_preload_libraries = 'pg_chime'\n{settings}"
    ));
    server.start();
}

/// Returns the schema, data and grants as SQL, without the `\restrict` lines, to which newer
/// versions of pg_dump add a random key.
fn dump_database(server: &Server) -> String {
    let text = server.run_program("pg_dump", &["--create"]);
    let lines = text.lines().filter(|line| !line.contains("restrict "));
    lines.collect::<Vec<_>>().join("\n")
}
