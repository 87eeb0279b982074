//! The daemon's handle on an analysis process. Nothing here waits for that process, which may be stuck in a driver.

use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::protocol::{Report, Request};
use crate::os::child;

/// How long a process that has closed its socket gets to log why, before it is killed.
const EXIT_GRACE: Duration = Duration::from_millis(200);

#[derive(Debug, thiserror::Error)]
pub enum ProcessFault {
    #[error("did not start: {0}")]
    Start(io::Error),
    #[error("ended")]
    Ended,
    #[error("hung")]
    Hung,
    #[error("sent a malformed report: {0}")]
    Malformed(serde_json::Error),
    #[error("has a broken socket: {0}")]
    Socket(io::Error),
}

/// Dropping it kills the process.
pub struct Process {
    child: Child,
    reports: BufReader<UnixStream>,
    /// The part of a report that has come so far.
    line: Vec<u8>,
}

impl Process {
    pub fn start(request: &Request, shared_memory: Stdio) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // This very binary, even if an upgrade has replaced its file: both sides must agree on the memory's layout.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("endocart").arg("analysis-process").arg(serde_json::to_string(request)?);
        command.stdin(shared_memory).stdout(OwnedFd::from(theirs));
        child::isolate(&mut command);
        Ok(Self { child: command.spawn()?, reports: BufReader::new(ours), line: Vec::new() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// `None` if no whole report is waiting.
    pub fn next_report(&mut self) -> Result<Option<Report>, ProcessFault> {
        match self.reports.read_until(b'\n', &mut self.line) {
            Ok(_) if !self.line.ends_with(b"\n") => Err(ProcessFault::Ended),
            Ok(_) => {
                let report = serde_json::from_slice(&self.line).map_err(ProcessFault::Malformed)?;
                self.line.clear();
                Ok(Some(report))
            }
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(ProcessFault::Socket(error)),
        }
    }

    /// Ends the process, and collects its exit status on a thread of its own. A process that is stuck in the GPU's
    /// driver outlives SIGKILL, and must not hold up its successor.
    pub fn dismiss(mut self, fault: Option<&ProcessFault>) {
        let is_fault = fault.is_some();
        let grace = if matches!(fault, Some(ProcessFault::Ended)) { EXIT_GRACE } else { Duration::ZERO };
        if grace.is_zero() {
            let _ = self.child.kill();
        }
        let reap = move || {
            let deadline = Instant::now() + grace;
            while Instant::now() < deadline && matches!(self.child.try_wait(), Ok(None)) {
                std::thread::sleep(EXIT_GRACE / 20);
            }
            let _ = self.child.kill();
            match self.child.wait() {
                Ok(exit) if is_fault => log::info!("analysis process {} is gone ({exit})", self.id()),
                _ => {}
            }
        };
        if let Err(error) = std::thread::Builder::new().name("reaper".into()).spawn(reap) {
            log::warn!("cannot collect an analysis process: {error}");
        }
    }
}

impl AsFd for Process {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reports.get_ref().as_fd()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
