//! Creates and updates jobs from a `JobForm`.

use serde_json::{Map, Value};

use crate::context::RequestContext;
use crate::database::Connection;
use crate::error::{AppError, Result};
use crate::forms::job::{JobForm, normalize_newlines};
use crate::model::job::Job;

/// Creates the job that `form` defines and returns its `jobid`. Fails if the role already has a job
/// of that name.
pub async fn create_job(context: &RequestContext, form: &JobForm) -> Result<i64> {
    let name = form.get_field("name").trim();
    if name.is_empty() {
        return Err(AppError::Unprocessable("Give the job a name".to_owned()));
    }
    // `cron.schedule` would silently replace an existing job of this name.
    let name_exists_sql =
        "EXISTS (SELECT FROM cron.job WHERE jobname = $1 AND username = current_user)";
    if context.db.query_value(name_exists_sql, &[&name]).await? {
        return Err(AppError::Unprocessable(format!(
            "You already have a job named \"{name}\"\nEdit that one, or choose another name."
        )));
    }
    upsert_job(&context.db, form, name, &form.parse_command()?).await
}

/// Replaces the schedule, command and options of `job` with those of `form`, atomically. Uses
/// `cron.schedule` where possible, because most roles lack `EXECUTE` on `cron.alter_job`.
pub async fn update_job(context: &RequestContext, job: &Job, form: &JobForm) -> Result<()> {
    let mut command = form.parse_command()?;
    // An unedited command keeps its stored line endings.
    if command == normalize_newlines(&job.command) {
        command.clone_from(&job.command);
    }
    if let Some(name) = &job.jobname
        && job.username == context.db_session.role
        && job.database == context.db_session.database
    {
        return upsert_job(&context.db, form, name, &command)
            .await
            .map(drop);
    }
    // `cron.configure` merges options, so an option that was removed must be passed as JSON null.
    let mut option_changes: Map<String, Value> = job
        .options
        .keys()
        .map(|key| (key.clone(), Value::Null))
        .collect();
    option_changes.extend(form.parse_options()?);
    let option_changes = Value::Object(option_changes);
    let schedule = form.build_schedule();
    context.db.execute("BEGIN", &[]).await?;
    let result = alter_job(&context.db, job, &schedule, &command, &option_changes).await;
    let end_transaction_sql = if result.is_ok() { "COMMIT" } else { "ROLLBACK" };
    context.db.execute(end_transaction_sql, &[]).await?;
    result
}

/// Creates or replaces the current role's job `name` and returns its `jobid`.
async fn upsert_job(
    connection: &Connection,
    form: &JobForm,
    name: &str,
    command: &str,
) -> Result<i64> {
    let options = Value::Object(form.parse_options()?);
    let sql = "cron.schedule($1, $2, $3, $4::jsonb)";
    connection
        .query_value(sql, &[&name, &form.build_schedule(), &command, &options])
        .await
}

/// Applies `option_changes` to `job`, then calls `cron.alter_job` if `schedule` or `command` differs
/// from the stored value. The caller provides the transaction.
async fn alter_job(
    connection: &Connection,
    job: &Job,
    schedule: &str,
    command: &str,
    option_changes: &Value,
) -> Result<()> {
    connection
        .execute(
            "SELECT cron.configure($1::bigint, $2)",
            &[&job.jobid, option_changes],
        )
        .await?;
    if schedule == job.schedule && command == job.command {
        return Ok(());
    }
    let has_privilege_sql = "has_function_privilege('cron.alter_job(bigint, text, text, text, text, boolean)', 'EXECUTE')";
    if !connection
        .query_value::<bool>(has_privilege_sql, &[])
        .await?
    {
        return Err(AppError::Unprocessable(
            "You may change only the options of this job\nIt has no name or runs in another database, \
             so changing its schedule or command takes EXECUTE on cron.alter_job."
                .to_owned(),
        ));
    }
    connection
        .execute(
            "SELECT cron.alter_job($1, $2, $3)",
            &[&job.jobid, &schedule, &command],
        )
        .await
}
