//! Lookups in the system catalogs. A lookup outside a transaction panics.

use std::ffi::{CStr, c_int};

use pgrx::pg_sys::{self, SysCacheIdentifier as Cache};

use super::row::Row;
use super::value::{FromValue, Value};
use super::{Oid, Result, Text, raw, xact};

const ACCESS_SHARE: c_int = pg_sys::AccessShareLock as c_int;

/// Objects with a lower OID are built in.
pub const FIRST_USER_OID: Oid = Oid::from_u32(pg_sys::FirstNormalObjectId);

pub(super) fn to_valid_oid(oid: Oid) -> Option<Oid> {
    (oid != Oid::INVALID).then_some(oid)
}

/// Calls `read` with the row that has the key `oid` in the system cache `cache`.
///
/// # Safety
/// `Form` must be the row type of `cache`, and the cache must be keyed by OID.
pub(super) unsafe fn read_cached_row<Form, T>(
    cache: Cache::Type,
    oid: Oid,
    read: impl FnOnce(&Form, pg_sys::HeapTuple) -> T,
) -> Option<T> {
    xact::assert_in_transaction();
    // SAFETY: the tuple stays pinned until it is released.
    unsafe {
        let tuple = pg_sys::SearchSysCache1(cache as c_int, oid.into());
        let value = read(
            &*pg_sys::heap_tuple_get_struct::<Form>(tuple.as_mut()?),
            tuple,
        );
        pg_sys::ReleaseSysCache(tuple);
        Some(value)
    }
}

fn read_name(data: &pg_sys::NameData) -> String {
    // SAFETY: a name is always terminated.
    Text::from(unsafe { CStr::from_ptr(data.data.as_ptr()) }).into_string()
}

/// Returns `None` if `name` is too long: the server would truncate it, and it could then match
/// another name.
fn to_identifier(name: &str) -> Option<std::ffi::CString> {
    Some(Text::from(name).to_c_string())
        .filter(|name| name.count_bytes() < pg_sys::NAMEDATALEN as usize)
}

#[derive(Clone, Debug)]
pub struct Role {
    pub oid: Oid,
    pub name: String,
    pub is_superuser: bool,
    pub can_log_in: bool,
    pub can_create_databases: bool,
    pub bypasses_row_security: bool,
    pub connection_limit: i32,
}

impl Role {
    pub fn find_by_oid(oid: Oid) -> Option<Self> {
        let read = |role: &pg_sys::FormData_pg_authid, _| Self {
            oid,
            name: read_name(&role.rolname),
            is_superuser: role.rolsuper,
            can_log_in: role.rolcanlogin,
            can_create_databases: role.rolcreatedb,
            bypasses_row_security: role.rolbypassrls,
            connection_limit: role.rolconnlimit,
        };
        // SAFETY: the closure takes the row type of this cache.
        unsafe { read_cached_row(Cache::AUTHOID, oid, read) }
    }

    pub fn find_by_name(name: &str) -> Option<Self> {
        xact::assert_in_transaction();
        let name = to_identifier(name)?;
        // SAFETY: a lookup by a C string.
        Self::find_by_oid(unsafe { pg_sys::get_role_oid(name.as_ptr(), true) })
    }

    pub fn can_connect_to(&self, database: Oid) -> bool {
        xact::assert_in_transaction();
        let connect = pg_sys::ACL_CONNECT as pg_sys::AclMode;
        // SAFETY: a catalog lookup.
        #[cfg(feature = "pg15")]
        let result = unsafe { pg_sys::pg_database_aclcheck(database, self.oid, connect) };
        // SAFETY: a catalog lookup.
        #[cfg(not(feature = "pg15"))]
        let result = unsafe {
            pg_sys::object_aclcheck(pg_sys::DatabaseRelationId, database, self.oid, connect)
        };
        result == pg_sys::AclResult::ACLCHECK_OK
    }

    pub fn can_delete_from(&self, table: Oid) -> bool {
        xact::assert_in_transaction();
        let delete = pg_sys::ACL_DELETE as pg_sys::AclMode;
        // SAFETY: a catalog lookup.
        unsafe {
            pg_sys::pg_class_aclcheck(table, self.oid, delete) == pg_sys::AclResult::ACLCHECK_OK
        }
    }

    pub fn has_privileges_of(&self, role: Oid) -> bool {
        xact::assert_in_transaction();
        // SAFETY: a catalog lookup.
        unsafe { pg_sys::has_privs_of_role(self.oid, role) }
    }
}

