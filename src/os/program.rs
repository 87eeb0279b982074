//! What both binaries do round their work: logging, and the exit status.

use std::io::Write;
use std::process::ExitCode;

use crate::os::logging;

pub fn run(work: impl FnOnce() -> anyhow::Result<()>) -> ExitCode {
    logging::start();
    let outcome = work();
    logging::finish(outcome.as_ref().err());
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Writes a result to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(text: impl std::fmt::Display) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
