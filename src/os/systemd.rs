//! What the daemon tells systemd, and the folders that its unit gives it. Without systemd none of it does anything.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sd_notify::NotifyState;

static HAS_BEEN_READY: AtomicBool = AtomicBool::new(false);

pub fn is_supervising() -> bool {
    std::env::var_os("NOTIFY_SOCKET").is_some()
}

/// The unit's `RuntimeDirectory`. It is in memory, and is kept when the service restarts.
pub fn runtime_folder() -> Option<PathBuf> {
    first_path("RUNTIME_DIRECTORY")
}

/// The unit's `StateDirectory`, which survives a reboot.
pub fn state_folder() -> Option<PathBuf> {
    first_path("STATE_DIRECTORY")
}

/// Feeds the unit's watchdog. The first call also reports that the service is ready.
pub fn report_alive() {
    if !HAS_BEEN_READY.swap(true, Relaxed) {
        set_status("");
        notify(NotifyState::Ready);
    }
    notify(NotifyState::Watchdog);
}

pub fn has_been_ready() -> bool {
    HAS_BEEN_READY.load(Relaxed)
}

pub fn report_stopping() {
    notify(NotifyState::Stopping);
}

/// Sets the line that `systemctl status` shows. `doctor` copies it into a support bundle.
pub fn set_status(text: impl std::fmt::Display) {
    let text = super::withhold::withholding(|| text.to_string());
    // A second line would be read as another message.
    notify(NotifyState::Status(text.lines().next().unwrap_or_default()));
}

fn notify(state: NotifyState) {
    if let Err(error) = sd_notify::notify(&[state]) {
        log::warn!("cannot reach systemd: {error}");
    }
}

fn first_path(variable: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os(variable)?).next()
}
