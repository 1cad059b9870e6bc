//! The job list, with filters and pagination.

use std::num::NonZeroU32;

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;

use crate::components::page::render_page;
use crate::context::RequestContext;
use crate::error::Result;
use crate::model::Timestamp;
use crate::model::job::{IS_FAILING_SQL, JOB_LABEL_SQL};
use crate::model::run::{RUN_OUTCOME_SQL, build_latest_runs_clause};
use crate::url::build_url;
use crate::view::badge::render_badge;
use crate::view::fields::{Field, build_select_options};
use crate::view::format::{format_count, render_relative_time};

const PAGE_SIZE: i64 = 50;
/// The number of run outcomes displayed for each job.
const RECENT_RUN_COUNT: usize = 12;
const STATE_FILTERS: [&str; 7] = [
    "failing",
    "running",
    "queued",
    "scheduled",
    "paused",
    "finished",
    "held",
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct JobFilter {
    /// A case-insensitive substring of the name, command or description.
    #[serde(rename = "q")]
    search: String,
    group: String,
    state: String,
    order: String,
    page: Option<NonZeroU32>,
}

#[derive(Deserialize)]
struct JobListRow {
    jobid: i64,
    label: String,
    job_group: Option<String>,
    username: String,
    schedule: String,
    description: String,
    timezone: String,
    state: String,
    next_run: Option<Timestamp>,
    recent_runs: Option<Vec<RecentRun>>,
    /// The number of jobs that match the filter, on all pages.
    match_count: i64,
}

#[derive(Deserialize)]
struct RecentRun {
    runid: i64,
    outcome: String,
}

/// Builds the query for one page of jobs. Its parameters are the search text, group, state and offset.
fn build_job_list_sql(filter: &JobFilter) -> String {
    let order_by = match filter.order.as_str() {
        "next" => "next_run, jobid",
        _ => "jobname, jobid",
    };
    // The outer query calls `cron.describe` and reads history only for the jobs on this page.
    format!(
        "SELECT j.*, {JOB_LABEL_SQL} AS label, cron.describe(j.schedule) AS description,
             (SELECT username FROM cron.job WHERE jobid = j.jobid),
             (SELECT json_agg(r ORDER BY runid)
                 FROM (SELECT runid, {RUN_OUTCOME_SQL} AS outcome {latest_runs_clause}) r) AS recent_runs
         FROM (
             SELECT jobid, jobname, job_group, schedule, timezone, state, next_run, count(*) OVER () AS match_count
             FROM cron.job_status
             WHERE ($1 = '' OR jobid IN (
                     SELECT jobid FROM cron.job j WHERE strpos(
                         lower(concat_ws(E'\\n', {JOB_LABEL_SQL}, command, options ->> 'description')), lower($1)) > 0))
                 AND ($2 = '' OR job_group = $2)
                 AND ($3 = '' OR state = $3 OR $3 = 'failing' AND {IS_FAILING_SQL})
             ORDER BY {order_by} LIMIT {PAGE_SIZE} OFFSET $4) j
         ORDER BY {order_by}",
        latest_runs_clause = build_latest_runs_clause("j.jobid", None, RECENT_RUN_COUNT),
    )
}

pub async fn list_jobs(context: RequestContext, Query(filter): Query<JobFilter>) -> Result<Markup> {
    let page = i64::from(filter.page.map_or(1, NonZeroU32::get));
    let offset = (page - 1) * PAGE_SIZE;
    let jobs: Vec<JobListRow> = context
        .db
        .query_rows(
            &build_job_list_sql(&filter),
            &[&filter.search.trim(), &filter.group, &filter.state, &offset],
        )
        .await?;
    let groups_sql = "ARRAY(SELECT DISTINCT options ->> 'group' FROM cron.job
        WHERE options ->> 'group' <> '' ORDER BY 1)";
    let groups: Vec<String> = context.db.query_value(groups_sql, &[]).await?;
    let match_count = jobs.first().map_or(0, |job| job.match_count);
    let last_row_number = offset + jobs.len() as i64;
    let build_page_url = |page: i64| {
        let JobFilter {
            search,
            group,
            state,
            order,
            ..
        } = &filter;
        build_url(
            "/jobs",
            &[
                ("q", search),
                ("group", group),
                ("state", state),
                ("order", order),
                ("page", &page.to_string()),
            ],
        )
    };
    let body = html! {
        .heading { h1 { "Jobs" } a.button.primary href="/jobs/new" { "New job" } }
        form.filters action="/jobs" {
            (Field::new("q", "Search", &filter.search).with_placeholder("Name, command or description").render_input())
            (Field::new("group", "Group", &filter.group).render_select(build_select_options("All groups", &groups)))
            (Field::new("state", "State", &filter.state)
                .render_select(build_select_options("All states", &STATE_FILTERS)))
            (Field::new("order", "Order", &filter.order).render_select([("", "By name"), ("next", "By next run")]))
            button { "Filter" }
        }
        section.card {
            @if jobs.is_empty() { p.empty { "No jobs to show." } } @else {
                table #jobs {
                    thead {
                        tr { th { "Job" } th { "Schedule" } th { "State" } th { "Next run" } th { "Recent runs" } }
                    }
                    tbody { @for job in &jobs { (render_job_row(&context, job)) } }
                }
                .pager {
                    span.muted.grow { (offset + 1) " to " (last_row_number) " of " (format_count(match_count, "job")) }
                    @if page > 1 { a.button href=(build_page_url(page - 1)) { "Previous" } }
                    @if last_row_number < match_count { a.button href=(build_page_url(page + 1)) { "Next" } }
                }
            }
        }
    };
    Ok(render_page(&context, "Jobs", body))
}

fn render_job_row(context: &RequestContext, job: &JobListRow) -> Markup {
    html! {
        tr {
            td.wide {
                a.name href={ "/jobs/" (job.jobid) } { (job.label) }
                @if let Some(group) = &job.job_group {
                    " " a.tag href=(build_url("/jobs", &[("group", group)])) { (group) }
                }
                @if job.username != context.db_session.role { small { "owned by " (job.username) } }
            }
            td.wide {
                (job.description) small { code { (job.schedule) } @if job.next_run.is_some() { " · " (job.timezone) } }
            }
            td { (render_badge(&job.state)) }
            td data-label="Next" { (render_relative_time(job.next_run, context.db_session.now)) }
            td { .strip {
                @for run in job.recent_runs.iter().flatten() {
                    a href={ "/runs/" (run.runid) } data-tone=(run.outcome) tabindex="-1"
                        title={ "Run " (run.runid) ": " (run.outcome) } {}
                }
            } }
        }
    }
}
