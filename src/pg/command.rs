//! Runs a command as the simple-query protocol would: through top-level portals, so that VACUUM,
//! CREATE INDEX CONCURRENTLY and procedures that commit all work.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_long};
use std::ptr::{null, null_mut};

use chime_core::{DurationMicros, MonotonicTime};
use pgrx::pg_sys::{self, MemoryContext, NodeTag, RawStmt, TransactionStmtKind};

use super::error::catch_panic;
use super::list::collect_pointers;
use super::{Error, Result, SqlState, Text, clock, elog, process, raw, xact};

/// `STATEMENT_TIMEOUT` in `utils/timeout.h`, which pgrx does not bind.
const STATEMENT_TIMEOUT: c_int = 3;

unsafe extern "C" {
    fn enable_timeout_after(id: c_int, milliseconds: c_int);
    fn disable_timeout(id: c_int, keep_indicator: bool);
}

thread_local! {
    static STATEMENT_DEADLINE: Cell<Option<MonotonicTime>> = const { Cell::new(None) };
    /// For a command's parse trees, and for one statement's plans.
    static MEMORY: [MemoryContext; 2] = [create_memory_context(c"pg_chime command"), create_memory_context(c"pg_chime statement")];
}

/// A progress event of a command, from which the caller can classify each commit.
pub enum Step<'a> {
    /// The first transaction has begun, and nothing has run in it.
    Begun,
    Statement(Effect),
    /// The next commit, if there is one, is the command's last. Holds its return message.
    Ending(&'a Text),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Ordinary,
    /// The statement commits internally, but is safe to repeat.
    Maintains,
}

/// The origin of a command, and how its statements commit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The extension's command, to which the server's logging settings do not apply.
    Internal,
    /// A user's command, run as one simple query.
    SimpleQuery,
    /// A user's command, with each statement run as a separate query.
    Autocommit,
}

/// A parsed command, in an open transaction.
struct Command<'a> {
    sql: &'a CStr,
    mode: Mode,
    /// Whether `log_statement` has logged the text.
    is_logged: bool,
    statements: Vec<*mut RawStmt>,
}

fn create_memory_context(name: &'static CStr) -> MemoryContext {
    // SAFETY: the name is static, and the sizes are the server's defaults.
    unsafe {
        pg_sys::AllocSetContextCreateInternal(
            pg_sys::TopMemoryContext,
            name.as_ptr(),
            0,
            8 << 10,
            8 << 20,
        )
    }
}

/// Whether `statement_timeout` has expired for the last statement that was started.
pub fn has_passed_statement_timeout() -> bool {
    STATEMENT_DEADLINE
        .get()
        .is_some_and(|at| clock::monotonic_now() >= at)
}

/// Runs `sql` and returns the row count or command tag of its last statement. Rolls back on error,
/// and panics if a transaction is already open. If `sql` has PREPARE TRANSACTION or COMMIT
/// PREPARED, `before_two_phase` is called first, outside a transaction.
pub fn run(
    sql: &CStr,
    mode: Mode,
    before_two_phase: impl FnOnce() -> Result<()>,
    mut observe: impl FnMut(Step) -> Result<()>,
) -> Result<Text> {
    xact::assert_can_start_transaction();
    process::report_activity(Some(sql));
    STATEMENT_DEADLINE.set(None);
    // SAFETY: no transaction is open. The text outlives the pointer to it, which is cleared below.
    unsafe {
        pg_sys::debug_query_string = sql.as_ptr();
        let result = catch_panic(|| {
            pg_sys::StartTransactionCommand();
            observe(Step::Begun)?;
            let command = Command::parse(sql, mode)?;
            if command.is_two_phase() {
                raw::CommitTransactionCommand()?;
                before_two_phase()?;
                pg_sys::StartTransactionCommand();
            }
            command.execute(&mut observe)
        });
        disable_timeout(STATEMENT_TIMEOUT, false);
        if let Err(error) = &result {
            if mode != Mode::Internal {
                error.write_to_log();
            }
            xact::abort_after_error();
        }
        pg_sys::debug_query_string = null();
        pg_sys::CurrentMemoryContext = pg_sys::TopMemoryContext;
        MEMORY.with(|contexts| contexts.map(|memory| pg_sys::MemoryContextReset(memory)));
        result
    }
}

/// # Safety
/// The statement must be valid, and `Node` the type that goes with `tag`.
unsafe fn downcast_statement<'a, Node>(statement: *mut RawStmt, tag: NodeTag) -> Option<&'a Node> {
    // SAFETY: guaranteed by the caller.
    unsafe { ((*(*statement).stmt).type_ == tag).then(|| &*(*statement).stmt.cast()) }
}

