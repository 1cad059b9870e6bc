//! Deciding from their commit markers what became of runs whose executors reported nothing.

use chime_core::RunId;
use chime_core::policy::Failure;

use super::ended_attempt::{EndedAttempt, build_unstarted_result};
use crate::model::run::AttemptResult;
use crate::pg::Result;
use crate::store::run_mark::{self, RecoveryRow};

const ADMIN_SHUTDOWN_SQLSTATE: &str = "57P01";

pub fn recover_lost_runs(runids: &Vec<RunId>) -> Result<Vec<EndedAttempt>> {
    if runids.is_empty() {
        return Ok(Vec::new());
    }
    Ok(run_mark::read_recovery_rows(runids)?
        .into_iter()
        .map(interpret_marker)
        .collect())
}

fn interpret_marker(row: RecoveryRow) -> EndedAttempt {
    if row.start_time.is_none() {
        return EndedAttempt::NotStarted(row.runid);
    }
    let may_have_taken_effect =
        row.is_complete.is_some() || row.ran_in_other_database == Some(true);
    let failure = Failure::Interrupted {
        may_have_taken_effect,
    };
    let interrupted = AttemptResult {
        pid: row.pid,
        start_time: row.start_time,
        notices: row.notices.unwrap_or_default(),
        ..build_unstarted_result(
            row.runid,
            failure,
            ADMIN_SHUTDOWN_SQLSTATE,
            "server restarted".into(),
        )
    };
    EndedAttempt::Completed(match (row.is_complete, row.end_time) {
        (Some(true), Some(end_time)) => AttemptResult {
            failure: None,
            end_time,
            message: row.message.unwrap_or_default(),
            ..interrupted
        },
        _ => interrupted,
    })
}
