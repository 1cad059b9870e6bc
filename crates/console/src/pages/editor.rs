//! The job editor and its schedule preview.

use axum::Form;
use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::redirect::redirect_to_job;
use crate::components::buttons::render_csrf_input;
use crate::components::page::render_page;
use crate::context::RequestContext;
use crate::error::{AppError, Result};
use crate::forms::job::JobForm;
use crate::model::Timestamp;
use crate::model::job::{Job, to_unquoted_string};
use crate::service::job::{create_job, update_job};
use crate::view::fields::{Field, build_select_options};
use crate::view::format::render_relative_time;

const ON_HOLIDAY_OPTIONS: [(&str, &str); 3] = [
    ("", "Skip the run"),
    ("next", "Run on the next working day"),
    ("previous", "Run on the previous working day"),
];
const OVERLAP_OPTIONS: [(&str, &str); 3] = [
    ("", "Wait for it"),
    ("skip", "Skip the new run"),
    ("allow", "Run both"),
];
const PARENT_CONDITION_OPTIONS: [(&str, &str); 3] = [
    ("", "Succeeds"),
    ("fails", "Fails"),
    ("ends", "Ends either way"),
];

#[derive(Deserialize)]
struct Suggestions {
    default_timezone: String,
    timezones: Vec<String>,
    calendars: Vec<String>,
    jobs: Vec<String>,
}

/// Selects the `Suggestions` for a job that the role `$1` owns.
const SUGGESTIONS_SQL: &str = "
    SELECT current_setting('cron.timezone') AS default_timezone,
        ARRAY(SELECT name FROM pg_timezone_names WHERE name !~ '^(posix|Etc)/' ORDER BY 1) AS timezones,
        ARRAY(SELECT DISTINCT name FROM cron.calendar
            WHERE username = $1 OR username IN (SELECT rolname FROM pg_roles WHERE rolsuper) ORDER BY 1) AS calendars,
        ARRAY(SELECT jobname FROM cron.job WHERE username = $1 AND jobname IS NOT NULL
            ORDER BY jobid DESC LIMIT 1000) AS jobs";

pub async fn show_create_form(context: RequestContext) -> Result<Markup> {
    render_editor_page(context, None, &JobForm::default(), None).await
}

pub async fn show_edit_form(context: RequestContext, Path(jobid): Path<i64>) -> Result<Markup> {
    let job = Job::find(&context.db, jobid).await?;
    render_editor_page(context, Some(&job), &JobForm::from_job(&job), None).await
}

pub async fn submit_create_form(
    context: RequestContext,
    Form(form): Form<JobForm>,
) -> Result<Response> {
    let save_result = create_job(&context, &form).await;
    build_save_response(context, None, &form, save_result).await
}

pub async fn submit_edit_form(
    context: RequestContext,
    Path(jobid): Path<i64>,
    Form(form): Form<JobForm>,
) -> Result<Response> {
    let job = Job::find(&context.db, jobid).await?;
    let save_result = update_job(&context, &job, &form).await.map(|()| jobid);
    build_save_response(context, Some(&job), &form, save_result).await
}

/// Redirects to the saved job or, if `save_result` is an error, renders the editor with that error
/// and the submitted `form`.
async fn build_save_response(
    context: RequestContext,
    job: Option<&Job>,
    form: &JobForm,
    save_result: Result<i64>,
) -> Result<Response> {
    Ok(match save_result {
        Ok(jobid) => redirect_to_job(jobid).into_response(),
        Err(error) => (
            error.status_code(),
            render_editor_page(context, job, form, Some(&error)).await?,
        )
            .into_response(),
    })
}

/// Returns the HTML fragment that `preview.js` inserts into the editor.
pub async fn preview_schedule(mut context: RequestContext, Form(form): Form<JobForm>) -> Markup {
    render_schedule_preview(&mut context, &form)
        .await
        .unwrap_or_else(|error| html! { (error) })
}

