//! Handlers for the buttons on jobs and runs. Each action is one function of the extension, which
//! checks ownership.

use axum::extract::Path;
use axum::response::Redirect;
use maud::Markup;

use super::redirect::redirect_to_job;
use crate::components::page::render_delete_confirmation;
use crate::context::RequestContext;
use crate::error::{AppError, Result};
use crate::model::job::Job;

/// Runs, pauses or resumes the job `jobid`, according to `action`.
pub async fn apply_job_action(
    context: RequestContext,
    Path((jobid, action)): Path<(i64, String)>,
) -> Result<Redirect> {
    let sql = match action.as_str() {
        "run" => "SELECT cron.run_now($1::bigint)",
        "pause" => "SELECT cron.pause($1::bigint)",
        "resume" => "SELECT cron.resume($1::bigint)",
        _ => return Err(AppError::NotFound),
    };
    context.db.execute(sql, &[&jobid]).await?;
    Ok(redirect_to_job(jobid))
}

pub async fn confirm_delete_job(context: RequestContext, Path(jobid): Path<i64>) -> Result<Markup> {
    let job = Job::find(&context.db, jobid).await?;
    let warning = "It will not run again, and any live run is canceled. This cannot be undone.";
    let path = format!("/jobs/{jobid}");
    Ok(render_delete_confirmation(
        &context,
        &job.label,
        warning,
        &format!("{path}/delete"),
        &path,
    ))
}

pub async fn delete_job(context: RequestContext, Path(jobid): Path<i64>) -> Result<Redirect> {
    context
        .db
        .execute("SELECT cron.unschedule($1::bigint)", &[&jobid])
        .await?;
    Ok(Redirect::to("/jobs"))
}

/// Cancels or retries the run `runid`, according to `action`. Redirects to the run's job or, if there
/// is none, to the canceled run or the new attempt.
pub async fn apply_run_action(
    context: RequestContext,
    Path((runid, action)): Path<(i64, String)>,
) -> Result<Redirect> {
    let action_sql = match action.as_str() {
        "cancel" => "(SELECT $1::bigint FROM cron.cancel($1))",
        "retry" => "cron.retry($1)",
        _ => return Err(AppError::NotFound),
    };
    let jobid_sql =
        "(SELECT jobid FROM cron.job_run_details JOIN cron.job USING (jobid) WHERE runid = $1)";
    let jobid: Option<i64> = context.db.query_value(jobid_sql, &[&runid]).await?;
    let target_runid: i64 = context.db.query_value(action_sql, &[&runid]).await?;
    Ok(jobid.map_or_else(
        || Redirect::to(&format!("/runs/{target_runid}")),
        redirect_to_job,
    ))
}
