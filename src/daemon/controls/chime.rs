//! Sounds once for each new lesion. It has a thread of its own, so no sound device can hold anything up.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use crate::daemon::settings::SettingsHandle;
use crate::daemon::threads::{Component, Faults, Stop};
use crate::os::fault_injection;
use crate::time::budgets::{CHIME_MAX_AGE, FAULT_SHOWN_FOR};
use crate::time::{Clock, Timestamp};
use crate::video;

const TICK: Duration = Duration::from_millis(100);

pub struct ChimeThread {
    pub clock: Clock,
    pub settings: SettingsHandle,
    pub faults: Faults,
    /// When each new lesion was marked.
    pub lesions: Receiver<Timestamp>,
}

impl ChimeThread {
    pub fn run(&self, stop: &Stop) -> anyhow::Result<()> {
        let mut quiet_until = Timestamp::START;
        let mut has_warned = false;
        while !stop.is_requested() {
            fault_injection::checkpoint("chime");
            let marked = match self.lesions.recv_timeout(TICK) {
                Ok(marked) => marked,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            if marked < quiet_until || !CHIME_MAX_AGE.is_fresh(marked, self.clock.now()) {
                continue;
            }
            let sound = self.settings.load().live.sound.clone();
            quiet_until = marked + Duration::from_millis(sound.quiet_ms);
            let Err(error) = video::chime(&sound) else {
                has_warned = false;
                continue;
            };
            if !has_warned {
                log::warn!("no chime; set [sound] device, or enabled = false: {error}");
                has_warned = true;
            }
            // The chime is on by default, and a cart that simply has no speaker is not at fault.
            if sound.device.is_some() || sound.pipeline.is_some() {
                self.faults.report(Component::Chime, self.clock.now() + FAULT_SHOWN_FOR);
            }
        }
        Ok(())
    }
}
