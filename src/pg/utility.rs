//! Classifying utility statements by their parse trees.

use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use pgrx::pg_sys::{self, AlterTableType, Node, NodeTag, ObjectType};

use super::list::collect_pointers;
use super::{Oid, Result, Text, raw, xact};

const ALL_TRIGGERS_SUBCOMMANDS: [AlterTableType::Type; 4] = [
    AlterTableType::AT_EnableTrigAll,
    AlterTableType::AT_DisableTrigAll,
    AlterTableType::AT_EnableTrigUser,
    AlterTableType::AT_DisableTrigUser,
];

/// A utility statement that the hooks report.
pub enum UtilityStatement {
    CreateDatabase {
        template: String,
    },
    DropDatabase(String),
    AlterDatabase {
        name: String,
        sets_tablespace: bool,
    },
    AlterDatabaseSet(String),
    RenameDatabase {
        old_name: String,
        new_name: String,
    },
    RenameOrDropRole,
    /// Includes `ALTER ROLE ... SET`.
    AlterRole,
    CreateExtension(String),
    /// ALTER or DROP EXTENSION, or CREATE, ALTER or DROP SUBSCRIPTION.
    OtherExtensionOrSubscription,
    CommitPrepared,
    /// `ENABLE` or `DISABLE TRIGGER ALL` or `USER`. The OID is invalid before the statement has run.
    AlterAllTriggers(Oid),
}

/// # Safety
/// `pointer` must be a C string.
unsafe fn read_string(pointer: *const c_char) -> String {
    // SAFETY: guaranteed by the caller.
    Text::from(unsafe { CStr::from_ptr(pointer) }).into_string()
}

/// # Safety
/// `options` must be a list of `DefElem`.
unsafe fn find_option(options: *mut pg_sys::List, name: &CStr) -> Option<*mut pg_sys::DefElem> {
    // SAFETY: guaranteed by the caller.
    unsafe {
        let mut options = collect_pointers::<pg_sys::DefElem>(options).into_iter();
        options
            .find(|&option| CStr::from_ptr((*option).defname) == name && !(*option).arg.is_null())
    }
}

/// Whether `node` is a COPY that writes a file or runs a program.
///
/// # Safety
/// `node` must be a utility statement.
pub(super) unsafe fn has_external_effect(node: *mut Node) -> bool {
    // SAFETY: the cast follows the tag.
    unsafe {
        (*node).type_ == NodeTag::T_CopyStmt && {
            let copy = &*node.cast::<pg_sys::CopyStmt>();
            copy.is_program || (!copy.is_from && !copy.filename.is_null())
        }
    }
}

/// Returns `None` for a statement that the hooks do not report. Resolves a table name only if
/// `has_run`, when the statement holds a lock on the table.
///
/// # Safety
/// `node` must be a utility statement.
pub(super) unsafe fn parse_statement(node: *mut Node, has_run: bool) -> Option<UtilityStatement> {
    use UtilityStatement::*;
    // SAFETY: each cast follows the tag.
    Some(unsafe {
        match (*node).type_ {
            NodeTag::T_CreatedbStmt => {
                let option =
                    find_option((*node.cast::<pg_sys::CreatedbStmt>()).options, c"template");
                let template = option.map(|option| read_string(pg_sys::defGetString(option)));
                CreateDatabase {
                    template: template.unwrap_or_else(|| "template1".to_owned()),
                }
            }
            NodeTag::T_DropdbStmt => {
                DropDatabase(read_string((*node.cast::<pg_sys::DropdbStmt>()).dbname))
            }
            NodeTag::T_AlterDatabaseStmt => {
                let alter = &*node.cast::<pg_sys::AlterDatabaseStmt>();
                AlterDatabase {
                    name: read_string(alter.dbname),
                    sets_tablespace: find_option(alter.options, c"tablespace").is_some(),
                }
            }
            NodeTag::T_AlterDatabaseSetStmt => AlterDatabaseSet(read_string(
                (*node.cast::<pg_sys::AlterDatabaseSetStmt>()).dbname,
            )),
            NodeTag::T_RenameStmt => {
                let rename = &*node.cast::<pg_sys::RenameStmt>();
                match rename.renameType {
                    ObjectType::OBJECT_DATABASE => RenameDatabase {
                        old_name: read_string(rename.subname),
                        new_name: read_string(rename.newname),
                    },
                    ObjectType::OBJECT_ROLE => RenameOrDropRole,
                    _ => return None,
                }
            }
            NodeTag::T_DropRoleStmt => RenameOrDropRole,
            NodeTag::T_AlterRoleStmt | NodeTag::T_AlterRoleSetStmt => AlterRole,
            NodeTag::T_CreateExtensionStmt => CreateExtension(read_string(
                (*node.cast::<pg_sys::CreateExtensionStmt>()).extname,
            )),
            NodeTag::T_DropStmt => match (*node.cast::<pg_sys::DropStmt>()).removeType {
                ObjectType::OBJECT_EXTENSION => OtherExtensionOrSubscription,
                _ => return None,
            },
            NodeTag::T_AlterExtensionStmt
            | NodeTag::T_CreateSubscriptionStmt
            | NodeTag::T_AlterSubscriptionStmt
            | NodeTag::T_DropSubscriptionStmt => OtherExtensionOrSubscription,
            NodeTag::T_TransactionStmt => match (*node.cast::<pg_sys::TransactionStmt>()).kind {
                pg_sys::TransactionStmtKind::TRANS_STMT_COMMIT_PREPARED => CommitPrepared,
                _ => return None,
            },
            NodeTag::T_AlterTableStmt => {
                let alter = &*node.cast::<pg_sys::AlterTableStmt>();
                let mut commands =
                    collect_pointers::<pg_sys::AlterTableCmd>(alter.cmds).into_iter();
                if !commands.any(|command| ALL_TRIGGERS_SUBCOMMANDS.contains(&(*command).subtype)) {
                    return None;
                }
                AlterAllTriggers(match has_run {
                    true => pg_sys::RangeVarGetRelidExtended(
                        alter.relation,
                        pg_sys::NoLock as i32,
                        pg_sys::RVROption::RVR_MISSING_OK,
                        None,
                        std::ptr::null_mut(),
                    ),
                    false => Oid::INVALID,
                })
            }
            _ => return None,
        }
    })
}

pub fn get_share_directory() -> PathBuf {
    let mut path = [0; pg_sys::MAXPGPATH as usize];
    // SAFETY: the buffer has the size that the function expects, and it terminates the path.
    unsafe {
        pg_sys::get_share_path((&raw const pg_sys::my_exec_path).cast(), path.as_mut_ptr());
        OsStr::from_bytes(CStr::from_ptr(path.as_ptr()).to_bytes()).into()
    }
}

/// Locks `database` until the transaction ends, which makes new connections to it wait. The mode is
/// that of DROP DATABASE if `is_exclusive`, and otherwise that of CREATE DATABASE on its template.
pub fn lock_database(database: Oid, is_exclusive: bool) -> Result<()> {
    xact::assert_in_transaction();
    let mode = match is_exclusive {
        true => pg_sys::AccessExclusiveLock,
        false => pg_sys::ShareLock,
    };
    // SAFETY: any OID may be locked.
    unsafe { raw::LockSharedObject(pg_sys::DatabaseRelationId, database, 0, mode as i32) }
}
