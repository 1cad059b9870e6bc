//! Running the extension's SQL as its owner, without giving those privileges to users' functions.
//!
//! Users can attach triggers, checks and index expressions to the extension's tables, and to their
//! own tables that a foreign key's action reaches from those. Such code runs with no more
//! privileges than the role that attached it:
//!
//! - On the extension's tables, a role may attach only functions that it owns, and the function
//!   manager's hook runs each function as its owner.
//! - On another table, everything runs as that table's owner, AFTER triggers included.
//!
//! A non-superuser's code runs as a restricted operation, so it cannot create session state that
//! the extension would later execute. All such code gets an ordinary `search_path`, and its changes
//! to settings are reverted when the extension's statement ends.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, CString, c_int};

use pgrx::pg_sys::{self, FmgrHookEventType, GucAction};

use super::error::catch_panic;
use super::library::FunctionLibrary;
use super::{Oid, Result, catalog, xact};

const PINNED_PATH: &CStr = c"pg_catalog, pg_temp";

/// Whose code is running.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExecutionContext {
    User,
    /// A statement of the extension, with the role that it runs as.
    Extension(Oid),
    /// A superuser's function that such a statement has called, with the same role.
    SuperuserFunction(Oid),
}

/// The state to restore when a hooked function returns.
struct Frame {
    execution_context: ExecutionContext,
    user: Option<UserContext>,
}

thread_local! {
    static CONTEXT: Cell<ExecutionContext> = const { Cell::new(ExecutionContext::User) };
    static FRAMES: RefCell<Vec<Frame>> = RefCell::default();
    static TRIGGER_PATH: RefCell<CString> = RefCell::new(c"\"$user\", public, pg_temp".into());
}

#[derive(Clone, Copy)]
struct UserContext {
    role: Oid,
    flags: c_int,
}

impl UserContext {
    /// Switches to `role` and returns the previous context, which an abort also restores.
    fn switch(role: Oid, restrictions: u32) -> Self {
        let before = Self::get_current();
        let flags = before.flags | (pg_sys::SECURITY_LOCAL_USERID_CHANGE | restrictions) as c_int;
        Self { role, flags }.apply();
        before
    }

    fn get_current() -> Self {
        let (mut role, mut flags) = (Oid::INVALID, 0);
        // SAFETY: the pointers are to locals.
        unsafe { pg_sys::GetUserIdAndSecContext(&mut role, &mut flags) };
        Self { role, flags }
    }

    fn apply(self) {
        // SAFETY: sets two globals.
        unsafe { pg_sys::SetUserIdAndSecContext(self.role, self.flags) }
    }
}

fn set_search_path(path: &CStr) {
    let (context, source) = (
        pg_sys::GucContext::PGC_USERSET,
        pg_sys::GucSource::PGC_S_SESSION,
    );
    let (name, action) = (c"search_path".as_ptr(), GucAction::GUC_ACTION_LOCAL);
    // SAFETY: SET LOCAL; both strings are copied.
    unsafe {
        pg_sys::set_config_option(name, path.as_ptr(), context, source, action, true, 0, false)
    };
}

fn get_search_path() -> CString {
    // SAFETY: the setting always holds a C string.
    unsafe { CStr::from_ptr(pg_sys::namespace_search_path) }.into()
}

/// Runs `body`, then undoes every setting that it changed. After an error, the abort does.
fn with_guc_nest_level<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    xact::assert_in_transaction();
    // SAFETY: opens a level, which is closed below or by the abort.
    let level = unsafe { pg_sys::NewGUCNestLevel() };
    let value = body()?;
    // SAFETY: as above.
    unsafe { pg_sys::AtEOXact_GUC(false, level) };
    Ok(value)
}

/// Runs `body` with the caller's privileges, and with names resolved only in `pg_catalog`.
pub fn run_as_caller<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    if get_search_path().as_c_str() == PINNED_PATH {
        return body();
    }
    with_guc_nest_level(|| {
        set_search_path(PINNED_PATH);
        body()
    })
}

/// As `run_as_caller`, but with the privileges of `owner`.
pub fn run_as_owner<T>(owner: Oid, body: impl FnOnce() -> Result<T>) -> Result<T> {
    run_as(owner, 0, ExecutionContext::Extension(owner), || {
        run_as_caller(body)
    })
}

