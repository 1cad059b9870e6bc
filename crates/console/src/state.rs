//! The state shared by all requests.

use crate::database::Database;
use crate::origin::OriginPolicy;
use crate::secret::Secret;
use crate::session::SessionStore;

pub struct AppState {
    pub database: Database,
    pub origin_policy: OriginPolicy,
    pub sessions: SessionStore,
    /// The token in the link printed at startup. It is required to log in as a role that the server
    /// authenticates without a password.
    pub login_token: Secret,
}
