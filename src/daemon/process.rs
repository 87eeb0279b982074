//! The daemon's child processes: analysis and the recorder. Each gets the shared memory as its standard input, and
//! as its standard output a socket that carries lines of JSON.
//!
//! Nothing here waits for such a process, which may be stuck in a driver or on a disk.

use std::ffi::CStr;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::marker::PhantomData;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use crate::os::child::Lifetime;
use crate::os::scheduling::{self, TimeSlice};
use crate::os::{child, logging, privacy};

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

/// `R` is what it reports. Dropping it kills the process.
pub struct Process<R> {
    child: KilledOnDrop,
    reports: BufReader<UnixStream>,
    /// The part of a report that has come so far.
    line: Vec<u8>,
    /// The part of an order that the socket has had no room for.
    unsent: Vec<u8>,
    report: PhantomData<R>,
}

struct KilledOnDrop(Child);

impl<R: DeserializeOwned> Process<R> {
    /// `command` is a hidden one of this program's, and `request` its one argument.
    pub fn start(command: &str, request: &impl Serialize, memory: Stdio, lifetime: Lifetime) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        // This very binary, even if an upgrade has replaced its file: both sides must agree on the memory's layout.
        let mut program = Command::new("/proc/self/exe");
        program.arg0("endocart").arg(command).arg(serde_json::to_string(request)?);
        program.stdin(memory).stdout(OwnedFd::from(theirs));
        child::isolate(&mut program, lifetime);
        let child = KilledOnDrop(program.spawn()?);
        Ok(Self { child, reports: BufReader::new(ours), line: Vec::new(), unsent: Vec::new(), report: PhantomData })
    }

    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    /// `None` if no whole report is waiting.
    pub fn next_report(&mut self) -> Result<Option<R>, ProcessFault> {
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

    /// Sends orders until there are no more, or the socket is full. Returns whether all have gone.
    pub fn send_while_possible<O: Serialize>(
        &mut self,
        mut next_order: impl FnMut() -> Option<O>,
    ) -> Result<bool, ProcessFault> {
        loop {
            if self.unsent.is_empty() {
                let Some(order) = next_order() else { return Ok(true) };
                self.unsent = json_line(&order).map_err(ProcessFault::Socket)?;
            }
            match self.reports.get_mut().write(&self.unsent) {
                Ok(sent) => drop(self.unsent.drain(..sent)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) => return Err(ProcessFault::Socket(error)),
            }
        }
    }

    /// Tells the process that no more orders will come.
    pub fn end_input(&self) {
        let _ = self.reports.get_ref().shutdown(Shutdown::Write);
    }

    /// Leaves the process to finish its work and end by itself.
    pub fn release(self) {
        self.end_input();
        let mut child = self.child;
        reap(move || drop(child.0.wait()));
    }

    /// Ends the process. One that is stuck in the GPU's driver outlives SIGKILL, and must not hold up its successor.
    pub fn dismiss(self, fault: Option<&ProcessFault>) {
        let mut child = self.child;
        let is_fault = fault.is_some();
        let grace = if matches!(fault, Some(ProcessFault::Ended)) { EXIT_GRACE } else { Duration::ZERO };
        if grace.is_zero() {
            let _ = child.0.kill();
        }
        reap(move || {
            let KilledOnDrop(child) = &mut child;
            let deadline = Instant::now() + grace;
            while Instant::now() < deadline && matches!(child.try_wait(), Ok(None)) {
                std::thread::sleep(EXIT_GRACE / 20);
            }
            let _ = child.kill();
            match child.wait() {
                Ok(exit) if is_fault => log::info!("process {} is gone ({exit})", child.id()),
                _ => {}
            }
        });
    }
}

/// Collects an exit status on a thread of its own.
fn reap(wait: impl FnOnce() + Send + 'static) {
    if let Err(error) = std::thread::Builder::new().name("reaper".into()).spawn(wait) {
        log::warn!("cannot collect a child process: {error}");
    }
}

impl<R> AsFd for Process<R> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.reports.get_ref().as_fd()
    }
}

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
    }
}

/// The child's end of the socket.
pub struct Reporter(File);

/// The first thing that a child process calls. Returns the shared memory and the socket.
pub fn set_up_child(name: &CStr, niceness: i32) -> io::Result<(File, Reporter)> {
    let _ = rustix::thread::set_name(name);
    let _ = rustix::process::nice(niceness);
    scheduling::request(TimeSlice::Long);
    logging::never_wait()?;
    privacy::keep_pixels_off_disk();
    let socket = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // Whatever a vendor's library prints must not end up among the reports.
    rustix::stdio::dup2_stdout(io::stderr())?;
    Ok((io::stdin().as_fd().try_clone_to_owned()?.into(), Reporter(socket)))
}

impl Reporter {
    pub fn send(&mut self, report: &impl Serialize) -> io::Result<()> {
        self.0.write_all(&json_line(report)?)
    }

    /// The same socket, for reading the daemon's orders.
    pub fn orders(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

fn json_line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}
