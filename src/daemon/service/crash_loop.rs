//! Notices that the service keeps crashing, so that it can start as a plain pass-through: the picture, and no more.
//!
//! Each start is noted in the unit's runtime folder, and a clean stop erases the notes. So those that a start finds
//! are of runs that crashed. A reboot, `systemctl stop` and `systemctl restart` all start the count again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::os::{atomic_file, systemd};
use crate::time::Timestamp;
use crate::time::budgets::CRASHES_REMEMBERED_FOR;

const FILE_NAME: &str = "unfinished-runs";
const MAX_CRASHES: usize = 3;

/// The note of this run.
pub struct RunRecord {
    file: Option<PathBuf>,
    pub is_crash_loop: bool,
}

impl RunRecord {
    /// A daemon that is started by hand keeps no notes.
    pub fn begin() -> Self {
        let Some(file) = systemd::runtime_folder().map(|folder| folder.join(FILE_NAME)) else {
            return Self { file: None, is_crash_loop: false };
        };
        let now = Timestamp::START + Duration::from_secs(clock_gettime(ClockId::Boottime).tv_sec as u64);
        let mut starts = read(&file);
        starts.push(now);
        let kept = &starts[starts.len().saturating_sub(MAX_CRASHES)..];
        let text = serde_json::to_vec(kept).expect("timestamps are plain numbers");
        if let Err(error) = atomic_file::write(&file, &[&text], 0o640) {
            log::warn!("repeated crashes will not be noticed: cannot write {}: {error}", file.display());
        }
        Self { file: Some(file), is_crash_loop: is_crash_loop(&starts) }
    }

    pub fn end_cleanly(self) {
        if let Some(file) = self.file {
            let _ = std::fs::remove_file(file);
        }
    }
}

fn read(file: &Path) -> Vec<Timestamp> {
    std::fs::read(file).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
}

/// `starts` are those since the last clean stop, this one included. Each but the first followed a crash at once.
pub fn is_crash_loop(starts: &[Timestamp]) -> bool {
    let [_, restarts @ ..] = starts else { return false };
    let Some(&now) = restarts.last() else { return false };
    restarts.iter().filter(|&&crashed| CRASHES_REMEMBERED_FOR.is_fresh(crashed, now)).count() >= MAX_CRASHES
}
