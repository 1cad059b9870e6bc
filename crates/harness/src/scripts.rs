//! Runs SQL and shell scripts. Each function returns the script's standard error output, as `Ok`
//! if the exit status is zero and as `Err` otherwise.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use crate::project::get_project_path;
use crate::server::Server;

impl Server {
    /// Runs `script` in psql with `arguments`. The file is passed on standard input, because the
    /// server's operating system user may be unable to read the source tree.
    pub fn run_psql_script(&self, arguments: &[&str], script: &Path) -> Result<String, String> {
        let mut command = self.build_command("psql");
        command.args(["-X", "-f", "-"]).args(arguments);
        capture_stderr(command.stdin(File::open(script).unwrap()))
    }

    /// Runs `sql/from_pg_cron.sql` as the superuser in the database `postgres`.
    pub fn migrate_from_pg_cron(&self) -> Result<String, String> {
        self.run_psql_script(&[], &get_project_path("sql/from_pg_cron.sql"))
    }
}

/// Runs `scripts/install-pg-cron-alias` on `extension_directory`.
pub fn install_pg_cron_alias(extension_directory: &Path) -> Result<String, String> {
    let mut command = Command::new(get_project_path("scripts/install-pg-cron-alias"));
    capture_stderr(command.arg(extension_directory))
}

pub(crate) fn capture_stderr(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.success() {
        true => Ok(stderr),
        false => Err(stderr),
    }
}