pub fn get_current_role() -> Oid {
    let (mut role, mut flags) = (Oid::INVALID, 0);
    // SAFETY: unlike GetUserId, this may be called before a session has a user.
    unsafe { pg_sys::GetUserIdAndSecContext(&mut role, &mut flags) };
    role
}

pub fn is_superuser(role: Oid) -> bool {
    xact::assert_in_transaction();
    // SAFETY: a catalog lookup.
    unsafe { pg_sys::superuser_arg(role) }
}

pub struct Database {
    pub name: String,
    pub owner: Oid,
    pub allows_connections: bool,
    pub is_template: bool,
    pub connection_limit: i32,
}

impl Database {
    pub fn find_by_oid(oid: Oid) -> Option<Self> {
        let read = |database: &pg_sys::FormData_pg_database, _| Self {
            name: read_name(&database.datname),
            owner: database.datdba,
            allows_connections: database.datallowconn,
            is_template: database.datistemplate,
            connection_limit: database.datconnlimit,
        };
        // SAFETY: the closure takes the row type of this cache.
        unsafe { read_cached_row(Cache::DATABASEOID, oid, read) }
    }

    pub fn get_current() -> Self {
        Self::find_by_oid(get_current_database()).expect("the current database exists")
    }
}

pub fn get_current_database() -> Oid {
    // SAFETY: reads a global.
    unsafe { pg_sys::MyDatabaseId }
}

pub fn find_database_oid(name: &str) -> Result<Option<Oid>> {
    xact::assert_in_transaction();
    match to_identifier(name) {
        // SAFETY: a lookup by a C string.
        Some(name) => unsafe { raw::get_database_oid(name.as_ptr(), true).map(to_valid_oid) },
        None => Ok(None),
    }
}

/// Reads the rows of `catalog` that match `keys`, through `index` unless it is invalid. Shared
/// catalogs can be read without a database connection.
fn scan_catalog<T>(
    catalog: Oid,
    index: Oid,
    keys: &mut [pg_sys::ScanKeyData],
    read: impl Fn(&Row) -> T,
) -> Vec<T> {
    xact::assert_in_transaction();
    let mut rows = Vec::new();
    // SAFETY: each tuple is read before the next is fetched, and all that is opened is closed.
    unsafe {
        let table = pg_sys::table_open(catalog, ACCESS_SHARE);
        let (count, keys) = (keys.len() as c_int, keys.as_mut_ptr());
        let has_index = index != Oid::INVALID;
        let scan =
            pg_sys::systable_beginscan(table, index, has_index, std::ptr::null_mut(), count, keys);
        while let Some(tuple) = pg_sys::systable_getnext(scan).as_mut() {
            rows.push(read(&Row::new(tuple, (*table).rd_att)));
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(table, ACCESS_SHARE);
    }
    rows
}

/// Returns the OID of each database and whether it accepts connections.
pub fn list_databases() -> Vec<(Oid, bool)> {
    /// The `datconnlimit` that a failed DROP DATABASE leaves.
    const INVALID: i32 = -2;
    scan_catalog(pg_sys::DatabaseRelationId, Oid::INVALID, &mut [], |row| {
        let limit: i32 = row
            .get_value_at(pg_sys::Anum_pg_database_datconnlimit as c_int)
            .read();
        let allowed: bool = row
            .get_value_at(pg_sys::Anum_pg_database_datallowconn as c_int)
            .read();
        (row.get_value_at(1).read(), allowed && limit != INVALID)
    })
}

pub struct Extension {
    pub oid: Oid,
    pub version: String,
}

pub fn find_extension(name: &CStr) -> Option<Extension> {
    let mut key = pg_sys::ScanKeyData::default();
    // SAFETY: a name is compared no further than its terminator, as in the server's own lookup.
    unsafe {
        pg_sys::ScanKeyInit(
            &mut key,
            pg_sys::Anum_pg_extension_extname as i16,
            pg_sys::BTEqualStrategyNumber as u16,
            pg_sys::F_NAMEEQ.into(),
            name.as_ptr().into(),
        );
    }
    let read = |row: &Row| Extension {
        oid: row
            .get_value_at(pg_sys::Anum_pg_extension_oid as c_int)
            .read(),
        version: row
            .get_value_at(pg_sys::Anum_pg_extension_extversion as c_int)
            .read(),
    };
    let index = pg_sys::ExtensionNameIndexId.into();
    scan_catalog(pg_sys::ExtensionRelationId, index, &mut [key], read).pop()
}

pub fn get_extension_of(table: Oid) -> Oid {
    xact::assert_in_transaction();
    // SAFETY: a catalog lookup.
    unsafe { pg_sys::getExtensionOfObject(pg_sys::RelationRelationId, table) }
}

/// Whether CREATE or ALTER EXTENSION is running a script.
pub fn is_running_extension_script() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::creating_extension }
}

