//! Job and run ids as `bigint` values.

use chime_core::{JobId, RunId};

use crate::pg::datum::SqlNewtype;

macro_rules! impl_bigint {
    ($($id:ty),*) => {$(
        impl SqlNewtype for $id {
            type Base = i64;

            fn to_base(&self) -> i64 {
                self.0
            }

            fn from_base(base: i64) -> Self {
                Self(base)
            }
        }
    )*};
}

impl_bigint!(JobId, RunId);
