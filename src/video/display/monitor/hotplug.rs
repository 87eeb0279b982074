//! Notices monitors that come and go. It has a thread, since reading a monitor's modes takes longer than a frame.

use std::fs;
use std::panic::catch_unwind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::card::Cards;

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// While no monitor is in use, every so many looks ask the hardware: not every socket tells the kernel by itself.
const PROBE_EVERY: usize = 4;

pub struct Hotplug {
    /// Only ever polled, which takes no lock.
    found: Receiver<Cards>,
    is_searching: Arc<AtomicBool>,
}

impl Hotplug {
    /// The thread ends when the result is dropped.
    pub fn watch(read_cards: fn() -> Cards) -> Self {
        let (report, found) = channel();
        let is_searching = Arc::new(AtomicBool::new(false));
        let watched = Arc::downgrade(&is_searching);
        let mut known = states();
        let watch = move || {
            for round in 1.. {
                std::thread::sleep(LOOK_EVERY);
                let Some(is_searching) = watched.upgrade() else { return };
                let current = states();
                if current != known || (is_searching.load(Relaxed) && round % PROBE_EVERY == 0) {
                    // After a panic the next round looks again.
                    if let Ok(cards) = catch_unwind(read_cards) {
                        let _ = report.send(cards);
                        known = current;
                    }
                }
            }
        };
        if let Err(error) = std::thread::Builder::new().name("hotplug".into()).spawn(watch) {
            log::warn!("a monitor that is plugged in later will not be noticed: {error}");
        }
        Self { found, is_searching }
    }

    /// Never waits.
    pub fn changed_cards(&self, is_searching: bool) -> Option<Cards> {
        self.is_searching.store(is_searching, Relaxed);
        self.found.try_iter().last()
    }
}

/// What the kernel last heard of each connector. Reading this touches no hardware.
fn states() -> Vec<(PathBuf, Vec<u8>)> {
    let connectors = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten().map(|entry| entry.path());
    connectors.filter_map(|path| fs::read(path.join("status")).ok().map(|state| (path, state))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_goes_on_after_a_panic() {
        static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
        let hotplug = Hotplug::watch(|| {
            assert!(HAS_PANICKED.swap(true, Relaxed), "the first look fails");
            Vec::new()
        });
        let found = (0..600).find_map(|_| {
            std::thread::sleep(Duration::from_millis(100));
            hotplug.changed_cards(true)
        });
        assert_eq!(found, Some(Vec::new()));
    }
}