/// # Safety
/// The statement must be valid.
unsafe fn as_transaction_statement<'a>(
    statement: *mut RawStmt,
) -> Option<&'a pg_sys::TransactionStmt> {
    // SAFETY: the type matches the tag.
    unsafe { downcast_statement(statement, NodeTag::T_TransactionStmt) }
}

impl<'a> Command<'a> {
    fn parse(sql: &'a CStr, mode: Mode) -> Result<Self> {
        // SAFETY: the trees stay in the command's memory until `run` ends.
        unsafe {
            pg_sys::CurrentMemoryContext = MEMORY.with(|[command, _]| *command);
            let statements: Vec<*mut RawStmt> =
                collect_pointers(raw::pg_parse_query(sql.as_ptr())?);
            let is_logged = |&statement: &*mut RawStmt| {
                pg_sys::log_statement != pg_sys::LogStmtLevel::LOGSTMT_NONE as c_int
                    && pg_sys::GetCommandLogLevel(statement.cast()) as c_int
                        <= pg_sys::log_statement
            };
            let is_logged = mode != Mode::Internal && statements.iter().any(is_logged);
            if is_logged {
                elog::write_log(Text([b"statement: ", sql.to_bytes()].concat()), "00000");
            }
            Ok(Self {
                sql,
                mode,
                is_logged,
                statements,
            })
        }
    }

    /// Logs the duration of the query that ends with statement `index`, if the server's settings,
    /// such as `log_min_duration_statement`, ask for it.
    fn log_duration(&self, index: usize) {
        const DURATION_ONLY: c_int = 1;
        let mut buffer = [0; 32];
        // SAFETY: the buffer has the size that the function requires, and it terminates the string.
        let (detail, milliseconds) = unsafe {
            let detail = pg_sys::check_log_duration(buffer.as_mut_ptr(), self.is_logged);
            (detail, CStr::from_ptr(buffer.as_ptr()))
        };
        if detail == 0 || self.mode == Mode::Internal {
            return;
        }
        let mut line = Text([b"duration: ", milliseconds.to_bytes(), b" ms"].concat());
        if detail != DURATION_ONLY {
            let mut sql = self.sql.to_bytes();
            if let (Mode::Autocommit, Some(&statement)) = (self.mode, self.statements.get(index)) {
                // SAFETY: the statements are valid.
                let (start, length) =
                    unsafe { ((*statement).stmt_location, (*statement).stmt_len) };
                sql = &sql[start.max(0) as usize..];
                sql = if length > 0 {
                    &sql[..length as usize]
                } else {
                    sql
                }
                .trim_ascii();
            }
            line.push("  statement: ");
            line.push(sql);
        }
        elog::write_log(line, "00000");
    }

    fn is_two_phase(&self) -> bool {
        use TransactionStmtKind::{TRANS_STMT_COMMIT_PREPARED, TRANS_STMT_PREPARE};
        // SAFETY: the statements are valid.
        let mut controls = self
            .statements
            .iter()
            .filter_map(|&s| unsafe { as_transaction_statement(s) });
        controls.any(|control| {
            matches!(
                control.kind,
                TRANS_STMT_PREPARE | TRANS_STMT_COMMIT_PREPARED
            )
        })
    }

    fn execute(&self, observe: &mut impl FnMut(Step) -> Result<()>) -> Result<Text> {
        let autocommit = self.mode == Mode::Autocommit;
        let as_one_transaction = self.statements.len() > 1 && !autocommit;
        let mut message = Text::default();
        // SAFETY: the calls, and their order, are those that the server makes for a simple query.
        unsafe {
            for (i, &statement) in self.statements.iter().enumerate() {
                if as_one_transaction {
                    pg_sys::BeginImplicitTransactionBlock();
                }
                observe(Step::Statement(classify_statement(statement)?))?;
                message = self.run_statement(statement)?;
                let control = as_transaction_statement(statement);
                if i + 1 == self.statements.len() {
                    if as_one_transaction {
                        pg_sys::EndImplicitTransactionBlock();
                    }
                    if !control.is_some_and(|control| control.chain) {
                        observe(Step::Ending(&message))?;
                    }
                } else if autocommit || control.is_some() {
                    raw::CommitTransactionCommand()?;
                    if autocommit {
                        self.log_duration(i);
                        pg_sys::SetCurrentStatementStartTimestamp();
                    }
                    pg_sys::StartTransactionCommand();
                } else {
                    pg_sys::CommandCounterIncrement();
                }
            }
            raw::CommitTransactionCommand()?;
            if pg_sys::IsTransactionOrTransactionBlock() {
                let message = "the command left a transaction open, which was rolled back";
                let error = Error::new(SqlState::ERRCODE_INVALID_TRANSACTION_TERMINATION, message);
                return Err(error.with_hint("End the command with COMMIT."));
            }
        }
        self.log_duration(self.statements.len().saturating_sub(1));
        Ok(message)
    }