/// Runs `body` with only the privileges of `role`, as a restricted operation. As in a foreign key's
/// checks, row security does not apply to the tables that `role` owns.
pub fn run_as_role<T>(role: Oid, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let restrictions = pg_sys::SECURITY_RESTRICTED_OPERATION | pg_sys::SECURITY_NOFORCE_RLS;
    run_as(role, restrictions, ExecutionContext::User, || {
        with_guc_nest_level(body)
    })
}

/// Runs `body` as a restricted operation, in which deferring a trigger is an error. A background
/// worker needs that, since a deferred trigger would run at commit as the session's superuser.
pub fn run_restricted<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    let restrictions = pg_sys::SECURITY_RESTRICTED_OPERATION;
    run_as(
        catalog::get_current_role(),
        restrictions,
        CONTEXT.get(),
        body,
    )
}

fn run_as<T>(
    role: Oid,
    restrictions: u32,
    execution_context: ExecutionContext,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (caller, outer) = (
        UserContext::switch(role, restrictions),
        CONTEXT.replace(execution_context),
    );
    let result = catch_panic(body);
    CONTEXT.set(outer);
    caller.apply();
    result
}

/// Runs one statement of the extension, and reverts the settings that user code changes in it.
pub(super) fn run_statement<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    match CONTEXT.get() {
        ExecutionContext::User => body(),
        ExecutionContext::Extension(_) | ExecutionContext::SuperuserFunction(_) => {
            with_guc_nest_level(body)
        }
    }
}

/// Whether the running statement has the privileges that `run_as_owner` gives.
pub fn is_elevated() -> bool {
    matches!(CONTEXT.get(), ExecutionContext::Extension(role) | ExecutionContext::SuperuserFunction(role) if role == catalog::get_current_role())
}

/// Whether the running statement is elevated and not inside a superuser's function.
pub fn is_own_statement() -> bool {
    CONTEXT.get() == ExecutionContext::Extension(catalog::get_current_role())
}

/// Saves the current `search_path` for triggers. Only for a session that no user controls.
pub fn save_trigger_search_path() {
    TRIGGER_PATH.set(get_search_path());
}

/// Whether a statement of the extension, or a superuser's function that it called, is running.
pub(super) fn is_in_extension_statement() -> bool {
    CONTEXT.get() != ExecutionContext::User
}

pub(super) fn needs_fmgr_hook(function: Oid) -> bool {
    is_in_extension_statement() && !FunctionLibrary::is_own_function(function)
}

/// Switches the user around a call of `function`. The server applies the function's SECURITY
/// DEFINER and SET clauses before the start event, and reverts them before the end event.
pub(super) fn handle_function_event(event: FmgrHookEventType::Type, function: Oid) {
    if event != FmgrHookEventType::FHET_START {
        if let Some(frame) = FRAMES.with_borrow_mut(Vec::pop) {
            CONTEXT.set(frame.execution_context);
            frame.user.into_iter().for_each(UserContext::apply);
        }
        return;
    }
    let mut frame = Frame {
        execution_context: CONTEXT.get(),
        user: None,
    };
    if let (ExecutionContext::Extension(role) | ExecutionContext::SuperuserFunction(role), true) =
        (frame.execution_context, needs_fmgr_hook(function))
    {
        let function = catalog::Function::find_by_oid(function);
        if frame.execution_context == ExecutionContext::Extension(role)
            && !function.sets_search_path
        {
            set_search_path(&TRIGGER_PATH.with_borrow(CString::clone));
        }
        let before = UserContext::get_current();
        // Within a foreign key's action the user is the table's owner, who must not gain privileges.
        let is_privileged = before.role == role || catalog::is_superuser(before.role);
        let user = if is_privileged {
            function.owner
        } else {
            before.role
        };
        if catalog::is_superuser(user) {
            let flags = before.flags & !(pg_sys::SECURITY_RESTRICTED_OPERATION as c_int);
            UserContext { flags, ..before }.apply();
            CONTEXT.set(ExecutionContext::SuperuserFunction(role));
        } else {
            UserContext::switch(user, pg_sys::SECURITY_RESTRICTED_OPERATION);
            CONTEXT.set(ExecutionContext::User);
        }
        frame.user = (!function.is_security_definer).then_some(before);
    }
    FRAMES.with_borrow_mut(|frames| frames.push(frame));
}
