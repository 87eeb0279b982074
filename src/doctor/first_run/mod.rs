//! `endocart doctor --first-run`: tries each part that no test can reach without a cart's hardware, and writes one
//! file to send back.
//!
//! Code that has never met its driver may crash or hang. So each step has a process of its own and a time limit, and
//! the file is on disk before the next step begins.

mod engines;
mod hardware;

use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::redact::redact;
use super::{Check, Topic, Verdict, bundle};
use crate::config::Config;
use crate::daemon::controls::client;
use crate::os::withhold::withholding;
use crate::os::{privacy, program};

const POLL: Duration = Duration::from_millis(50);
const SEND_THE_FILE: &str = "send the file back; it has this step's log";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Step {
    Capture,
    Monitor,
    Heartbeat,
    Engines,
    Stages,
    Daemon,
    Bundle,
}

impl Step {
    const ALL: [Self; 7] =
        [Self::Capture, Self::Monitor, Self::Heartbeat, Self::Engines, Self::Stages, Self::Daemon, Self::Bundle];

    fn name(self) -> &'static str {
        match self {
            Self::Capture => "capture",
            Self::Monitor => "monitor",
            Self::Heartbeat => "heartbeat",
            Self::Engines => "engines",
            Self::Stages => "stages",
            Self::Daemon => "daemon",
            Self::Bundle => "bundle",
        }
    }

    fn time_limit(self) -> Duration {
        // Those two may build several TensorRT plans.
        let minutes = if matches!(self, Self::Engines | Self::Stages) { 120 } else { 2 };
        Duration::from_secs(60 * minutes)
    }

    /// What no software can see.
    fn question(self, config: &Config) -> Option<&'static str> {
        match self {
            Self::Monitor => {
                Some("Did the monitor show the whole test page, with its white edge, and a smoothly moving bar?")
            }
            Self::Heartbeat if config.bypass.line.is_some() => Some("Did the relay switch, or the pin's level change?"),
            Self::Daemon => Some("Did the monitor show the endoscope's picture, in the colours of the direct cable?"),
            _ => None,
        }
    }

    /// In the step's own process. Prints its checks, and fails if one does.
    pub fn run(self, named: Option<&Path>) -> anyhow::Result<()> {
        privacy::keep_pixels_off_disk();
        let config = Config::load(named)?;
        let mut failures = 0;
        let mut report = |check: Check| {
            failures += usize::from(check.verdict == Verdict::Failure);
            let _ = program::print(check);
        };
        withholding(|| match self {
            Self::Capture => report(hardware::capture(&config)),
            Self::Monitor => report(hardware::monitor(&config)),
            Self::Heartbeat => report(hardware::heartbeat(&config)),
            Self::Engines => engines::compare_all(&config, &mut report),
            Self::Daemon => hardware::daemon(config).into_iter().for_each(&mut report),
            Self::Stages => report(Topic("stages").failure("this step has no code of its own", "run `endocart bench`")),
            Self::Bundle => drop(program::print(bundle::compose(named))),
        });
        ensure!(failures == 0, "{failures} checks failed");
        Ok(())
    }
}

/// Returns the number of steps that failed.
pub fn run(named: Option<&Path>, path: &Path) -> anyhow::Result<usize> {
    let config = Config::load(named)?;
    ensure!(
        client::status(&config.control.socket).is_err(),
        "the daemon holds the capture device and the monitor; first run: sudo systemctl stop endocart"
    );
    let mut file =
        File::create_new(path).with_context(|| format!("cannot write {}; name a new file", path.display()))?;
    let version = env!("CARGO_PKG_VERSION");
    writeln!(
        file,
        "First run of endocart {version}. It holds no pictures; recordings' names and pipelines are withheld."
    )?;
    let mut failures = 0;
    for step in Step::ALL {
        log::info!("trying: {}", step.name());
        // If the machine itself goes down, the file ends with the step that did it.
        writeln!(file, "\n======== {}", step.name())?;
        file.sync_all()?;
        let began = Instant::now();
        let Outcome { printed, log, exit } = in_own_process(step, named)?;
        let mut checks = Vec::from_iter(judge_exit(step, exit, &printed));
        if let (true, Some(question)) = (exit.is_some_and(|exit| exit.success()), step.question(&config)) {
            checks.extend(ask(step, question)?);
        }
        let has_failed =
            !exit.is_some_and(|exit| exit.success()) || checks.iter().any(|check| check.verdict == Verdict::Failure);
        failures += usize::from(has_failed);
        let findings: String = checks.iter().map(|check| format!("{check}\n")).collect();
        if step != Step::Bundle {
            program::print(format!("{printed}{findings}").trim_end())?;
        }
        write!(file, "{printed}{findings}-- it took {:.1?}\n{}", began.elapsed(), redact(&log))?;
    }
    file.sync_all()?;
    Ok(failures)
}

struct Outcome {
    printed: String,
    log: String,
    /// `None` if it ran out of time.
    exit: Option<ExitStatus>,
}

fn in_own_process(step: Step, named: Option<&Path>) -> io::Result<Outcome> {
    let (mut printed, mut log) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new("/proc/self/exe");
    match step {
        Step::Stages => command.arg("bench"),
        _ => command.args(["first-run-step", step.name()]),
    };
    if let Some(config) = named {
        command.arg("--config").arg(config);
    }
    // Told that its log is the journal, it withholds private names there.
    let log_file = log.metadata()?;
    command.env("JOURNAL_STREAM", format!("{}:{}", log_file.dev(), log_file.ino()));
    let mut child = command.stdin(Stdio::null()).stdout(printed.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let deadline = Instant::now() + step.time_limit();
    let exit = loop {
        match child.try_wait()? {
            None if Instant::now() < deadline => std::thread::sleep(POLL),
            exit => break exit,
        }
    };
    // One that is stuck in a driver outlives this, so it is not waited for.
    let _ = child.kill();
    Ok(Outcome { printed: contents(&mut printed)?, log: contents(&mut log)?, exit })
}

fn contents(file: &mut File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// A failure that the step could not report itself.
fn judge_exit(step: Step, exit: Option<ExitStatus>, printed: &str) -> Option<Check> {
    let topic = Topic(step.name());
    match exit {
        None => Some(topic.failure(format!("it hung for {:?}", step.time_limit()), SEND_THE_FILE)),
        Some(exit) if exit.success() || (exit.code() == Some(1) && !printed.is_empty()) => None,
        Some(exit) => Some(topic.failure(format!("it ended with {exit}"), SEND_THE_FILE)),
    }
}

/// `None` if nobody is at the terminal.
fn ask(step: Step, question: &str) -> io::Result<Option<Check>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    eprint!("{question} [yes, or say what you saw] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    let (topic, detail) = (Topic(step.name()), format!("{question} {}", answer.trim()));
    Ok(Some(match answer.trim().to_lowercase().as_str() {
        "y" | "yes" => topic.ok(detail),
        "" => topic.warning(format!("{question} Not answered."), SEND_THE_FILE),
        _ => topic.failure(detail, SEND_THE_FILE),
    }))
}
