//! A foot pedal or keyboard, read through evdev.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use evdev::{Device, EventSummary, KeyCode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::shared::Shared;
use crate::config::{Action, Key, Pedal};

const RETRY_AFTER: Duration = Duration::from_millis(500);
/// A second press within this time is a bouncing contact, or another key of one pedal's chord.
const SETTLE: Duration = Duration::from_millis(200);
/// The kernel's value for a key going down. 0 is a release and 2 a repeat.
const PRESS: i32 = 1;

/// The input devices that have keys, by their stable paths where they have one, with their names.
pub fn list() -> Vec<(PathBuf, String)> {
    let links = ["/dev/input/by-id", "/dev/input/by-path"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten());
    let links: Vec<PathBuf> = links.map(|entry| entry.path()).collect();
    let stable = |path: PathBuf| {
        links.iter().find(|link| link.canonicalize().is_ok_and(|real| real == path)).cloned().unwrap_or(path)
    };
    let with_keys = evdev::enumerate().filter(|(_, device)| {
        device.supported_keys().is_some_and(|keys| keys.iter().any(|key| key != KeyCode::KEY_POWER))
    });
    let mut found: Vec<_> =
        with_keys.map(|(path, device)| (stable(path), device.name().unwrap_or_default().to_owned())).collect();
    found.sort();
    found
}

/// Follows the configured device through unplugging and reloads, until the daemon stops.
pub(super) fn run(shared: &Shared) -> anyhow::Result<()> {
    let mut last_fault = None;
    loop {
        if let Some(path) = shared.settings().config.pedal.device.clone()
            && let Err(error) = listen(shared, &path, &mut last_fault)
            && last_fault.replace(error.kind()) != last_fault
        {
            log::warn!("no pedal at {}, and trying again until there is: {error}", path.display());
        }
        if !shared.sleep(RETRY_AFTER) {
            return Ok(());
        }
    }
}

fn listen(shared: &Shared, path: &Path, last_fault: &mut Option<io::ErrorKind>) -> io::Result<()> {
    let mut device = Device::open(path)?;
    // Or its keys would also be typed into the console.
    device.grab()?;
    log::info!("listening to the pedal `{}`", device.name().unwrap_or_default());
    *last_fault = None;
    let mut presses = Presses::default();
    loop {
        let settings = shared.settings();
        if shared.is_stopping() || settings.config.pedal.device.as_deref() != Some(path) {
            return Ok(());
        }
        let timeout = Timespec { tv_sec: 0, tv_nsec: 200_000_000 };
        if poll(&mut [PollFd::new(&device, PollFlags::IN)], Some(&timeout)).unwrap_or(0) == 0 {
            continue;
        }
        for event in device.fetch_events()? {
            if let EventSummary::Key(_, key, value) = event.destructure()
                && let Some(action) = presses.action(shared.now(), &settings.config.pedal, key, value)
            {
                shared.switch(action.into());
            }
        }
    }
}

#[derive(Default)]
struct Presses {
    last: Option<(Action, Duration)>,
}

impl Presses {
    fn action(&mut self, now: Duration, pedal: &Pedal, key: KeyCode, value: i32) -> Option<Action> {
        if value != PRESS {
            return None;
        }
        log::info!("the pedal sent {}", String::from(Key(key)));
        let action = pedal.action(key)?;
        let last = self.last.replace((action, now));
        last.is_none_or(|(last, then)| last != action || now.saturating_sub(then) >= SETTLE).then_some(action)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_releases_bounces_and_unnamed_keys_do_nothing() {
        let pedal: Pedal = toml::from_str("keys = { a = 'markers', KEY_B = 'mode' }").unwrap();
        let (a, b, c, mut presses) = (KeyCode::KEY_A, KeyCode::KEY_B, KeyCode::KEY_C, Presses::default());
        let events =
            [(0, a, 1), (20, a, 0), (30, a, 1), (500, a, 2), (900, a, 0), (950, c, 1), (1000, b, 1), (1010, a, 1)];
        let actions = events.map(|(now, key, value)| presses.action(Duration::from_millis(now), &pedal, key, value));
        assert_eq!(actions.into_iter().flatten().collect::<Vec<_>>(), [Action::Markers, Action::Mode, Action::Markers]);
    }
}
