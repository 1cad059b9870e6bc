//! Which shared library holds a function's code, and what calling it may do beyond the transaction.

use std::ffi::c_int;

use pgrx::pg_sys::{self, SysCacheIdentifier as Cache};

use super::Oid;
use super::catalog::{read_cached_row, read_function_column, to_valid_oid};

/// The name of this shared library.
pub(super) const OWN_LIBRARY: &str = "pg_chime";

/// Columns of `pg_language`, which pgrx does not bind.
const LANGUAGE_IS_TRUSTED_COLUMN: i16 = 5;
const LANGUAGE_HANDLER_COLUMN: i16 = 6;

/// Libraries that are known to keep no observable state between calls.
const STATELESS_LIBRARIES: [&str; 14] = [
    "plpgsql",
    OWN_LIBRARY,
    "btree_gin",
    "btree_gist",
    "citext",
    "cube",
    "dict_snowball",
    "hstore",
    "ltree",
    "pg_trgm",
    "pgcrypto",
    "unaccent",
    "uuid-ossp",
    "vector",
];
/// Prefixes of other libraries whose volatile functions are known to act only within the database.
const LOCAL_LIBRARY_PREFIXES: [&str; 9] = [
    "amcheck",
    "citus",
    "pg_buffercache",
    "pg_prewarm",
    "pg_stat",
    "pgstattuple",
    "postgis",
    "tablefunc",
    "timescaledb",
];
/// Result types of C functions that the server calls for its own purposes.
const CALLBACK_TYPES: [Oid; 6] = [
    pg_sys::TRIGGEROID,
    pg_sys::INTERNALOID,
    pg_sys::INDEX_AM_HANDLEROID,
    pg_sys::TABLE_AM_HANDLEROID,
    pg_sys::TSM_HANDLEROID,
    pg_sys::LANGUAGE_HANDLEROID,
];

/// The library of a function in C, or of a function's procedural language.
pub struct FunctionLibrary {
    pub name: String,
    /// Whether the function's declaration allows it to act outside the database.
    is_unrestricted: bool,
}

impl FunctionLibrary {
    /// `None` for a built-in or SQL function.
    pub fn find(function: Oid) -> Option<Self> {
        // SAFETY: each closure takes its cache's row type, and each column is read as its own type.
        unsafe {
            let read_function = |proc: &pg_sys::FormData_pg_proc, tuple| {
                let path: Option<String> =
                    read_function_column(tuple, pg_sys::Anum_pg_proc_probin, pg_sys::TEXTOID);
                let arguments = proc.proargtypes.values.as_slice(proc.pronargs as usize);
                // The handler of DO blocks takes `internal` and returns `void`.
                let is_callback = CALLBACK_TYPES.contains(&proc.prorettype)
                    || (arguments.contains(&pg_sys::INTERNALOID)
                        && proc.prorettype != pg_sys::VOIDOID);
                let is_volatile = proc.provolatile as u8 == pg_sys::PROVOLATILE_VOLATILE;
                (path, proc.prolang, is_volatile && !is_callback)
            };
            let (path, language, is_unrestricted) =
                read_cached_row(Cache::PROCOID, function, read_function)?;
            if let Some(path) = path {
                let name = path.rsplit('/').next()?.to_owned();
                return Some(Self {
                    name,
                    is_unrestricted,
                });
            }
            let read_language = |_: &Oid, tuple| {
                [LANGUAGE_IS_TRUSTED_COLUMN, LANGUAGE_HANDLER_COLUMN].map(|column| {
                    pg_sys::SysCacheGetAttr(Cache::LANGOID as c_int, tuple, column, &mut false)
                        .value()
                })
            };
            let [is_trusted, handler] = read_cached_row(Cache::LANGOID, language, read_language)?;
            let name = Self::find(to_valid_oid((handler as u32).into())?)?.name;
            Some(Self {
                name,
                is_unrestricted: is_trusted as u8 == 0,
            })
        }
    }

    /// Whether `function` is implemented in this shared library.
    pub fn is_own_function(function: Oid) -> bool {
        Self::find(function).is_some_and(|library| library.name == OWN_LIBRARY)
    }

    pub fn may_keep_state(&self) -> bool {
        // Conversions between encodings are named like `utf8_and_iso8859_1`.
        !STATELESS_LIBRARIES.contains(&self.name.as_str()) && !self.name.contains("_and_")
    }

    pub fn may_have_external_effects(&self) -> bool {
        let is_local = |prefix: &&str| self.name.starts_with(prefix);
        self.is_unrestricted
            && self.may_keep_state()
            && !LOCAL_LIBRARY_PREFIXES.iter().any(is_local)
    }
}
