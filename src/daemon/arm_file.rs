//! Keeps the arm that `endocart ctl arm` has chosen, so that a restart does not change it in mid-study.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::os::{atomic_file, systemd};
use crate::procedure::Arm;

#[derive(Clone)]
pub struct ArmFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct Choice {
    chosen: Arm,
    /// What the configuration said at the time. If that changes, the choice lapses.
    configured: Arm,
}

impl ArmFile {
    /// It lies in the service's state folder, or for a daemon that was started by hand beside its socket.
    pub fn new(socket: &Path) -> Self {
        Self(systemd::state_folder().map_or_else(|| socket.with_added_extension("arm"), |folder| folder.join("arm")))
    }

    /// The arm to start in. `configured` is `None` if the configuration is at fault, and so has not changed the arm.
    pub fn chosen(&self, configured: Option<Arm>) -> Option<Arm> {
        let choice: Choice = serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()?;
        if configured.is_some_and(|configured| configured != choice.configured) {
            self.forget();
            return None;
        }
        Some(choice.chosen)
    }

    pub fn keep(&self, chosen: Arm, configured: Arm) -> io::Result<()> {
        atomic_file::write(&self.0, &[&serde_json::to_vec(&Choice { chosen, configured })?], 0o640)
    }

    pub fn forget(&self) {
        // There may be none.
        let _ = std::fs::remove_file(&self.0);
    }
}
