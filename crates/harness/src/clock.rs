//! Moves the scheduler's clock through `cron.test_clock_offset`. Only test builds have this
//! setting, and it does not affect `now()` in SQL.

use crate::server::Server;
use crate::session::Session;

const CLOCK_OFFSET_SETTING: &str = "cron.test_clock_offset";

impl Server {
    /// Sets the scheduler's clock to `time`. Open sessions see it from their next statement.
    pub fn move_clock_to(&self, time: &str) {
        self.reload_setting(CLOCK_OFFSET_SETTING, &self.compute_clock_offset(time));
    }

    /// Simulates an outage that lasts until `time`: stops the server, and starts it with the
    /// scheduler's clock at `time`. Returns a new superuser session.
    pub fn restart_with_clock_at(&self, time: &str) -> Session {
        let offset = self.compute_clock_offset(time);
        self.stop("fast");
        self.configure(&format!("{CLOCK_OFFSET_SETTING} = {offset}"));
        self.start();
        self.connect_as_superuser()
    }

    /// Returns the number of seconds from the real time to `time`, rounded up.
    fn compute_clock_offset(&self, time: &str) -> String {
        self.connect_as_superuser().query_text(&format!(
            "SELECT ceil(extract(epoch FROM timestamptz '{time}' - clock_timestamp()))::integer"
        ))
    }
}
