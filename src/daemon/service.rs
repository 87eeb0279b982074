//! What the daemon tells systemd. Without systemd none of it does anything.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use sd_notify::NotifyState;

use super::shared::{DISPLAY_STALL, Shared};
use crate::os::priority;

const TICK: Duration = Duration::from_millis(100);
/// How long one start waits for a display. The next reads the configuration again.
const WAIT_FOR_DISPLAY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// The unit restarts at once and without limit, which suits a crash but not a start that cannot succeed.
const REST_AFTER_FAILED_START: Duration = Duration::from_secs(2);

static HAS_BEEN_READY: AtomicBool = AtomicBool::new(false);

fn is_supervised() -> bool {
    std::env::var_os("NOTIFY_SOCKET").is_some()
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        log::warn!("cannot reach systemd: {error}");
    }
}

/// At boot the display's driver may still be loading, or the monitor be switched on after the cart.
pub(super) fn retry_at_boot<T, E: Display>(mut open: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let deadline = Instant::now() + WAIT_FOR_DISPLAY;
    loop {
        match open() {
            Err(error) if is_supervised() && Instant::now() < deadline => {
                set_status(&format!("waiting for the display: {error}"));
                std::thread::sleep(RETRY_AFTER);
            }
            opened => return opened,
        }
    }
}

/// Reports readiness at the first frame or notice, and feeds the watchdog for as long as they keep coming.
pub(super) fn attend(shared: &Shared) -> anyhow::Result<()> {
    let is_supervised = is_supervised();
    if is_supervised {
        // A busy machine must not look like a hung daemon.
        priority::raise_this_thread();
    }
    while shared.sleep(TICK) {
        let last_served = shared.video.lock().last_served;
        if is_supervised && last_served.is_some_and(|last| shared.now().saturating_sub(last) <= DISPLAY_STALL) {
            if !HAS_BEEN_READY.swap(true, Relaxed) {
                set_status("");
                notify(NotifyState::Ready);
            }
            notify(NotifyState::Watchdog);
        }
    }
    notify(NotifyState::Stopping);
    Ok(())
}

/// The line that `systemctl status` shows.
pub(super) fn set_status(text: &str) {
    // A second line would be read as another message.
    notify(NotifyState::Status(text.lines().next().unwrap_or_default()));
}

/// Called with the error that ends the daemon.
pub fn failed(error: &anyhow::Error) {
    if is_supervised() && !HAS_BEEN_READY.load(Relaxed) {
        set_status(&format!("{error:#}"));
        std::thread::sleep(REST_AFTER_FAILED_START);
    }
}
