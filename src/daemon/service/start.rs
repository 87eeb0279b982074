//! Starting under systemd, which restarts the daemon at once and without limit.

use std::fmt::Display;
use std::time::{Duration, Instant};

use crate::os::systemd;

/// How long one start waits for a display. The next start reads the configuration again.
const WAIT_FOR_DISPLAY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// An immediate restart suits a crash, but not a start that cannot succeed.
const PAUSE_AFTER_FAILED_START: Duration = Duration::from_secs(2);

/// Nothing has been started yet, so the daemon can be run again with other settings.
#[derive(Debug, thiserror::Error)]
#[error("cannot open the display")]
pub struct NoDisplay;

/// Retries for the service only. At boot the display's driver may still be loading.
pub fn open_display<T, E: Display>(mut open: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let deadline = Instant::now() + WAIT_FOR_DISPLAY;
    loop {
        match open() {
            Err(error) if systemd::is_supervising() && Instant::now() < deadline => {
                systemd::set_status(format_args!("waiting for the display: {error}"));
                std::thread::sleep(RETRY_AFTER);
            }
            opened => return opened,
        }
    }
}

/// Called with the error that ends the daemon.
pub fn report_failure(error: &anyhow::Error) {
    if systemd::is_supervising() && !systemd::has_been_ready() {
        systemd::set_status(format_args!("{error:#}"));
        std::thread::sleep(PAUSE_AFTER_FAILED_START);
    }
}
