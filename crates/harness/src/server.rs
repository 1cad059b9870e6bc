//! A temporary PostgreSQL server. It listens only on a Unix socket in its own directory, and is
//! stopped and deleted on drop.

use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use nix::unistd::{Uid, User, chown};
use tempfile::TempDir;

use crate::session::Session;
use crate::wait::wait_until;

pub struct Server {
    directory: TempDir,
    bindir: PathBuf,
}

/// Returns the user `nobody` if this process is root, because PostgreSQL cannot run as root.
fn get_server_user() -> Option<User> {
    Uid::effective().is_root().then(|| {
        User::from_name("nobody")
            .unwrap()
            .expect("the user nobody should exist")
    })
}

impl Server {
    /// Starts a server and creates the extension in the database `postgres`. `settings` are lines
    /// of `postgresql.conf`; other settings keep their defaults.
    pub fn new(settings: &str) -> Self {
        let server = Self::initialize();
        server.configure(settings);
        server.start();
        server
            .connect_as_superuser()
            .execute("CREATE EXTENSION pg_chime");
        server
    }

    /// Runs `initdb` and configures the server to preload the library. Does not start it.
    pub fn initialize() -> Self {
        Self::initialize_from(Self::get_default_bindir())
    }

    /// Like `initialize`, with the programs in `bindir`.
    pub fn initialize_from(bindir: impl Into<PathBuf>) -> Self {
        let mut server = Self::without_data_directory();
        server.bindir = bindir.into();
        let options = [
            "-U",
            "postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ];
        server.run_program("initdb", &options);
        server.configure("shared_preload_libraries = 'pg_chime'\ntimezone = 'UTC'");
        server.configure_socket();
        server
    }

    /// Creates only `directory()`, as a target for `pg_basebackup`. Call `configure_socket` once
    /// the data directory exists.
    pub fn without_data_directory() -> Self {
        let directory = tempfile::Builder::new()
            .prefix("chime")
            .tempdir_in("/tmp")
            .unwrap();
        if let Some(user) = get_server_user() {
            chown(directory.path(), Some(user.uid), Some(user.gid)).unwrap();
        }
        Self {
            directory,
            bindir: Self::get_default_bindir(),
        }
    }

    /// Makes the server listen only on a Unix socket in `directory()`. Overrides the address in a
    /// configuration that was copied from another server.
    pub fn configure_socket(&self) {
        let socket_directory = self.directory().display();
        self.configure(&format!(
            "listen_addresses = ''\nport = 5432\nunix_socket_directories = '{socket_directory}'"
        ));
    }

    /// The directory that contains the socket, the log and the data directory. The server can
    /// write to it.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub fn data_directory(&self) -> PathBuf {
        self.directory().join("data")
    }

    /// Returns the value of `CHIME_BINDIR`.
    pub fn get_default_bindir() -> PathBuf {
        std::env::var_os("CHIME_BINDIR")
            .expect("CHIME_BINDIR should be set; the Makefile sets it")
            .into()
    }

    /// Appends `settings` to `postgresql.conf`.
    pub fn configure(&self, settings: &str) {
        let file = fs::OpenOptions::new()
            .append(true)
            .open(self.data_directory().join("postgresql.conf"));
        writeln!(file.unwrap(), "{settings}").unwrap();
    }

    /// Sets `name` to `value`, reloads the configuration, and waits until the next statement of
    /// every session will see the change.
    pub fn reload_setting(&self, name: &str, value: &str) {
        self.configure(&format!("{name} = '{value}'"));
        let mut admin = self.connect_as_superuser();
        let load_time = admin.query_text("SELECT pg_conf_load_time()");
        admin.execute("SELECT pg_reload_conf()");
        admin.wait_until_true(&format!("pg_conf_load_time() > '{load_time}'"));
        // The postmaster accepts a new connection only after it has sent SIGHUP to all backends.
        drop(self.connect_as_superuser());
    }

    /// Returns a command that runs the program `name` from `bindir` as the server's operating
    /// system user, with the `PG*` environment variables set to this server.
    pub fn build_command(&self, name: &str) -> Command {
        let mut command = Command::new(self.bindir.join(name));
        command.current_dir(self.directory()).env_clear();
        command
            .env("PATH", "/usr/bin:/bin")
            .env("PGHOST", self.directory())
            .env("PGDATA", self.data_directory());
        command
            .env("PGPORT", "5432")
            .env("PGUSER", "postgres")
            .env("PGDATABASE", "postgres");
        if let Some(user) = get_server_user() {
            command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
        }
        command
    }

