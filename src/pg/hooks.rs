//! The server's hooks. Each calls the next hook in the chain without a guard, so that other code's
//! errors propagate unchanged. The frames here own nothing, so a `longjmp` over them is safe.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};

use pgrx::pg_sys::{self, Datum, ObjectAccessType, Oid, SubXactEvent, XactEvent};

use super::error::{catch_panic, run_ffi_entry};
use super::utility::{self, UtilityStatement};
use super::{Error, Result, planner, security_context, session, shmem};

/// The extension's callbacks. An `Err` is raised as the server's error.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// May call the `request` methods of shared memory objects.
    pub request_shared_memory: fn(),
    /// May call their `create` methods. Runs at server start and again after each crash.
    pub create_shared_memory: fn(),
    pub before_statement: fn(&UtilityStatement) -> Result<()>,
    pub after_statement: fn(&UtilityStatement) -> Result<()>,
    /// Receives the OID of the new trigger.
    pub after_trigger_creation: fn(Oid) -> Result<()>,
    /// Runs before `lo_export`, a COPY that writes a file or runs a program and, once a `Session`
    /// has begun, a function that may act outside the database.
    pub before_external_effect: fn() -> Result<()>,
    pub before_commit: fn() -> Result<()>,
    /// PREPARE TRANSACTION counts as not committed.
    pub after_transaction: fn(is_committed: bool),
    pub after_subtransaction_abort: fn(),
    /// Runs when a cached row of `pg_authid` is invalidated.
    pub after_role_change: fn(),
    /// Receives a panic of the three callbacks above, which run where no error may be raised.
    pub on_error: fn(&Error),
}

#[derive(Clone, Copy, Default)]
struct PreviousHooks {
    shmem_request: pg_sys::shmem_request_hook_type,
    shmem_startup: pg_sys::shmem_startup_hook_type,
    utility: pg_sys::ProcessUtility_hook_type,
    needs_fmgr: pg_sys::needs_fmgr_hook_type,
    fmgr: pg_sys::fmgr_hook_type,
    relation_info: pg_sys::get_relation_info_hook_type,
    object_access: pg_sys::object_access_hook_type,
    #[cfg(not(feature = "pg18"))]
    executor_start: pg_sys::ExecutorStart_hook_type,
}

thread_local! {
    static NEXT: Cell<PreviousHooks> = Cell::default();
    static HOOKS: Cell<Option<Hooks>> = const { Cell::new(None) };
}

unsafe extern "C-unwind" {
    fn standard_ProcessUtility(
        statement: *mut pg_sys::PlannedStmt,
        sql: *const c_char,
        read_only_tree: bool,
        context: pg_sys::ProcessUtilityContext::Type,
        params: pg_sys::ParamListInfo,
        environment: *mut pg_sys::QueryEnvironment,
        dest: *mut pg_sys::DestReceiver,
        completion: *mut pg_sys::QueryCompletion,
    );
    #[cfg(not(feature = "pg18"))]
    fn standard_ExecutorStart(query: *mut pg_sys::QueryDesc, flags: c_int);
}

/// Whether the library is being loaded through `shared_preload_libraries`.
pub fn is_preloading() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::process_shared_preload_libraries_in_progress }
}

/// Whether pg_upgrade has started the server.
pub fn is_binary_upgrade() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::IsBinaryUpgrade }
}

/// Runs `body` and raises its error. Call it directly from `_PG_init`: the error skips the
/// destructors of the calling frames.
pub fn run_at_load(body: impl FnOnce() -> Result<()>) {
    // SAFETY: `_PG_init` is the only frame between this one and the server's, and owns nothing.
    unsafe { run_ffi_entry(body) }
}

fn get_hooks() -> Hooks {
    HOOKS.get().expect("the hooks are installed")
}

