//! The page of one attempt of a run, with its full result, notices and command.

use axum::extract::Path;
use maud::{Markup, html};
use serde::Deserialize;

use crate::components::buttons::render_run_buttons;
use crate::components::flow::render_flow;
use crate::components::page::render_page;
use crate::context::RequestContext;
use crate::error::Result;
use crate::model::job::JOB_LABEL_SQL;
use crate::model::run::Run;
use crate::view::badge::render_badge;
use crate::view::format::{format_duration, format_optional_duration, render_absolute_time};

const LIVE_REFRESH_SECONDS: u32 = 2;

#[derive(Deserialize)]
struct RunDetails {
    #[serde(flatten)]
    run: Run,
    /// `None` for a submitted run.
    jobid: Option<i64>,
    /// The job's display name. `None` if the run has no job, or the job was removed.
    label: Option<String>,
    command: Option<String>,
    failure: Option<String>,
    sqlstate: Option<String>,
}

pub async fn show_run(mut context: RequestContext, Path(runid): Path<i64>) -> Result<Markup> {
    let sql = format!(
        "SELECT {}, d.jobid, {JOB_LABEL_SQL} AS label, d.command, d.failure, d.sqlstate
         FROM cron.job_run_details d LEFT JOIN cron.job j USING (jobid) WHERE d.runid = $1",
        Run::build_select_list(i32::MAX)
    );
    let details: RunDetails = context.db.query_row(&sql, &[&runid]).await?;
    let run = &details.run;
    let flow = match details.jobid {
        Some(jobid) => render_flow(&context, jobid, Some(run.flow_runid)).await?,
        None => html! {},
    };
    context.set_refresh_interval(run.is_live().then_some(LIVE_REFRESH_SECONDS));
    let title = format!("Run #{runid}");
    let text_sections = [
        ("Result", &run.message),
        ("Notices", &run.notices),
        ("Command", &details.command),
    ];
    let body = html! {
        .heading { .title { h1 { (title) } (render_badge(&run.outcome)) } (render_run_buttons(&context, run)) }
        section.card.stack {
            dl.facts {
                div { dt { "Job" } dd {
                    @match (details.jobid, &details.label) {
                        (Some(jobid), Some(label)) => a.name href={ "/jobs/" (jobid) } { (label) },
                        (Some(jobid), None) => { "Job " (jobid) ", now removed" }
                        (None, _) => "None: it was submitted",
                    }
                    small { "attempt " (run.attempt) }
                } }
                div { dt { "Scheduled for" } dd { (render_absolute_time(run.scheduled_time)) } }
                div { dt { "Started" } dd {
                    (render_absolute_time(run.start_time))
                    @if let Some(seconds) = run.lateness_seconds() { small { (format_duration(seconds)) " late" } }
                } }
                div { dt { "Took" } dd { (format_optional_duration(run.duration_seconds(context.db_session.now))) } }
                @if let Some(failure) = &details.failure {
                    div {
                        dt { "Failure" } dd {
                            (failure) @if let Some(sqlstate) = &details.sqlstate { small { "SQLSTATE " (sqlstate) } }
                        }
                    }
                }
            }
            @for (name, text) in text_sections {
                @if let Some(text) = text { div { h2 { (name) } pre { "\n" (text) } } }
            }
        }
        (flow)
    };
    Ok(render_page(&context, &title, body))
}
