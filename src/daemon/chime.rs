//! Sounds once for each new lesion. It has a thread of its own, so no sound device can hold anything up.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::Duration;

use super::shared::Shared;
use crate::video;

/// A chime that comes later than this would point at the wrong picture.
const STALE: Duration = Duration::from_millis(300);

/// `lesions` brings the time at which each new lesion was marked.
pub fn run(shared: &Shared, lesions: &Receiver<Duration>) -> anyhow::Result<()> {
    let (mut last, mut was_mute) = (None::<Duration>, false);
    while !shared.is_stopping() {
        let marked = match lesions.recv_timeout(Duration::from_millis(100)) {
            Ok(marked) => marked,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => break,
        };
        let settings = shared.settings();
        let sound = &settings.config.sound;
        let is_quiet = last.is_some_and(|last| marked.saturating_sub(last) < Duration::from_millis(sound.quiet_ms));
        if is_quiet || shared.now().saturating_sub(marked) > STALE {
            continue;
        }
        last = Some(marked);
        let played = video::chime(sound);
        if let (Err(error), false) = (&played, was_mute) {
            log::warn!("no chime; set [sound] device, or enabled = false: {error}");
        }
        was_mute = played.is_err();
    }
    Ok(())
}