/// Panics unless it is called once, while the library is preloaded.
pub fn install(hooks: Hooks) {
    assert!(
        is_preloading(),
        "hooks can be installed only while preloading"
    );
    assert!(
        HOOKS.replace(Some(hooks)).is_none(),
        "the hooks are already installed"
    );
    // SAFETY: called once, while preloading.
    unsafe {
        NEXT.set(PreviousHooks {
            shmem_request: (&raw mut pg_sys::shmem_request_hook).replace(Some(shmem_request)),
            shmem_startup: (&raw mut pg_sys::shmem_startup_hook).replace(Some(shmem_startup)),
            utility: (&raw mut pg_sys::ProcessUtility_hook).replace(Some(process_utility)),
            needs_fmgr: (&raw mut pg_sys::needs_fmgr_hook).replace(Some(needs_fmgr)),
            fmgr: (&raw mut pg_sys::fmgr_hook).replace(Some(fmgr)),
            relation_info: (&raw mut pg_sys::get_relation_info_hook).replace(Some(relation_info)),
            object_access: (&raw mut pg_sys::object_access_hook).replace(Some(object_access)),
            #[cfg(not(feature = "pg18"))]
            executor_start: (&raw mut pg_sys::ExecutorStart_hook).replace(Some(executor_start)),
        });
        pg_sys::RegisterXactCallback(Some(handle_transaction_event), std::ptr::null_mut());
        pg_sys::RegisterSubXactCallback(Some(handle_subtransaction_event), std::ptr::null_mut());
        let roles = pg_sys::SysCacheIdentifier::AUTHOID as c_int;
        pg_sys::CacheRegisterSyscacheCallback(roles, Some(handle_role_change), Datum::null());
    }
}

/// As `run_ffi_entry`, for a `body` that returns no `Result`.
///
/// # Safety
/// As for `run_ffi_entry`.
unsafe fn run_infallible_ffi_entry<T>(body: impl FnOnce() -> T) -> T {
    // SAFETY: guaranteed by the caller.
    unsafe { run_ffi_entry(|| Ok(body())) }
}

unsafe extern "C-unwind" fn shmem_request() {
    // SAFETY: see the module documentation.
    unsafe {
        NEXT.get().shmem_request.into_iter().for_each(|next| next());
        run_infallible_ffi_entry(|| {
            shmem::run_in_phase(shmem::Phase::Request, get_hooks().request_shared_memory)
        });
    }
}

unsafe extern "C-unwind" fn shmem_startup() {
    // SAFETY: see the module documentation.
    unsafe {
        NEXT.get().shmem_startup.into_iter().for_each(|next| next());
        run_infallible_ffi_entry(|| {
            shmem::run_in_phase(shmem::Phase::Create, get_hooks().create_shared_memory)
        });
    }
}

#[allow(clippy::too_many_arguments)]
unsafe extern "C-unwind" fn process_utility(
    statement: *mut pg_sys::PlannedStmt,
    sql: *const c_char,
    read_only_tree: bool,
    context: pg_sys::ProcessUtilityContext::Type,
    params: pg_sys::ParamListInfo,
    environment: *mut pg_sys::QueryEnvironment,
    dest: *mut pg_sys::DestReceiver,
    completion: *mut pg_sys::QueryCompletion,
) {
    // SAFETY: see the module documentation. The parse tree lasts until the statement ends.
    unsafe {
        let node = (*statement).utilityStmt;
        // The parsed statement owns strings, so it is not kept across the call of the next hook.
        let is_reported = run_ffi_entry(|| {
            if utility::has_external_effect(node) {
                (get_hooks().before_external_effect)()?;
            }
            match utility::parse_statement(node, false) {
                Some(parsed) => (get_hooks().before_statement)(&parsed).map(|()| true),
                None => Ok(false),
            }
        });
        let next = NEXT.get().utility.unwrap_or(standard_ProcessUtility);
        next(
            statement,
            sql,
            read_only_tree,
            context,
            params,
            environment,
            dest,
            completion,
        );
        if is_reported {
            run_ffi_entry(|| {
                pg_sys::CommandCounterIncrement();
                utility::parse_statement(node, true)
                    .map_or(Ok(()), |parsed| (get_hooks().after_statement)(&parsed))
            });
        }
    }
}

fn check_function(function: Oid) -> Result<()> {
    match session::record_function_use(function) {
        true => (get_hooks().before_external_effect)(),
        false => Ok(()),
    }
}

