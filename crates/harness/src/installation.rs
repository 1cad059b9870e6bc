//! A copy of the PostgreSQL installation whose extension files a test can modify.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::project::{get_project_path, list_file_names};
use crate::scripts::{capture_stderr, install_pg_cron_alias};
use crate::server::Server;

/// A temporary copy of the installation under test, with pg_chime and without pg_cron.
pub struct Installation {
    _root: TempDir,
    pub bindir: PathBuf,
    pub extension_directory: PathBuf,
}

impl Installation {
    /// Copies the installation that `CHIME_BINDIR` belongs to.
    pub fn create() -> Self {
        let root = tempfile::tempdir_in("/tmp").unwrap();
        fs::set_permissions(root.path(), fs::Permissions::from_mode(0o755)).unwrap();
        let pg_config = Server::get_default_bindir().join("pg_config");
        let mut stage_command = Command::new(get_project_path("scripts/stage"));
        capture_stderr(stage_command.arg(&pg_config).arg(root.path())).unwrap();
        let get_source_and_copy = |option: &str| {
            let output = Command::new(&pg_config).arg(option).output().unwrap();
            let source = String::from_utf8(output.stdout).unwrap();
            let copy = root.path().join(source.trim().trim_start_matches('/'));
            (PathBuf::from(source.trim()), copy)
        };
        let (_, bindir) = get_source_and_copy("--bindir");
        let (source_pkglibdir, pkglibdir) = get_source_and_copy("--pkglibdir");
        let (source_sharedir, sharedir) = get_source_and_copy("--sharedir");
        let extension_directory = sharedir.join("extension");
        for name in list_file_names(&extension_directory, "pg_cron") {
            fs::remove_file(extension_directory.join(name)).unwrap();
        }
        for (source, destination) in [
            (source_pkglibdir, &pkglibdir),
            (source_sharedir.join("extension"), &extension_directory),
        ] {
            for name in list_file_names(&source, "pg_chime") {
                fs::copy(source.join(&name), destination.join(name)).unwrap();
            }
        }
        Self {
            _root: root,
            bindir,
            extension_directory,
        }
    }

    /// Like `create`, and installs the alias extension named `pg_cron`.
    pub fn create_with_alias() -> Self {
        let installation = Self::create();
        install_pg_cron_alias(&installation.extension_directory).unwrap();
        installation
    }

    /// Writes `contents` to the file `name` in `extension_directory`, readable by the server.
    pub fn write_extension_file(&self, name: &str, contents: &str) {
        let path = self.extension_directory.join(name);
        fs::write(&path, contents).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
    }

    /// Starts a server that preloads the library. Does not run `CREATE EXTENSION`.
    pub fn start_server(&self) -> Server {
        let server = Server::initialize_from(&self.bindir);
        server.start();
        server
    }
}
