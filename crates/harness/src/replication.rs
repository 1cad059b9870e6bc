//! Physical standbys.

use crate::server::Server;
use crate::session::Session;

impl Server {
    /// Starts a streaming standby of this server, from a new base backup.
    pub fn start_standby(&self) -> Server {
        let standby = Server::without_data_directory();
        let host_option = format!("--host={}", self.directory().display());
        let pgdata_option = format!("--pgdata={}", standby.data_directory().display());
        standby.run_program(
            "pg_basebackup",
            &[&host_option, &pgdata_option, "-R", "-N", "-cfast"],
        );
        standby.configure_socket();
        standby.start();
        standby
    }
}

impl Session {
    /// Waits until the standby of this session has replayed all WAL that `primary` has flushed.
    #[track_caller]
    pub fn wait_for_replay(&mut self, primary: &mut Session) {
        let flush_lsn = primary.query_text("SELECT pg_current_wal_flush_lsn()");
        self.wait_until_true(&format!("pg_last_wal_replay_lsn() >= '{flush_lsn}'"));
    }
}
