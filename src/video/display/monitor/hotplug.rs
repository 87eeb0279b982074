//! Notices monitors that come and go. It has a thread, since reading a monitor's modes takes longer than a frame.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

use super::card::Cards;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// While no monitor is in use, every so many looks ask the hardware: not every socket tells the kernel by itself.
const PROBE_EVERY: usize = 4;

#[derive(Default)]
pub struct Hotplug {
    found: Mutex<Option<Cards>>,
    is_searching: AtomicBool,
}

impl Hotplug {
    /// The thread ends when the result is dropped.
    pub fn watch(read_cards: fn() -> Cards) -> Arc<Self> {
        let hotplug = Arc::new(Self::default());
        let (watched, mut known) = (Arc::downgrade(&hotplug), states());
        let watch = move || {
            for look in 1.. {
                std::thread::sleep(LOOK_EVERY);
                let (Some(hotplug), now) = (watched.upgrade(), states()) else { return };
                if now != known || (hotplug.is_searching.load(Relaxed) && look % PROBE_EVERY == 0) {
                    let cards = read_cards();
                    (*hotplug.found.lock(), known) = (Some(cards), now);
                }
            }
        };
        if let Err(error) = std::thread::Builder::new().name("hotplug".into()).spawn(watch) {
            log::warn!("a monitor that is plugged in later will not be noticed: {error}");
        }
        hotplug
    }

    /// Never waits.
    pub fn news(&self, is_searching: bool) -> Option<Cards> {
        self.is_searching.store(is_searching, Relaxed);
        self.found.try_lock()?.take()
    }
}

/// What the kernel last heard of each connector. Reading this touches no hardware.
fn states() -> Vec<(PathBuf, Vec<u8>)> {
    let connectors = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten().map(|entry| entry.path());
    connectors.filter_map(|path| fs::read(path.join("status")).ok().map(|state| (path, state))).collect()
}
