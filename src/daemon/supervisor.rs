//! Keeps an analysis process running, with the models that the mode and the settings call for.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rustix::process::{Signal, set_parent_process_death_signal};

use super::health::ModelState;
use super::marker::Marker;
use super::protocol::{Job, Report};
use super::shared::Shared;
use crate::inference::select::LoadStage;
use crate::model::card::Precision;

const POLL: Duration = Duration::from_millis(50);
const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(30);
/// A process that has lasted this long is not one of a series of failures.
const STEADY_AFTER: Duration = Duration::from_secs(30);

pub struct Supervisor {
    shared: Arc<Shared>,
    memory: File,
    job: Job,
    /// What the process is loading on TensorRT just now.
    trying: Option<Precision>,
    marker: Marker,
}

impl Supervisor {
    pub fn new(shared: Arc<Shared>, memory: File, from_device: bool, marker: Marker) -> Self {
        Self { job: job(&shared, from_device, Vec::new()), shared, memory, trying: None, marker }
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        let mut back_off = FIRST_BACK_OFF;
        while !self.shared.is_stopping() {
            if self.is_outdated() {
                (self.job, back_off) = (self.wanted(), FIRST_BACK_OFF);
                self.shared.health.lock().start_over(|mode| !self.job.modes.contains(&mode));
                self.marker.clear();
            }
            let started = self.shared.now();
            if self.job.modes.is_empty() {
                self.wait(Duration::from_secs(3600));
            } else if let Err(fault) = self.run_once() {
                self.job.crashes.extend(self.trying.take());
                if self.shared.now() - started > STEADY_AFTER {
                    back_off = FIRST_BACK_OFF;
                }
                log::warn!("the analysis process {fault:#}; starting another in {back_off:?}");
                self.wait(back_off);
                back_off = (2 * back_off).min(LONGEST_BACK_OFF);
            }
        }
        Ok(())
    }

    fn wanted(&self) -> Job {
        job(&self.shared, self.job.from_device, self.job.crashes.clone())
    }

    fn is_outdated(&self) -> bool {
        self.wanted() != self.job
    }

    fn wait(&self, time: Duration) {
        let end = self.shared.now() + time;
        while self.shared.now() < end && !self.is_outdated() && self.shared.sleep(POLL) {}
    }

    /// Returns `Ok` only when the daemon is stopping or the job has changed.
    fn run_once(&mut self) -> anyhow::Result<()> {
        let started = self.start().inspect_err(|_| self.shared.health.lock().process_ended());
        let (mut child, socket) = started.context("did not start")?;
        self.shared.health.lock().process_started(self.shared.now(), child.id());
        let end = self.follow(socket);
        if end.is_err() {
            self.shared.health.lock().process_ended();
        }
        // A process that is on its way out may still have its reason to print.
        for _ in 0..4 {
            if end.is_err() && child.try_wait()?.is_none() {
                self.shared.sleep(POLL);
            }
        }
        child.kill()?;
        let exit = child.wait()?;
        end.map_err(|fault| anyhow::anyhow!("{fault:#} ({exit})"))
    }

    fn start(&self) -> io::Result<(Child, UnixStream)> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(POLL))?;
        // This very binary, even if an upgrade has replaced its file: both sides must agree on the memory's layout.
        let mut command = Command::new("/proc/self/exe");
        command.arg0("endocart").arg("analysis-process").arg(serde_json::to_string(&self.job)?);
        // In a group of its own, so that Ctrl-C reaches the daemon alone and does not look like a crash.
        command.stdin(self.memory.try_clone()?).stdout(OwnedFd::from(theirs)).process_group(0);
        // SAFETY: the closure makes one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
        Ok((command.spawn()?, ours))
    }

    fn follow(&mut self, socket: UnixStream) -> anyhow::Result<()> {
        let (mut reports, mut line) = (BufReader::new(socket), Vec::new());
        while !self.shared.is_stopping() && !self.is_outdated() {
            match reports.read_until(b'\n', &mut line) {
                Ok(_) if !line.ends_with(b"\n") => bail!("ended"),
                Ok(_) => {
                    self.handle(serde_json::from_slice(&line).context("sent nonsense")?);
                    line.clear();
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error.into()),
            }
            ensure!(!self.shared.health.lock().is_hung(self.shared.now()), "hung");
        }
        Ok(())
    }

    fn handle(&mut self, report: Report) {
        self.trying = match report {
            Report::Busy(_, LoadStage::Trying(precision)) => Some(precision),
            Report::Busy(_, LoadStage::Building) => self.trying,
            _ => None,
        };
        let (mode, state) = match report {
            Report::Result(offer, reading, luma_thumbnail) => {
                return self.marker.mark(&self.shared, offer, *reading, *luma_thumbnail);
            }
            Report::Busy(mode, stage) => (mode, ModelState::Busy(stage)),
            Report::Ready(mode, model) => (mode, ModelState::Ready(model.into())),
            Report::Failed(mode, reason) => {
                log::error!("no {mode} analysis: {reason}");
                (mode, ModelState::Failed(reason))
            }
        };
        self.shared.health.lock().model_is(self.shared.now(), mode, state);
    }
}

fn job(shared: &Shared, from_device: bool, crashes: Vec<Precision>) -> Job {
    let settings = shared.settings();
    let config = &settings.config;
    Job {
        modes: shared.switches().mode.modes().filter(|&mode| !config.models.is_off(mode)).collect(),
        models: config.models.clone(),
        settings: config.inference.clone(),
        crashes,
        from_device,
        revision: settings.model_revision,
    }
}
