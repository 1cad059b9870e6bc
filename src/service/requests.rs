//! Asking the scheduler to act on a change, once the transaction commits.

use chime_core::{JobId, RunId, Timestamp};

use crate::clock;
use crate::ipc::on_commit;
use crate::model::current_run::get_current_local_run;
use crate::model::request::{JobChange, JobRequest, Request};
use crate::pg::Result;
use crate::store::request;

pub fn report_job_change(change: JobChange, jobids: impl IntoIterator<Item = JobId>) -> Result<()> {
    report_job_change_at(change, jobids, clock::now())
}

pub fn report_job_change_at(
    change: JobChange,
    jobids: impl IntoIterator<Item = JobId>,
    made_at: Timestamp,
) -> Result<()> {
    let requesting_runid = get_current_local_run().map(|run| run.runid);
    send_requests(jobids.into_iter().map(|jobid| {
        Request::Job(JobRequest {
            jobid,
            change,
            made_at,
            requesting_runid,
        })
    }))
}

pub fn request_cancels(first_runids: impl IntoIterator<Item = RunId>) -> Result<()> {
    send_requests(
        first_runids
            .into_iter()
            .map(|first_runid| Request::Cancel { first_runid }),
    )
}

fn send_requests(requests: impl Iterator<Item = Request>) -> Result<()> {
    let requests = Vec::from_iter(requests);
    if !requests.is_empty() {
        request::insert_requests(&requests)?;
        on_commit::wake_scheduler();
    }
    Ok(())
}