    /// Runs the program `name` with `arguments`, asserts that it succeeds, and returns its
    /// standard output.
    #[track_caller]
    pub fn run_program(&self, name: &str, arguments: &[&str]) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.build_command(name).args(arguments).output().unwrap();
        let stdout = String::from_utf8_lossy(&stdout).into_owned();
        assert!(
            status.success(),
            "{name} {arguments:?}: {stdout}{}",
            String::from_utf8_lossy(&stderr)
        );
        stdout
    }

    pub fn start(&self) {
        self.run_program("pg_ctl", &["start", "--wait", "--log=log"]);
    }

    /// Stops the server. `mode` is a shutdown mode of `pg_ctl`: `fast` or `immediate`.
    pub fn stop(&self, mode: &str) {
        self.run_program("pg_ctl", &["stop", "--wait", "-m", mode]);
    }

    /// Stops the server with `mode`, starts it, and returns a new superuser session.
    pub fn restart(&self, mode: &str) -> Session {
        self.stop(mode);
        self.start();
        self.connect_as_superuser()
    }

    pub fn read_postmaster_pid(&self) -> i32 {
        let contents = fs::read_to_string(self.data_directory().join("postmaster.pid")).unwrap();
        contents.lines().next().unwrap().parse().unwrap()
    }

    pub fn read_log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.directory().join("log")).unwrap_or_default())
            .into_owned()
    }

    /// Waits until the server log contains `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(|| {
            self.read_log()
                .contains(text)
                .then_some(())
                .ok_or(format!("the server log does not contain {text:?}"))
        });
    }

    pub fn try_connect(&self, database: &str, role: &str) -> Result<Session, postgres::Error> {
        let notices = Arc::default();
        let received_notices: Arc<std::sync::Mutex<Vec<_>>> = Arc::clone(&notices);
        let client = postgres::Config::new()
            .host_path(self.directory())
            .dbname(database)
            .user(role)
            .notice_callback(move |notice| received_notices.lock().unwrap().push(notice))
            .connect(postgres::NoTls)?;
        Ok(Session { client, notices })
    }

    /// Connects to `database` as `role`. Retries until the server accepts the connection, for
    /// example after crash recovery.
    #[track_caller]
    pub fn connect(&self, database: &str, role: &str) -> Session {
        wait_until(|| {
            self.try_connect(database, role)
                .map_err(|error| format!("{error:?}"))
        })
    }

    /// Connects to the database `postgres` as the superuser `postgres`.
    pub fn connect_as_superuser(&self) -> Session {
        self.connect("postgres", "postgres")
    }

    /// Creates `role` with only LOGIN and USAGE on the schema `cron`, and returns its session.
    pub fn create_role(&self, role: &str) -> Session {
        self.connect_as_superuser().execute(&format!(
            "CREATE ROLE \"{role}\" LOGIN; GRANT USAGE ON SCHEMA cron TO \"{role}\""
        ));
        self.connect("postgres", role)
    }

    /// Creates the database `name` with the extension, and returns a superuser session in it.
    pub fn create_database(&self, name: &str) -> Session {
        self.connect_as_superuser()
            .execute(&format!("CREATE DATABASE \"{name}\""));
        let mut session = self.connect(name, "postgres");
        session.execute("CREATE EXTENSION pg_chime");
        session
    }

    /// As `create_database`, with the server encoding `encoding`.
    pub fn create_database_with_encoding(&self, name: &str, encoding: &str) -> Session {
        let sql = format!("CREATE DATABASE \"{name}\" ENCODING {encoding} TEMPLATE template0");
        self.connect_as_superuser().execute(&sql);
        let mut session = self.connect(name, "postgres");
        session.execute("CREATE EXTENSION pg_chime");
        session
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // `pg_ctl` fails if the server is already stopped.
        let _ = self
            .build_command("pg_ctl")
            .args(["stop", "--wait", "-m", "immediate"])
            .output();
        if std::thread::panicking() {
            let log = self.read_log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!(
                "last lines of the server log:\n{}",
                lines[lines.len().saturating_sub(100)..].join("\n")
            );
        }
    }
}