/// Renders the description and the next ten occurrences of the schedule in `form`. Sets the time zone
/// of `context` to the job's.
async fn render_schedule_preview(context: &mut RequestContext, form: &JobForm) -> Result<Markup> {
    let schedule = form.build_schedule();
    if schedule.trim().is_empty() {
        return Ok(html! { p.muted { "Type a schedule to see when it would run." } });
    }
    let options = Value::Object(form.parse_options()?);
    // Validate the options before `set_timezone`, so that an invalid zone gets the extension's error.
    context
        .db
        .execute(
            "SELECT cron.next_runs($1, 0, now(), $2)",
            &[&schedule, &options],
        )
        .await?;
    let timezone = options
        .get("timezone")
        .filter(|timezone| !timezone.is_null())
        .map(to_unquoted_string);
    context.set_timezone(timezone.as_deref()).await?;
    let description: String = context
        .db
        .query_value("cron.describe($1)", &[&schedule])
        .await?;
    let next_runs_sql = "ARRAY(SELECT cron.next_runs($1, 10, now(), $2))";
    let runs: Vec<Timestamp> = context
        .db
        .query_value(next_runs_sql, &[&schedule, &options])
        .await?;
    Ok(html! {
        p { b { (description) } }
        @if runs.is_empty() { p.muted { "No timed run lies ahead." } } @else {
            ol.coming {
                @for &run in &runs {
                    li {
                        span { (run.naive_local().format("%a %Y-%m-%d %H:%M:%S")) }
                        span.muted { (render_relative_time(Some(run), context.db_session.now)) }
                    }
                }
            }
            small { "In " (context.db_session.timezone) ", as if scheduled now." }
        }
    })
}

/// Renders the editor with the values of `form`. `job` is `None` for a new job.
async fn render_editor_page(
    mut context: RequestContext,
    job: Option<&Job>,
    form: &JobForm,
    error: Option<&AppError>,
) -> Result<Markup> {
    let owner = job.map_or(&context.db_session.role, |job| &job.username);
    let suggestions: Suggestions = context.db.query_row(SUGGESTIONS_SQL, &[owner]).await?;
    let preview = render_schedule_preview(&mut context, form)
        .await
        .unwrap_or_else(|error| html! { (error) });
    let title = job.map_or_else(|| "New job".to_owned(), |job| format!("Edit {}", job.label));
    let cancel_url = job.map_or_else(|| "/jobs".to_owned(), |job| format!("/jobs/{}", job.jobid));
    let build_field = |name, label| Field::new(name, label, form.get_field(name));
    let body = html! {
        h1 { (title) }
        @if let Some(error) = error { (error) }
        form.editor #editor method="post" {
            (render_csrf_input(&context))
            section.card.stack {
                h2 { "What and when" }
                @if job.is_none() { (build_field("name", "Name").with_placeholder("nightly-vacuum").render_input()) }
                (build_field("command", "Command").with_placeholder("VACUUM ANALYZE orders").render_textarea(4))
                (build_field("schedule", "Schedule").with_placeholder("30 3 * * *")
                    .with_hint("Such as: 30 3 * * 1-5 · every 10 minutes · workday -1 at 18:00 · after a, b · manual")
                    .render_input())
                .pairs {
                    (build_field("timezone", "Time zone").with_placeholder(&suggestions.default_timezone)
                        .render_input_with_suggestions(&suggestions.timezones))
                    (build_field("overlap", "If the last run is still going").render_select(OVERLAP_OPTIONS))
                    (build_field("calendar", "Calendar")
                        .render_select(build_select_options("None", &suggestions.calendars)))
                    (build_field("on_holiday", "On a day off").render_select(ON_HOLIDAY_OPTIONS))
                    (build_field("follows", "Also follow a job").with_placeholder("Its name")
                        .render_input_with_suggestions(&suggestions.jobs))
                    (build_field("awaited", "When that job").render_select(PARENT_CONDITION_OPTIONS))
                }
            }
            aside.card { h2 { "Next ten runs" } .stack #preview aria-live="polite" { (preview) } }
            section.card.stack {
                h2 { "Failures and labels" }
                .pairs {
                    (build_field("retries", "Retries").with_placeholder("0").render_input())
                    (build_field("retry_delay", "First retry after").with_placeholder("10 s").render_input())
                    (build_field("timeout", "Timeout").with_placeholder("None").render_input())
                    (build_field("group", "Group").render_input())
                }
                (build_field("description", "Description").render_textarea(2))
                (build_field("settings", "Settings, as JSON")
                    .with_placeholder(r#"{"work_mem": "1GB"}"#).render_textarea(2))
                (build_field("others", "Other options, as JSON")
                    .with_placeholder(r#"{"catch_up": "none", "priority": 5}"#).render_textarea(2))
                .actions { button.primary { "Save job" } a.button href=(cancel_url) { "Discard" } }
            }
        }
        script type="module" src="/assets/preview.js" {}
    };
    Ok(render_page(&context, &title, body))
}
