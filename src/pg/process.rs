//! Background workers: starting them, connecting them, and their sleep and exit.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::time::Duration;

use chime_core::{DurationMicros, MonotonicTime};
use chime_dispatch::Process;
use pgrx::bgworkers::BackgroundWorkerBuilder;
use pgrx::pg_sys::libpq::be::{MyProcPort, Port};
use pgrx::pg_sys::{self, BgwHandleStatus, Datum};

use super::error::catch_panic;
use super::library::OWN_LIBRARY;
use super::{Error, Oid, Result, clock, guc, signals, xact};

struct ExitHandler {
    callback: Box<dyn FnOnce()>,
    on_error: fn(&Error),
}

thread_local! {
    static EXIT_HANDLER: Cell<Option<ExitHandler>> = const { Cell::new(None) };
}

/// Describes a worker that starts after recovery, can connect to a database and is not restarted.
fn build_worker(kind: &str, entry_point: &str) -> BackgroundWorkerBuilder {
    BackgroundWorkerBuilder::new(&format!("{OWN_LIBRARY} {kind}"))
        .set_library(OWN_LIBRARY)
        .set_function(entry_point)
        .enable_spi_access()
}

/// Registers a static worker, which the postmaster restarts one second after it fails. Call it while
/// the library is preloaded. `entry_point` is a symbol from `export_worker!`.
pub fn register_worker(kind: &str, entry_point: &str) {
    build_worker(kind, entry_point)
        .set_restart_time(Some(Duration::from_secs(1)))
        .load();
}

/// Exports `$symbol` as a worker's entry point, which calls `$main` with the worker's argument. If
/// `$main` fails, `$on_error` is called and the process exits with status 1.
macro_rules! export_worker {
    ($symbol:ident, $main:expr, $on_error:expr $(,)?) => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        extern "C-unwind" fn $symbol(argument: ::pgrx::pg_sys::Datum) {
            $crate::pg::process::run_worker_main(argument.value() as u64, $main, $on_error);
        }
    };
}
pub(crate) use export_worker;

/// A worker that this process started. Its start and exit set this process's latch. Unlike pgrx's
/// handle, this one is freed when dropped.
pub struct DynamicWorker(*mut pg_sys::BackgroundWorkerHandle);

impl DynamicWorker {
    /// Starts a worker at `entry_point`. Returns `None` if the server has no free worker slot.
    pub fn start(kind: &str, entry_point: &str, argument: u64) -> Option<Self> {
        let builder = build_worker(kind, entry_point)
            .set_argument(Some(argument.into()))
            .set_notify_pid(get_current_process().pid);
        let mut worker = pg_sys::BackgroundWorker::from(&builder);
        let mut handle = std::ptr::null_mut();
        // SAFETY: `worker` is copied, and the handle is allocated in a context that is never reset.
        unsafe {
            let memory = pg_sys::MemoryContextSwitchTo(pg_sys::TopMemoryContext);
            let is_registered = pg_sys::RegisterDynamicBackgroundWorker(&mut worker, &mut handle);
            pg_sys::MemoryContextSwitchTo(memory);
            is_registered.then(|| Self(handle))
        }
    }

    fn get_status(&self) -> (BgwHandleStatus::Type, i32) {
        let mut pid = 0;
        // SAFETY: the handle is valid until dropped.
        (
            unsafe { pg_sys::GetBackgroundWorkerPid(self.0, &mut pid) },
            pid,
        )
    }

    pub fn get_pid(&self) -> i32 {
        self.get_status().1
    }

    pub fn has_stopped(&self) -> bool {
        self.get_status().0 == BgwHandleStatus::BGWH_STOPPED
    }
}

impl Drop for DynamicWorker {
    fn drop(&mut self) {
        // SAFETY: `RegisterDynamicBackgroundWorker` allocated the handle, and this value owns it.
        unsafe { pg_sys::pfree(self.0.cast()) }
    }
}

pub fn get_current_process() -> Process {
    // SAFETY: `MyProc` points into the `allProcs` array.
    unsafe {
        Process {
            pid: pg_sys::MyProcPid,
            proc_number: pg_sys::MyProc.offset_from((*pg_sys::ProcGlobal).allProcs) as u32,
        }
    }
}

