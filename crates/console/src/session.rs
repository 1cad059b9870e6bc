//! Login sessions. They are kept in memory only, so stopping the console ends all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use crate::database::Credentials;
use crate::secret::Secret;

/// Bounds memory use. The limit is per role, so that one role cannot evict the sessions of another.
const MAX_SESSIONS_PER_ROLE: usize = 100;

pub struct Session {
    pub id: Secret,
    pub csrf_token: Secret,
    pub credentials: Credentials,
    /// Wall-clock time, because the monotonic clock does not advance during system suspend.
    expires_at: SystemTime,
}

impl Session {
    fn is_valid(&self) -> bool {
        SystemTime::now() < self.expires_at
    }
}

pub struct SessionStore {
    lifetime: Duration,
    sessions_by_id: Mutex<HashMap<String, Arc<Session>>>,
}

impl SessionStore {
    pub fn new(lifetime: Duration) -> Self {
        Self {
            lifetime,
            sessions_by_id: Mutex::default(),
        }
    }

    fn lock_sessions(&self) -> MutexGuard<'_, HashMap<String, Arc<Session>>> {
        self.sessions_by_id
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Creates a session for `credentials`. If the role already has `MAX_SESSIONS_PER_ROLE` sessions,
    /// evicts its oldest one.
    pub fn create(&self, credentials: Credentials) -> Arc<Session> {
        let mut sessions = self.lock_sessions();
        let role_sessions = sessions
            .values()
            .filter(|session| session.credentials.role == credentials.role);
        if role_sessions.clone().count() >= MAX_SESSIONS_PER_ROLE
            && let Some(oldest) = role_sessions
                .min_by_key(|session| session.expires_at)
                .cloned()
        {
            sessions.remove(oldest.id.expose());
        }
        let session = Arc::new(Session {
            id: Secret::generate(),
            csrf_token: Secret::generate(),
            credentials,
            expires_at: SystemTime::now() + self.lifetime,
        });
        sessions.insert(session.id.expose().to_owned(), Arc::clone(&session));
        session
    }

    /// Returns the session with this `id`, unless it has expired.
    pub fn find(&self, id: &str) -> Option<Arc<Session>> {
        self.lock_sessions()
            .get(id)
            .filter(|session| session.is_valid())
            .cloned()
    }

    pub fn remove(&self, session: &Session) {
        self.lock_sessions().remove(session.id.expose());
    }

    pub fn remove_expired(&self) {
        self.lock_sessions().retain(|_, session| session.is_valid());
    }
}