    /// # Safety
    /// The statement must be one of this command's, and a transaction open.
    unsafe fn run_statement(&self, statement: *mut RawStmt) -> Result<Text> {
        let sql = self.sql.as_ptr();
        let memory = MEMORY.with(|[_, statement]| *statement);
        // SAFETY: as in `execute`. The plans outlive the portal, even if it commits as it runs.
        unsafe {
            let timeout = pg_sys::StatementTimeout;
            STATEMENT_DEADLINE.set(
                (timeout > 0)
                    .then(|| clock::monotonic_now() + DurationMicros::from_millis(timeout.into())),
            );
            if timeout > 0 {
                enable_timeout_after(STATEMENT_TIMEOUT, timeout);
            }
            xact::check_interrupts()?;
            pg_sys::pgstat_report_query_id(0, true);
            pg_sys::CurrentMemoryContext = memory;

            let tag = pg_sys::CreateCommandTag((*statement).stmt);
            let plan = || {
                let queries =
                    raw::pg_analyze_and_rewrite_fixedparams(statement, sql, null(), 0, null_mut())?;
                raw::pg_plan_queries(
                    queries,
                    sql,
                    pg_sys::CURSOR_OPT_PARALLEL_OK as c_int,
                    null_mut(),
                )
            };
            let plans = match pg_sys::analyze_requires_snapshot(statement) {
                true => xact::with_snapshot(plan)?,
                false => plan()?,
            };

            let portal = pg_sys::CreatePortal(c"".as_ptr(), true, true);
            (*portal).visible = false;
            pg_sys::PortalDefineQuery(portal, null(), sql, tag, plans, null_mut());
            raw::PortalStart(portal, null_mut(), 0, null_mut())?;
            let returns_rows = !(*portal).tupDesc.is_null();
            let null_receiver = pg_sys::None_Receiver;
            let mut completion = pg_sys::QueryCompletion::default();
            pg_sys::CurrentMemoryContext = pg_sys::CurTransactionContext;
            #[cfg(not(feature = "pg18"))]
            raw::PortalRun(
                portal,
                c_long::MAX,
                true,
                true,
                null_receiver,
                null_receiver,
                &mut completion,
            )?;
            #[cfg(feature = "pg18")]
            raw::PortalRun(
                portal,
                c_long::MAX,
                true,
                null_receiver,
                null_receiver,
                &mut completion,
            )?;
            raw::PortalDrop(portal, false)?;
            disable_timeout(STATEMENT_TIMEOUT, false);
            pg_sys::MemoryContextReset(memory);
            Ok(format_completion(completion, returns_rows))
        }
    }
}

/// Returns the effect of `statement`, or an error if it needs a client connection.
///
/// # Safety
/// The statement must be valid.
unsafe fn classify_statement(statement: *mut RawStmt) -> Result<Effect> {
    // SAFETY: the type matches the tag.
    let copy = unsafe { downcast_statement::<pg_sys::CopyStmt>(statement, NodeTag::T_CopyStmt) };
    if let Some(copy) = copy.filter(|copy| copy.filename.is_null()) {
        let form = if copy.is_from {
            "FROM STDIN"
        } else {
            "TO STDOUT"
        };
        let message = format!("COPY {form} is not supported in a job, which has no client");
        let error = Error::new(SqlState::ERRCODE_FEATURE_NOT_SUPPORTED, message);
        return Err(error.with_hint("Copy to or from a file or a program on the server."));
    }
    // SAFETY: guaranteed by the caller.
    Ok(match unsafe { (*(*statement).stmt).type_ } {
        NodeTag::T_VacuumStmt => Effect::Maintains,
        _ => Effect::Ordinary,
    })
}

fn format_completion(completion: pg_sys::QueryCompletion, returns_rows: bool) -> Text {
    let rows = completion.nprocessed;
    // SAFETY: every tag has a static name.
    let (name, shows_count) = unsafe {
        let name = CStr::from_ptr(pg_sys::GetCommandTagName(completion.commandTag));
        (
            name.to_string_lossy(),
            pg_sys::command_tag_display_rowcount(completion.commandTag),
        )
    };
    Text::from(match (returns_rows, shows_count) {
        (true, _) if rows == 1 => "1 row".to_owned(),
        (true, _) => format!("{rows} rows"),
        (false, true) if name == "INSERT" => format!("{name} 0 {rows}"),
        (false, true) => format!("{name} {rows}"),
        (false, false) => name.into_owned(),
    })
}
