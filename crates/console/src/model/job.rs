//! Jobs.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::database::Connection;
use crate::error::Result;

/// SQL expression for the display name of row `j` of `cron.job` or `cron.job_status`.
pub const JOB_LABEL_SQL: &str = "coalesce(nullif(j.jobname, ''), 'Job ' || j.jobid)";

/// SQL predicate on `cron.job_status` that is true for a failing job.
pub const IS_FAILING_SQL: &str = "consecutive_failures > 0";

/// A row of `cron.job`, with its display name in `label`.
#[derive(Deserialize)]
pub struct Job {
    pub jobid: i64,
    pub jobname: Option<String>,
    pub label: String,
    pub schedule: String,
    pub command: String,
    pub database: String,
    pub username: String,
    pub active: bool,
    pub options: Map<String, Value>,
    pub paused_reason: Option<String>,
}

impl Job {
    pub async fn find(connection: &Connection, jobid: i64) -> Result<Self> {
        let sql = format!("SELECT j.*, {JOB_LABEL_SQL} AS label FROM cron.job j WHERE jobid = $1");
        connection.query_row(&sql, &[&jobid]).await
    }
}

/// Formats an option's `value`: a string without JSON quotes, null as empty, anything else as JSON.
pub fn to_unquoted_string(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
