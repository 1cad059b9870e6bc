//! What each of the server's hooks calls.

use crate::executor::{commit_marker, external_effect};
use crate::ipc::{on_commit, shared_state};
use crate::log;
use crate::pg::hooks::Hooks;
use crate::service::{ddl, roles};

pub const HOOKS: Hooks = Hooks {
    request_shared_memory: shared_state::request_shared_memory,
    create_shared_memory: shared_state::create_shared_memory,
    before_statement: ddl::prepare_for_statement,
    after_statement: ddl::react_to_statement,
    after_trigger_creation: ddl::check_new_trigger,
    before_external_effect: external_effect::persist_external_effect,
    before_commit: || {
        commit_marker::write_marker_before_commit()?;
        on_commit::reserve_executor();
        Ok(())
    },
    after_transaction: |is_committed| {
        commit_marker::handle_transaction_end(is_committed);
        on_commit::apply_pending_actions(is_committed);
        if !is_committed {
            roles::clear_role_cache();
        }
    },
    after_subtransaction_abort: || {
        on_commit::cancel_direct_dispatch();
        roles::clear_role_cache();
    },
    after_role_change: roles::handle_role_change,
    on_error: |error| {
        log::log_warning_with_cause("a transaction callback of pg_chime failed", error)
    },
};
