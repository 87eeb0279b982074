//! Tries a job's models in a process of their own, so that a reload can refuse them while the old ones run on.

use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::protocol::{Job, Report, Request};
use crate::daemon::process::ProcessFault;
use crate::model::card::Mode;
use crate::os::doorbell::wait_readable;

/// Less than `endocart ctl reload` waits for its answer.
const TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("{reason}")]
    Model { mode: Mode, reason: String },
    #[error("the process that tried the models {0}")]
    Process(ProcessFault),
}

pub fn run(job: Job) -> Result<(), TrialError> {
    let started = Request::Trial(job).start(Stdio::null());
    let mut process = started.map_err(|error| TrialError::Process(ProcessFault::Start(error)))?;
    let deadline = Instant::now() + TIMEOUT;
    let result = loop {
        match process.next_report() {
            Ok(Some(Report::Tried)) => break Ok(()),
            Ok(Some(Report::Failed(mode, reason))) => break Err(TrialError::Model { mode, reason }),
            Ok(Some(_)) => {}
            Ok(None) if Instant::now() > deadline => break Err(TrialError::Process(ProcessFault::Hung)),
            Ok(None) => drop(wait_readable([process.as_fd()], deadline.saturating_duration_since(Instant::now()))),
            Err(fault) => break Err(TrialError::Process(fault)),
        }
    };
    process.dismiss(None);
    result
}
