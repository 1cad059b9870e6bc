//! The timeline of the next 24 hours, with one row for each of the jobs that are due first.

use chrono::{TimeDelta, Timelike};
use maud::{Markup, html};
use serde::Deserialize;

use crate::context::RequestContext;
use crate::error::{AppError, Result};
use crate::model::Timestamp;
use crate::view::format::{format_count, format_percent};

pub const MAX_TIMELINE_ROWS: usize = 12;
/// Slightly more than one marker per five minutes. More markers would overlap.
const MAX_MARKERS_PER_ROW: usize = 300;
const TIMELINE_DURATION: TimeDelta = TimeDelta::hours(24);

#[derive(Deserialize)]
pub struct DueJob {
    jobid: i64,
    label: String,
    next_run: Timestamp,
}

/// Returns the occurrences of `job` in the next 24 hours, at most `MAX_MARKERS_PER_ROW`.
async fn fetch_upcoming_runs(context: &RequestContext, job: &DueJob) -> Result<Vec<Timestamp>> {
    let sql = format!(
        "ARRAY(SELECT run FROM cron.upcoming_runs($1, {MAX_MARKERS_PER_ROW}) run
         WHERE run < now() + interval '24 hours')"
    );
    match context.db.query_value(&sql, &[&job.jobid]).await {
        // The job may have been removed since it was listed, which must not fail the whole page.
        Err(AppError::Unprocessable(_)) => Ok(Vec::new()),
        other => other,
    }
}

/// Renders a row for each of `jobs`. `due_count` is the total number of jobs due in the next 24 hours.
pub async fn render_timeline(
    context: &RequestContext,
    jobs: &[DueJob],
    due_count: i64,
) -> Result<Markup> {
    let mut rows = Vec::new();
    for job in jobs {
        rows.push((job, fetch_upcoming_runs(context, job).await?));
    }
    let axis_ticks_sql = "ARRAY(SELECT date_trunc('hour', now()) + n * interval '1 hour'
        FROM generate_series(1, 24) n)";
    let mut axis_ticks: Vec<Timestamp> = context.db.query_value(axis_ticks_sql, &[]).await?;
    axis_ticks.retain(|time| time.hour() % 4 == 0);
    let to_x_fraction = |time: Timestamp| {
        ((time - context.db_session.now).as_seconds_f64() / TIMELINE_DURATION.as_seconds_f64())
            .clamp(0.0, 1.0)
    };
    Ok(html! {
        section.card #timeline {
            .heading {
                h2 { "Next 24 hours" }
                @if due_count > jobs.len() as i64 {
                    a href="/jobs?order=next" { "The soonest " (jobs.len()) " of " (format_count(due_count, "job")) }
                }
            }
            @if jobs.is_empty() { p.empty { "No job is due in the next 24 hours." } } @else {
                .timeline {
                    span {}
                    svg.axis width="100%" height="20" {
                        @for &tick in &axis_ticks {
                            text x=(format_percent(to_x_fraction(tick))) y="12" { (tick.naive_local().format("%H:%M")) }
                        }
                    }
                    @for (job, runs) in &rows {
                        a href={ "/jobs/" (job.jobid) } title=(job.label) { (job.label) }
                        svg width="100%" height="26" role="img" aria-label={ "Next run at " (job.next_run) } {
                            @for &tick in &axis_ticks {
                                rect.rule x=(format_percent(to_x_fraction(tick))) width="1" height="26" {}
                            }
                            @if let Some(&last_marker) = runs.get(MAX_MARKERS_PER_ROW - 1) {
                                @let x = to_x_fraction(last_marker);
                                rect.dense x=(format_percent(x)) width=(format_percent(1.0 - x)) y="7" height="12" {
                                    title { "Too many runs to draw" }
                                }
                            }
                            @for &time in runs {
                                rect.mark x=(format_percent(to_x_fraction(time))) y="7" width="4" height="12" rx="1.5" {
                                    title { (time.naive_local().format("%a %H:%M:%S")) }
                                }
                            }
                        }
                    }
                }
                @if rows.iter().any(|(_, runs)| runs.len() == MAX_MARKERS_PER_ROW) {
                    small { "A row turns pale after its first " (MAX_MARKERS_PER_ROW) " runs." }
                }
            }
        }
    })
}
