//! The page of one job: its definition, status, charts and run history.

use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;

use crate::components::buttons::{render_post_button, render_run_buttons};
use crate::components::flow::render_flow;
use crate::components::page::render_page;
use crate::context::RequestContext;
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::job::{Job, to_unquoted_string};
use crate::model::run::{Run, build_latest_runs_clause};
use crate::view::badge::render_badge;
use crate::view::chart::render_bar_chart;
use crate::view::format::{
    format_count, format_optional_duration, render_absolute_time, render_relative_time,
};

const HISTORY_PAGE_SIZE: usize = 20;
const MAX_CHART_RUNS: usize = 60;
/// The characters of a message or of notices in the history table. The run's page shows them in full.
const MAX_EXCERPT_LENGTH: i32 = 300;
const ACTIVE_REFRESH_SECONDS: u32 = 2;
const IDLE_REFRESH_SECONDS: u32 = 15;

#[derive(Deserialize)]
pub struct Pagination {
    /// Selects the runs whose `runid` is less than this value.
    before: Option<i64>,
}

/// A row of `cron.job_status`, with the schedule's `description`.
#[derive(Deserialize)]
struct JobStatus {
    description: String,
    timezone: String,
    state: String,
    next_run: Option<Timestamp>,
    run_count: i64,
    failure_count: i64,
    missed_count: i64,
}

pub async fn show_job(
    mut context: RequestContext,
    Path(jobid): Path<i64>,
    Query(pagination): Query<Pagination>,
) -> Result<Markup> {
    let job = Job::find(&context.db, jobid).await?;
    let timezone = job.options.get("timezone").map(to_unquoted_string);
    // Ignore the error: a restored job may have a time zone that this server lacks. The footer shows
    // the zone in effect.
    context.set_timezone(timezone.as_deref()).await.ok();
    let sql =
        "SELECT *, cron.describe(schedule) AS description FROM cron.job_status WHERE jobid = $1";
    let status: JobStatus = context.db.query_row(sql, &[&jobid]).await?;
    let sql = format!(
        "SELECT {} {}",
        Run::build_select_list(MAX_EXCERPT_LENGTH),
        build_latest_runs_clause("$1", Some("$2"), MAX_CHART_RUNS)
    );
    let runs: Vec<Run> = context
        .db
        .query_rows(&sql, &[&jobid, &pagination.before.unwrap_or(i64::MAX)])
        .await?;
    let flow = render_flow(&context, jobid, runs.first().map(|run| run.flow_runid)).await?;
    let has_live_run =
        ["running", "queued"].contains(&status.state.as_str()) || runs.iter().any(Run::is_live);
    context.set_refresh_interval(pagination.before.is_none().then_some(if has_live_run {
        ACTIVE_REFRESH_SECONDS
    } else {
        IDLE_REFRESH_SECONDS
    }));

    let path = format!("/jobs/{jobid}");
    let body = html! {
        .heading {
            .title { h1 { (job.label) } (render_badge(&status.state)) }
            .actions {
                (render_post_button(&context, "Run now", &format!("{path}/run")))
                @if job.active { (render_post_button(&context, "Pause", &format!("{path}/pause"))) }
                @else { (render_post_button(&context, "Resume", &format!("{path}/resume"))) }
                a.button href={ (path) "/edit" } { "Edit" }
                a.button.risky href={ (path) "/delete" } { "Delete" }
            }
        }
        @if let Some(reason) = &job.paused_reason { .alert { strong { "Paused by the scheduler" } p { (reason) } } }
        (render_job_details(&context, &job, &status))
        @if !runs.is_empty() {
            .halves {
                .card { (render_bar_chart("Duration", &runs, |run| run.duration_seconds(context.db_session.now))) }
                .card { (render_bar_chart("Lateness", &runs, Run::lateness_seconds)) }
            }
        }
        (flow)
        section.card {
            h2 { "History" }
            @if runs.is_empty() { p.empty { "No runs are on record." } } @else {
                (render_history_table(&context, &runs))
            }
            .pager {
                @if pagination.before.is_some() { a.button href=(path) { "Newest" } }
                @if runs.len() > HISTORY_PAGE_SIZE {
                    a.button href={ (path) "?before=" (runs[HISTORY_PAGE_SIZE - 1].runid) } { "Older" }
                }
            }
        }
    };
    Ok(render_page(&context, &job.label, body))
}

fn render_job_details(context: &RequestContext, job: &Job, status: &JobStatus) -> Markup {
    html! {
        section.card.stack {
            @if let Some(description) = job.options.get("description") { p { (to_unquoted_string(description)) } }
            dl.facts {
                div {
                    dt { "Schedule" } dd {
                        (status.description) small { code { (job.schedule) } " · " (status.timezone) }
                    }
                }
                div { dt { "Next run" } dd {
                    (render_relative_time(status.next_run, context.db_session.now))
                    @if status.next_run.is_some() { small { (render_absolute_time(status.next_run)) } }
                } }
                div { dt { "So far" } dd {
                    (format_count(status.run_count, "run"))
                    small { (status.failure_count) " failed · " (status.missed_count) " missed" }
                } }
                div { dt { "Runs as" } dd { (job.username) small { "in " (job.database) } } }
            }
            pre #command { "\n" (job.command) }
            .actions {
                @for (key, value) in &job.options {
                    @if key != "description" { span.tag { (key) ": " (to_unquoted_string(value)) } }
                }
            }
        }
    }
}

fn render_history_table(context: &RequestContext, runs: &[Run]) -> Markup {
    html! {
        table #history {
            thead {
                tr { th { "Run" } th { "Outcome" } th { "Started" } th { "Took" } th { "Late" } th { "Message" } th {} }
            }
            tbody {
                @for run in runs.iter().take(HISTORY_PAGE_SIZE) {
                    tr {
                        td {
                            a href={ "/runs/" (run.runid) } { "#" (run.runid) } @if run.attempt > 1 {
                                small { "attempt " (run.attempt) }
                            }
                        }
                        td { (render_badge(&run.outcome)) }
                        td { (render_absolute_time(run.start_time)) }
                        td data-label="Took" {
                            (format_optional_duration(run.duration_seconds(context.db_session.now)))
                        }
                        td data-label="Late" { (format_optional_duration(run.lateness_seconds())) }
                        td.wide.fill {
                            @if let Some(message) = &run.message {
                                code.message.error[run.outcome == "failed"] { (message) }
                            }
                            @if let Some(notices) = &run.notices { code.message.muted { (notices) } }
                        }
                        td { (render_run_buttons(context, run)) }
                    }
                }
            }
        }
    }
}
