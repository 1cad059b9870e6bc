//! The overview page: job counts, failing jobs, live runs, health checks and the timeline.

use maud::{Markup, html};
use serde::Deserialize;

use crate::components::buttons::render_post_button;
use crate::components::page::render_page;
use crate::components::timeline::{DueJob, MAX_TIMELINE_ROWS, render_timeline};
use crate::context::RequestContext;
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::job::{IS_FAILING_SQL, JOB_LABEL_SQL};
use crate::model::run::{RUN_OUTCOME_SQL, build_latest_runs_clause};
use crate::view::badge::render_badge;
use crate::view::format::render_relative_time;

const REFRESH_SECONDS: u32 = 15;
/// The limit for each of the lists of failing jobs, live job runs and live submitted runs.
const MAX_LIST_ROWS: usize = 8;
/// History has no index on `status`, so only this many of a job's newest runs are searched for a live one.
const JOB_RUN_SCAN_LIMIT: usize = 200;
/// Only this many of the newest run ids are searched for live submitted runs.
const SUBMITTED_RUN_SCAN_LIMIT: usize = 5000;

#[derive(Deserialize)]
struct Summary {
    job_count: i64,
    failing_count: i64,
    running_count: i64,
    queued_count: i64,
    paused_count: i64,
    due_count: i64,
    failing_jobs: Option<Vec<FailingJob>>,
    live_runs: Option<Vec<LiveRun>>,
    due_jobs: Option<Vec<DueJob>>,
}

#[derive(Deserialize)]
struct FailingJob {
    jobid: i64,
    label: String,
    consecutive_failures: i64,
    last_start: Option<Timestamp>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct LiveRun {
    /// The URL path of the job's page, or of the run's page for a submitted run.
    path: String,
    label: String,
    state: String,
    runid: Option<i64>,
    /// The start time, or the time of queueing if the run has not started.
    since: Option<Timestamp>,
}

/// A row of `cron.health()`.
#[derive(Deserialize)]
struct HealthCheck {
    check_name: String,
    ok: bool,
    detail: String,
}

/// Builds the query for `Summary`, which scans `cron.job_status` only once.
fn build_summary_sql() -> String {
    format!(
        "WITH status AS MATERIALIZED (
             SELECT jobid, {JOB_LABEL_SQL} AS label, state, next_run, last_start, consecutive_failures,
                 {IS_FAILING_SQL} AS is_failing, next_run < now() + interval '24 hours' AS is_due,
                 CASE WHEN {IS_FAILING_SQL} THEN left(split_part(last_message, E'\\n', 1), 300) END AS message
             FROM cron.job_status j)
         SELECT count(*) AS job_count, count(*) FILTER (WHERE is_failing) AS failing_count,
             count(*) FILTER (WHERE state = 'running') AS running_count,
             count(*) FILTER (WHERE state = 'queued') AS queued_count,
             count(*) FILTER (WHERE state = 'paused') AS paused_count,
             count(*) FILTER (WHERE is_due) AS due_count,
             (SELECT json_agg(j) FROM (SELECT * FROM status WHERE is_failing
                 ORDER BY last_start DESC NULLS LAST, jobid LIMIT {MAX_LIST_ROWS}) j) AS failing_jobs,
             (SELECT json_agg(j) FROM (SELECT * FROM status WHERE is_due
                 ORDER BY next_run, jobid LIMIT {MAX_TIMELINE_ROWS}) j) AS due_jobs,
             (SELECT json_agg(live) FROM (
                 SELECT '/jobs/' || j.jobid AS path, j.label, j.state, d.runid,
                     coalesce(d.start_time, d.queued_at) AS since
                 FROM (SELECT * FROM status WHERE state IN ('running', 'queued')
                     ORDER BY state DESC, jobid LIMIT {MAX_LIST_ROWS}) j
                 LEFT JOIN LATERAL (
                     SELECT * FROM (SELECT runid, queued_at, start_time, end_time {latest_runs_clause}) d
                     WHERE end_time IS NULL ORDER BY start_time, runid LIMIT 1) d ON true
                 ORDER BY j.state DESC, since) live) AS live_runs
         FROM status",
        latest_runs_clause = build_latest_runs_clause("j.jobid", None, JOB_RUN_SCAN_LIMIT),
    )
}

