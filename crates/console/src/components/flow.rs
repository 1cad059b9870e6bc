//! The dependency graph of the jobs connected to one job by `after`, colored by their outcomes in one flow.

use std::collections::HashMap;

use maud::{Markup, html};
use serde::Deserialize;

use crate::context::RequestContext;
use crate::error::Result;
use crate::model::job::JOB_LABEL_SQL;
use crate::model::run::RUN_OUTCOME_SQL;

const MAX_STEPS: usize = 40;

// Dimensions in pixels.
const STEP_WIDTH: usize = 176;
const STEP_HEIGHT: usize = 52;
const COLUMN_PITCH: usize = STEP_WIDTH + 56;
const ROW_PITCH: usize = STEP_HEIGHT + 16;

/// A dependency between two job ids: `child` runs after `parent`.
#[derive(Deserialize)]
struct Edge {
    parent: i64,
    child: i64,
}

#[derive(Deserialize)]
struct Step {
    jobid: i64,
    label: String,
    /// The outcome of the job's latest attempt in the flow. `None` if it has none.
    outcome: Option<String>,
}

/// Selects every edge between the jobs of the role that owns job `$1`. Row security prevents use of
/// the index on `listens`, so a recursive query would scan `cron.job` at each level.
const EDGES_SQL: &str = "
    SELECT parent.jobid AS parent, child.jobid AS child
    FROM cron.job child, unnest(child.listens) topic, cron.job parent
    WHERE child.listens IS NOT NULL AND starts_with(topic, 'after ')
        AND child.username = (SELECT username FROM cron.job WHERE jobid = $1)
        AND parent.username = child.username AND parent.jobname = substr(topic, length('after ') + 1)";

/// Returns `start_jobid` and the ids of the jobs connected to it, in breadth-first order. The result
/// has at most `MAX_STEPS + 1` ids, so that the caller can detect truncation.
fn find_connected_jobs(start_jobid: i64, edges: &[Edge]) -> Vec<i64> {
    let mut jobids = vec![start_jobid];
    let mut index = 0;
    while let Some(&jobid) = jobids.get(index) {
        for edge in edges
            .iter()
            .filter(|edge| edge.parent == jobid || edge.child == jobid)
        {
            let neighbor = if edge.parent == jobid {
                edge.child
            } else {
                edge.parent
            };
            if jobids.len() <= MAX_STEPS && !jobids.contains(&neighbor) {
                jobids.push(neighbor);
            }
        }
        index += 1;
    }
    jobids
}

/// Returns the top-left `(x, y)` of each of `steps` by job id. A step is in a column to the right of
/// all its parents.
fn compute_step_positions(steps: &[Step], edges: &[Edge]) -> HashMap<i64, (usize, usize)> {
    let mut columns: HashMap<i64, usize> = steps.iter().map(|step| (step.jobid, 0)).collect();
    for _ in steps {
        for edge in edges {
            columns.insert(
                edge.child,
                columns[&edge.child].max(columns[&edge.parent] + 1),
            );
        }
    }
    let mut row_counts: HashMap<usize, usize> = HashMap::new();
    let assign_position = |step: &Step| {
        let column = columns[&step.jobid];
        let row_count = row_counts.entry(column).or_default();
        *row_count += 1;
        (
            step.jobid,
            (column * COLUMN_PITCH, (*row_count - 1) * ROW_PITCH),
        )
    };
    steps.iter().map(assign_position).collect()
}

/// Renders the graph around `jobid` with the outcomes of the flow `flow_runid`. Returns empty markup
/// if the job has neither parents nor dependents.
pub async fn render_flow(
    context: &RequestContext,
    jobid: i64,
    flow_runid: Option<i64>,
) -> Result<Markup> {
    let mut edges: Vec<Edge> = context.db.query_rows(EDGES_SQL, &[&jobid]).await?;
    let mut jobids = find_connected_jobs(jobid, &edges);
    if jobids.len() == 1 {
        return Ok(html! {});
    }
    let is_truncated = jobids.len() > MAX_STEPS;
    jobids.truncate(MAX_STEPS);
    let sql = format!(
        "WITH flow AS MATERIALIZED (
             SELECT jobid, runid, {RUN_OUTCOME_SQL} AS outcome FROM cron.job_run_details d
             WHERE runid = $2 OR (flow_runid = $2 AND flow_runid <> runid))
         SELECT jobid, {JOB_LABEL_SQL} AS label,
             (SELECT outcome FROM flow WHERE jobid = j.jobid ORDER BY runid DESC LIMIT 1)
         FROM cron.job j WHERE jobid = ANY ($1) ORDER BY jobid"
    );
    let steps: Vec<Step> = context.db.query_rows(&sql, &[&jobids, &flow_runid]).await?;
    let is_displayed = |jobid| steps.iter().any(|step| step.jobid == jobid);
    edges.retain(|edge| is_displayed(edge.parent) && is_displayed(edge.child));
    let positions = compute_step_positions(&steps, &edges);
    let width = positions.values().map(|(x, _)| x + STEP_WIDTH).max();
    let height = positions.values().map(|(_, y)| y + STEP_HEIGHT).max();
    Ok(html! {
        section.card #flow {
            .heading {
                h2 { "Flow" }
                span.muted {
                    @if is_truncated { "The nearest " (MAX_STEPS) " jobs. " }
                    @if let Some(runid) = flow_runid { "Begun by run " a href={ "/runs/" (runid) } { "#" (runid) } }
                }
            }
            .scroll { svg.flow width=[width] height=[height] {
                @for edge in &edges { path d=(build_arrow_path(positions[&edge.parent], positions[&edge.child])) {} }
                @for step in &steps {
                    @let (x, y) = positions[&step.jobid];
                    foreignObject x=(x) y=(y) width=(STEP_WIDTH) height=(STEP_HEIGHT) {
                        a.step.here[step.jobid == jobid] href={ "/jobs/" (step.jobid) } title=(step.label)
                            data-tone=[&step.outcome] {
                            b { (step.label) } small { (step.outcome.as_deref().unwrap_or("not run")) }
                        }
                    }
                }
            } }
        }
    })
}

/// Builds the SVG path data of an arrow from the step at position `from` to the step at position `to`.
fn build_arrow_path(from: (usize, usize), to: (usize, usize)) -> String {
    let (x1, y1) = (from.0 + STEP_WIDTH, from.1 + STEP_HEIGHT / 2);
    let (x2, y2) = (to.0, to.1 + STEP_HEIGHT / 2);
    let middle_x = (x1 + x2) / 2;
    format!("M{x1} {y1}C{middle_x} {y1} {middle_x} {y2} {x2} {y2}m-7 -4l7 4l-7 4")
}