/// Counts the worker slots in use by processes whose pid `is_own_worker` rejects. The result is at
/// least 1, for the caller.
pub fn count_other_workers(is_own_worker: impl Fn(i32) -> bool) -> usize {
    // SAFETY: process entries are never freed; an unlocked, slightly stale count is good enough.
    let count = unsafe {
        let global = pg_sys::ProcGlobal;
        let entries = (0..pg_sys::MaxBackends as usize).map(|i| (*global).allProcs.add(i));
        let workers = entries
            .filter(|&entry| (*entry).procgloballist == &raw mut (*global).bgworkerFreeProcs);
        // Unlike the entry's own pid, this one is cleared at exit in every version.
        let pids = workers.map(|entry| (&raw const (*entry).procLatch.owner_pid).read_volatile());
        pids.filter(|&pid| pid != 0 && !is_own_worker(pid)).count()
    };
    // The logical replication launcher has a slot from server start, even before it runs.
    count.max(1 + usize::from(guc::has_replication_launcher()))
}

/// The body of an entry point from `export_worker!`.
#[doc(hidden)]
pub fn run_worker_main(argument: u64, main: fn(u64) -> Result<()>, on_error: fn(&Error)) {
    signals::install_handlers();
    if let Err(error) = catch_panic(|| main(argument)) {
        on_error(&error);
        // SAFETY: runs the exit callbacks, which abort any transaction.
        unsafe { pg_sys::proc_exit(1) }
    }
}

/// Calls `callback` when the process exits, unless it crashes, and `on_error` if `callback` panics.
/// Register it before `connect`, so that it runs after the abort of an open transaction.
pub fn on_exit(callback: impl FnOnce() + 'static, on_error: fn(&Error)) {
    unsafe extern "C-unwind" fn run_exit_handler(_code: c_int, _argument: Datum) {
        let Some(ExitHandler { callback, on_error }) = EXIT_HANDLER.take() else {
            return;
        };
        let result = catch_panic(|| {
            callback();
            Ok(())
        });
        if let Err(error) = result {
            on_error(&error);
        }
    }
    EXIT_HANDLER.set(Some(ExitHandler {
        callback: Box::new(callback),
        on_error,
    }));
    // SAFETY: `run_exit_handler` catches the errors and panics of `callback`.
    unsafe { pg_sys::before_shmem_exit(Some(run_exit_handler), Datum::null()) }
}

/// Wakes `process`. If its PGPROC entry has been reused, the new owner gets a spurious wakeup.
pub fn set_latch(process: Process) {
    let number = process.proc_number;
    // SAFETY: `number` is checked, and PGPROC entries are never freed.
    unsafe {
        let global = pg_sys::ProcGlobal;
        assert!(
            number < (*global).allProcCount,
            "process number {number} is out of range"
        );
        pg_sys::SetLatch(&raw mut (*(*global).allProcs.add(number as usize)).procLatch);
    }
}

/// Makes `process` check its cancel flag. The signal has no effect while the flag is clear.
pub fn send_cancel_signal(process: Process) {
    assert_valid_pid(process.pid);
    // SAFETY: `kill` accesses no memory.
    unsafe { libc::kill(process.pid, libc::SIGUSR2) };
}

/// Zero and negative values would address whole process groups.
fn assert_valid_pid(pid: i32) {
    assert!(pid > 0, "process id {pid} is invalid");
}

/// Kills the programs that process `pid` has started: the other members of its process group.
/// Signalling the group would kill `pid` too, and the server would treat that as a crash.
pub fn kill_child_programs(Process { pid, .. }: Process) {
    assert_valid_pid(pid);
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    for other in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        // SAFETY: both calls take any process id.
        unsafe {
            if other != pid && libc::getpgid(other) == pid {
                libc::kill(other, libc::SIGKILL);
            }
        }
    }
}

/// Connects to `database` as `role`, and exits the process on failure. Without `database`, only
/// shared catalogs can be read. Without `role`, the user is the bootstrap superuser.
pub fn connect(database: Option<Oid>, role: Option<Oid>) {
    let (database, role) = (
        database.unwrap_or(Oid::INVALID),
        role.unwrap_or(Oid::INVALID),
    );
    // SAFETY: called once, in a worker that was registered for a connection.
    unsafe { pg_sys::BackgroundWorkerInitializeConnectionByOid(database, role, 0) }
}