/// Returns the OID of the table, index or sequence `schema.name`.
pub fn find_relation(schema: &CStr, name: &CStr) -> Option<Oid> {
    xact::assert_in_transaction();
    // SAFETY: lookups by C strings.
    unsafe {
        let schema = to_valid_oid(pg_sys::get_namespace_oid(schema.as_ptr(), true))?;
        to_valid_oid(pg_sys::get_relname_relid(name.as_ptr(), schema))
    }
}

pub fn get_relation_owner(table: Oid) -> Option<Oid> {
    // SAFETY: the closure takes the row type of this cache.
    unsafe {
        read_cached_row(
            Cache::RELOID,
            table,
            |class: &pg_sys::FormData_pg_class, _| class.relowner,
        )
    }
}

pub fn get_relation_name(relation: Oid) -> Option<String> {
    let read = |class: &pg_sys::FormData_pg_class, _| read_name(&class.relname);
    // SAFETY: the closure takes the row type of this cache.
    unsafe { read_cached_row(Cache::RELOID, relation, read) }
}

pub(super) struct Function {
    pub owner: Oid,
    pub is_security_definer: bool,
    pub sets_search_path: bool,
}

impl Function {
    pub fn find_by_oid(oid: Oid) -> Self {
        let read = |proc: &pg_sys::FormData_pg_proc, tuple| {
            // SAFETY: the tuple is pinned, and that is the column's type.
            let config: Option<Vec<String>> = unsafe {
                read_function_column(tuple, pg_sys::Anum_pg_proc_proconfig, pg_sys::TEXTARRAYOID)
            };
            Self {
                owner: proc.proowner,
                is_security_definer: proc.prosecdef,
                sets_search_path: config
                    .iter()
                    .flatten()
                    .any(|setting| setting.starts_with("search_path=")),
            }
        };
        // SAFETY: the closure takes the row type of this cache.
        unsafe { read_cached_row(Cache::PROCOID, oid, read) }
            .expect("a function that is being called exists")
    }
}

/// # Safety
/// The tuple must be a pinned row of `pg_proc`, and the type that of the column.
pub(super) unsafe fn read_function_column<T: FromValue>(
    tuple: pg_sys::HeapTuple,
    column: u32,
    type_oid: Oid,
) -> T {
    let mut is_null = false;
    // SAFETY: guaranteed by the caller.
    unsafe {
        let datum =
            pg_sys::SysCacheGetAttr(Cache::PROCOID as c_int, tuple, column as i16, &mut is_null);
        Value::new(datum, is_null, type_oid).read()
    }
}

/// Whether `table` has a trigger that is not internal and whose name lacks `name_prefix`.
pub fn has_triggers_except(table: Oid, name_prefix: &str) -> bool {
    xact::assert_in_transaction();
    // SAFETY: the trigger list is read while the table is open.
    unsafe {
        let relation = pg_sys::table_open(table, ACCESS_SHARE);
        let found = (*relation).trigdesc.as_ref().is_some_and(|list| {
            let triggers = std::slice::from_raw_parts(list.triggers, list.numtriggers as usize);
            triggers.iter().any(|trigger| {
                let name = CStr::from_ptr(trigger.tgname).to_bytes();
                !trigger.tgisinternal && !name.starts_with(name_prefix.as_bytes())
            })
        });
        pg_sys::table_close(relation, pg_sys::NoLock as c_int);
        found
    }
}

pub fn next_sequence_value(sequence: Oid) -> Result<i64> {
    xact::assert_in_transaction();
    // SAFETY: raises an error if it is not a sequence.
    unsafe { raw::nextval_internal(sequence, false) }
}

pub fn get_system_id() -> i64 {
    // SAFETY: reads the control file's copy in shared memory.
    unsafe { pg_sys::GetSystemIdentifier() as i64 }
}
