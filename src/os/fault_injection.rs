//! Makes a named thread panic or hang, so that tests can try the failure policy on the real binary.
//!
//! It does nothing unless the daemon was started with `ENDOCART_TEST_FAULTS` naming a folder, which no unit, profile
//! or setting does. A file `THREAD.panic` or `THREAD.hang` in that folder then takes effect for as long as it exists.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

pub const VARIABLE: &str = "ENDOCART_TEST_FAULTS";

static FOLDER: OnceLock<PathBuf> = OnceLock::new();

pub fn arm_if_asked() {
    if let Some(folder) = std::env::var_os(VARIABLE).filter(|folder| !folder.is_empty()) {
        log::warn!("{VARIABLE} is set, so faults can be injected; this is for tests only");
        FOLDER.get_or_init(|| folder.into());
    }
}

/// Each thread calls this once in every round of its loop. Unless injection is armed, it costs one atomic load.
#[inline]
pub fn checkpoint(thread: &str) {
    let Some(folder) = FOLDER.get() else { return };
    let is_injected = |fault: &str| folder.join(format!("{thread}.{fault}")).exists();
    assert!(!is_injected("panic"), "a panic was injected into the {thread} thread");
    while is_injected("hang") {
        std::thread::sleep(Duration::from_millis(20));
    }
}
