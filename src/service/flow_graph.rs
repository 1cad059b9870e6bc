//! Validating the graph of `after` schedules.

use std::collections::HashSet;

use super::dependents::JobList;
use crate::model::job_definition::JobText;
use crate::model::topic::Topic;
use crate::pg::{Error, Result, SqlState};
use crate::store::job;

fn list_children(name: &str, username: &str) -> Result<JobList> {
    let mut children = JobList::default();
    job::for_each_dependent(Topic::Job(name), Some(username), |child| {
        children.push(&child);
        Ok(())
    })?;
    Ok(children)
}

/// Returns an error if a job of `username` follows `name`, and no job has that name any longer.
pub fn check_has_no_children(name: &str, username: &str) -> Result<()> {
    if !job::has_dependents(Topic::Job(name))? {
        return Ok(());
    }
    let children = list_children(name, username)?;
    // The same statement may have given the name to another job.
    if children.jobids.is_empty() || job::find_and_lock_parent(name, username)?.is_some() {
        return Ok(());
    }
    let message = format!("cannot remove or rename job \"{name}\" because other jobs follow it");
    Err(
        Error::new(SqlState::ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST, message)
            .with_detail(format!("It is followed by {}.", children.format_labels()))
            .with_hint("Unschedule those first, or give them another schedule."),
    )
}

/// Returns the job `name` and all that it follows, directly or not.
fn collect_ancestors(name: &str, username: &str) -> Result<HashSet<String>> {
    let mut ancestors = HashSet::from([name.to_owned()]);
    let mut unvisited = vec![name.to_owned()];
    while let Some(name) = unvisited.pop() {
        let Some(parsed) =
            job::find_and_lock_parent(&name, username)?.and_then(|text| text.parse_cached().ok())
        else {
            continue;
        };
        let parents = parsed
            .schedule
            .iter_joins()
            .flatten()
            .map(|parent| &parent.name);
        unvisited.extend(
            parents
                .filter(|&name| ancestors.insert(name.clone()))
                .cloned(),
        );
    }
    Ok(ancestors)
}

/// Rejects a cycle and, if `is_strict`, parents that are missing or could never meet in one flow.
/// Direct SQL is not checked strictly, since it may load jobs in any order.
pub fn check_parents(
    text: &JobText,
    name: Option<&str>,
    username: &str,
    is_strict: bool,
) -> Result<()> {
    let parsed = text.parse_cached()?;
    let build_error = |state, cause: String| {
        Error::new(state, format!("{}: {cause}", text.format_error_prefix()))
    };
    for join in parsed.schedule.iter_joins() {
        // Only a job with children can be in a cycle, so a chain is built without walking it.
        let name_with_children = match name {
            Some(name) if !list_children(name, username)?.jobids.is_empty() => Some(name),
            _ => None,
        };
        let mut common_ancestors: Option<HashSet<String>> = None;
        for parent in join {
            if is_strict && job::find_and_lock_parent(&parent.name, username)?.is_none() {
                let error = build_error(
                    SqlState::ERRCODE_UNDEFINED_OBJECT,
                    format!("job \"{}\" does not exist", parent.name),
                );
                return Err(error.with_hint(
                    "A job can follow only named jobs of its own role. Names are case-sensitive.",
                ));
            }
            if name_with_children.is_none() && !(is_strict && join.len() > 1) {
                continue;
            }
            let ancestors = collect_ancestors(&parent.name, username)?;
            if let Some(name) = name_with_children.filter(|&name| ancestors.contains(name)) {
                let cause = format!(
                    "\"{name}\" would follow itself through \"{}\", which is a cycle",
                    parent.name
                );
                return Err(build_error(
                    SqlState::ERRCODE_INVALID_OBJECT_DEFINITION,
                    cause,
                ));
            }
            common_ancestors = Some(
                common_ancestors.map_or_else(|| ancestors.clone(), |common| &common & &ancestors),
            );
        }
        if is_strict && common_ancestors.is_some_and(|common| common.is_empty()) {
            let cause = "these jobs share no ancestor, so they are never in one flow".to_owned();
            return Err(build_error(SqlState::ERRCODE_INVALID_OBJECT_DEFINITION, cause)
                .with_hint("Make them follow one first job. To run after any of them, write: after a | after b"));
        }
    }
    Ok(())
}
