//! Redirects that several handlers return.

use axum::response::Redirect;

pub fn redirect_to_job(jobid: i64) -> Redirect {
    Redirect::to(&format!("/jobs/{jobid}"))
}
