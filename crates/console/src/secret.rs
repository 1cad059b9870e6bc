//! Random tokens: session ids, CSRF tokens and the login token.

use rand::distr::{Alphanumeric, SampleString};
use subtle::ConstantTimeEq;

const SECRET_LENGTH: usize = 32;

/// Implements neither `Debug` nor `Display`, so that a token cannot be printed by accident.
pub struct Secret(String);

impl Secret {
    pub fn generate() -> Self {
        Self(Alphanumeric.sample_string(&mut rand::rng(), SECRET_LENGTH))
    }

    /// Compares the token with `candidate` in constant time.
    pub fn matches(&self, candidate: &str) -> bool {
        self.0.as_bytes().ct_eq(candidate.as_bytes()).into()
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}