/// Returns the queued and running runs that `cron.submit` created.
async fn fetch_live_submitted_runs(context: &RequestContext) -> Result<Vec<LiveRun>> {
    let last_runid: i64 = context
        .db
        .query_value("(SELECT last_value FROM cron.runid_seq)", &[])
        .await?;
    let sql = format!(
        "SELECT '/runs/' || runid AS path, 'Submitted: ' || left(coalesce(command, ''), 60) AS label,
             {RUN_OUTCOME_SQL} AS state, runid, coalesce(start_time, queued_at) AS since
         FROM cron.job_run_details d
         WHERE runid > $1::bigint - {SUBMITTED_RUN_SCAN_LIMIT} AND jobid IS NULL AND end_time IS NULL
         ORDER BY start_time, runid LIMIT {MAX_LIST_ROWS}"
    );
    context.db.query_rows(&sql, &[&last_runid]).await
}

pub async fn show_overview(mut context: RequestContext) -> Result<Markup> {
    let summary: Summary = context.db.query_row(&build_summary_sql(), &[]).await?;
    let mut checks: Vec<HealthCheck> = context
        .db
        .query_rows("SELECT * FROM cron.health()", &[])
        .await?;
    checks.sort_by_key(|check| check.ok);
    let mut live_runs = summary.live_runs.unwrap_or_default();
    live_runs.extend(fetch_live_submitted_runs(&context).await?);
    let timeline = render_timeline(
        &context,
        &summary.due_jobs.unwrap_or_default(),
        summary.due_count,
    )
    .await?;
    context.set_refresh_interval(Some(REFRESH_SECONDS));

    let tiles = [
        ("Jobs", "", summary.job_count),
        ("Failing", "failing", summary.failing_count),
        ("Running", "running", summary.running_count),
        ("Queued", "queued", summary.queued_count),
        ("Paused", "paused", summary.paused_count),
    ];
    let body = html! {
        .heading { h1 { "Overview" } a.button.primary href="/jobs/new" { "New job" } }
        .tiles {
            @for (name, state, count) in tiles {
                a.tile href={ "/jobs?state=" (state) } data-tone=[(count > 0).then_some(state)] {
                    b { (count) } span { (name) }
                }
            }
        }
        .columns {
            .stack {
                @if let Some(jobs) = &summary.failing_jobs {
                    (render_failing_jobs(&context, jobs, summary.failing_count))
                }
                (render_live_runs(&context, &live_runs))
            }
            (render_health_checks(&checks))
        }
        (timeline)
    };
    Ok(render_page(&context, "Overview", body))
}

/// Renders `jobs`, with a link to the full list if `total_count` is greater than their number.
fn render_failing_jobs(context: &RequestContext, jobs: &[FailingJob], total_count: i64) -> Markup {
    html! {
        section.card #failing {
            .heading {
                h2 { "Failing" }
                @if total_count > jobs.len() as i64 { a href="/jobs?state=failing" { "All " (total_count) } }
            }
            ul.rows {
                @for job in jobs {
                    li {
                        .grow {
                            a.name href={ "/jobs/" (job.jobid) } { (job.label) }
                            @if let Some(message) = &job.message { code.error { (message) } }
                        }
                        span.muted.aside {
                            (job.consecutive_failures) " in a row · "
                            (render_relative_time(job.last_start, context.db_session.now))
                        }
                    }
                }
            }
        }
    }
}

fn render_live_runs(context: &RequestContext, runs: &[LiveRun]) -> Markup {
    html! {
        section.card #running {
            h2 { "Running now" }
            @if runs.is_empty() { p.empty { "Nothing is running or queued." } }
            ul.rows {
                @for run in runs {
                    li {
                        .grow { a.name href=(run.path) { (run.label) } }
                        (render_badge(&run.state))
                        span.muted.aside { (render_relative_time(run.since, context.db_session.now)) }
                        @if let Some(runid) = run.runid {
                            (render_post_button(context, "Cancel", &format!("/runs/{runid}/cancel")))
                        }
                    }
                }
            }
        }
    }
}

fn render_health_checks(checks: &[HealthCheck]) -> Markup {
    html! {
        section.card #health {
            h2 { "Health" }
            ul.checks {
                @for check in checks {
                    li data-tone=(if check.ok { "succeeded" } else { "failed" }) {
                        i role="img" aria-label=(if check.ok { "passes" } else { "fails" }) {
                            (if check.ok { "✓" } else { "!" })
                        }
                        div { b { (check.check_name.replace('_', " ")) } " " span.muted { (check.detail) } }
                    }
                }
            }
        }
    }
}
