//! Waits on the checks of `cron.health()`.

use crate::session::{Session, quote_literal};

impl Session {
    /// Waits until `check_name` fails with a detail that matches the regular expression
    /// `detail_pattern`.
    #[track_caller]
    pub fn wait_for_failed_check(&mut self, check_name: &str, detail_pattern: &str) {
        let [check_name, detail_pattern] = [check_name, detail_pattern].map(quote_literal);
        self.wait_until_true(&format!(
            "EXISTS (SELECT FROM cron.health()
                 WHERE check_name = {check_name} AND NOT ok AND detail ~ {detail_pattern})"
        ));
    }

    /// Waits until every check passes.
    #[track_caller]
    pub fn wait_until_healthy(&mut self) {
        self.wait_for_result("SELECT * FROM cron.health() WHERE NOT ok", "");
    }
}