/// Makes `%u`, `%d`, csvlog and jsonlog show the role and database, which the server takes only from a
/// client's `Port`. Must be called in a transaction.
pub fn set_log_identity() {
    xact::assert_in_transaction();
    // SAFETY: the port and its strings last as long as the process. It describes a Unix socket, on
    // which the server sets no TCP options, and its other fields mean "absent" when zero.
    unsafe {
        // The struct's size depends on build options that pgrx's declaration does not follow.
        let size = 2 * size_of::<Port>();
        let port =
            &mut *pg_sys::MemoryContextAllocZero(pg_sys::TopMemoryContext, size).cast::<Port>();
        let copy =
            |string: *const c_char| pg_sys::MemoryContextStrdup(pg_sys::TopMemoryContext, string);
        port.sock = -1;
        port.laddr.addr.ss_family = libc::AF_UNIX as _;
        port.raddr.addr.ss_family = libc::AF_UNIX as _;
        port.remote_host = copy(c"[local]".as_ptr());
        port.remote_port = copy(c"".as_ptr());
        port.user_name = copy(pg_sys::GetUserNameFromId(pg_sys::GetSessionUserId(), false));
        port.database_name = copy(pg_sys::get_database_name(pg_sys::MyDatabaseId));
        MyProcPort = port;
    }
}

/// Sleeps until `deadline` or until woken.
pub fn sleep_until(deadline: MonotonicTime) -> Result<()> {
    let remaining = (deadline - clock::monotonic_now()).as_micros();
    if remaining < 1_000 {
        // Latches count in milliseconds.
        std::thread::sleep(Duration::from_micros(remaining.max(0) as u64));
    } else {
        let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
        // The kernel may overshoot by a thousandth, so a long sleep is finished by a short one.
        let milliseconds = ((remaining - remaining / 500) / 1_000).clamp(1, 3_600_000);
        // SAFETY: the latch is this process's. The caller checks its condition after the reset.
        unsafe {
            pg_sys::WaitLatch(
                pg_sys::MyLatch,
                events as c_int,
                milliseconds,
                pg_sys::PG_WAIT_EXTENSION,
            );
            pg_sys::ResetLatch(pg_sys::MyLatch);
        }
    }
    xact::check_interrupts()
}

/// Flushes the statistics that autovacuum depends on, then calls `sleep_until`. Call it between
/// transactions.
pub fn flush_stats_and_sleep(deadline: MonotonicTime) -> Result<()> {
    /// The server flushes no more often than this.
    const FLUSH_INTERVAL: DurationMicros = DurationMicros::from_millis(1_100);
    let pending = flush_stats();
    sleep_until(if pending {
        deadline.min(clock::monotonic_now() + FLUSH_INTERVAL)
    } else {
        deadline
    })
}

/// Flushes statistics. Returns true if some remain because the last flush was too recent.
pub fn flush_stats() -> bool {
    // SAFETY: called between transactions.
    unsafe {
        // The server takes the end of the last transaction for the present time.
        let is_stale = pg_sys::GetCurrentTimestamp() - pg_sys::GetCurrentTransactionStopTimestamp();
        pg_sys::pgstat_report_stat(is_stale > 1_000_000) > 0
    }
}

/// Shows what the process is doing in `pg_stat_activity`; `None` is idle.
pub fn report_activity(activity: Option<&CStr>) {
    let state = match activity {
        Some(_) => pg_sys::BackendState::STATE_RUNNING,
        None => pg_sys::BackendState::STATE_IDLE,
    };
    // SAFETY: the text is copied.
    unsafe {
        pg_sys::SetCurrentStatementStartTimestamp();
        pg_sys::pgstat_report_activity(state, activity.map_or(std::ptr::null(), CStr::as_ptr));
    }
}

pub fn is_replication_worker() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::IsLogicalWorker() }
}

pub fn is_standby() -> bool {
    // SAFETY: reads shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

pub fn is_exiting() -> bool {
    // SAFETY: reads a global.
    unsafe { pg_sys::proc_exit_inprogress }
}