unsafe extern "C-unwind" fn object_access(
    access: ObjectAccessType::Type,
    class: Oid,
    object: Oid,
    column: c_int,
    argument: *mut c_void,
) {
    // SAFETY: see the module documentation.
    unsafe {
        if let Some(next) = NEXT.get().object_access {
            next(access, class, object, column, argument);
        }
        match access {
            ObjectAccessType::OAT_POST_CREATE if class == pg_sys::TriggerRelationId => {
                run_ffi_entry(|| (get_hooks().after_trigger_creation)(object));
            }
            ObjectAccessType::OAT_FUNCTION_EXECUTE if object == pg_sys::F_LO_EXPORT.into() => {
                run_ffi_entry(|| (get_hooks().before_external_effect)());
            }
            _ => {}
        }
    }
}

/// Before version 18, the AFTER triggers that a foreign key's action queues fire at the end of the
/// outer statement, as that statement's user. Under the extension's statements they fire at the end
/// of the action instead, while the user is still the owner of their table.
#[cfg(not(feature = "pg18"))]
unsafe extern "C-unwind" fn executor_start(query: *mut pg_sys::QueryDesc, mut flags: c_int) {
    // SAFETY: see the module documentation.
    unsafe {
        if security_context::is_in_extension_statement()
            && (*query).operation != pg_sys::CmdType::CMD_SELECT
        {
            flags &= !(pg_sys::EXEC_FLAG_SKIP_TRIGGERS as c_int);
        }
        NEXT.get().executor_start.unwrap_or(standard_ExecutorStart)(query, flags);
    }
}

unsafe extern "C-unwind" fn needs_fmgr(function: Oid) -> bool {
    // SAFETY: see the module documentation.
    unsafe {
        let is_needed = run_ffi_entry(|| {
            check_function(function)?;
            Ok(security_context::needs_fmgr_hook(function))
        });
        NEXT.get().needs_fmgr.is_some_and(|next| next(function)) || is_needed
    }
}

unsafe extern "C-unwind" fn fmgr(
    event: pg_sys::FmgrHookEventType::Type,
    function: *mut pg_sys::FmgrInfo,
    private: *mut Datum,
) {
    // SAFETY: see the module documentation. The private slot is left to the next hook.
    unsafe {
        run_ffi_entry(|| {
            // The other hook is not asked about a function with SECURITY DEFINER or a SET clause.
            if event == pg_sys::FmgrHookEventType::FHET_START {
                check_function((*function).fn_oid)?;
            }
            security_context::handle_function_event(event, (*function).fn_oid);
            Ok(())
        });
        if let Some(next) = NEXT.get().fmgr {
            next(event, function, private);
        }
    }
}

unsafe extern "C-unwind" fn relation_info(
    root: *mut pg_sys::PlannerInfo,
    table: Oid,
    inherits: bool,
    info: *mut pg_sys::RelOptInfo,
) {
    // SAFETY: see the module documentation.
    unsafe {
        if let Some(next) = NEXT.get().relation_info {
            next(root, table, inherits, info);
        }
        if planner::is_overridden() {
            run_infallible_ffi_entry(|| planner::inflate_size_estimates(table, &mut *info));
        }
    }
}

unsafe extern "C-unwind" fn handle_transaction_event(
    event: XactEvent::Type,
    _argument: *mut c_void,
) {
    let is_committed = match event {
        XactEvent::XACT_EVENT_PRE_COMMIT => {
            // SAFETY: see the module documentation.
            return unsafe { run_ffi_entry(|| (get_hooks().before_commit)()) };
        }
        XactEvent::XACT_EVENT_COMMIT => true,
        XactEvent::XACT_EVENT_ABORT | XactEvent::XACT_EVENT_PREPARE => false,
        _ => return,
    };
    run_without_raising(|| (get_hooks().after_transaction)(is_committed));
}

/// Passes a panic of `body` to `on_error`. Raising an error after a commit would crash the server.
fn run_without_raising(body: impl FnOnce()) {
    let result = catch_panic(|| {
        body();
        Ok(())
    });
    if let Err(error) = result {
        (get_hooks().on_error)(&error);
    }
}

unsafe extern "C-unwind" fn handle_subtransaction_event(
    event: SubXactEvent::Type,
    _this: pg_sys::SubTransactionId,
    _parent: pg_sys::SubTransactionId,
    _argument: *mut c_void,
) {
    if event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        run_without_raising(get_hooks().after_subtransaction_abort);
    }
}

unsafe extern "C-unwind" fn handle_role_change(_argument: Datum, _cache: c_int, _hash: u32) {
    run_without_raising(get_hooks().after_role_change);
}
