//! A foot pedal or keyboard, read through evdev.

use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use evdev::{Device, EventSummary, KeyCode};

use crate::config::{Key, Pedal, PedalAction};
use crate::daemon::settings::SettingsHandle;
use crate::daemon::study::Study;
use crate::daemon::switchboard::Switchboard;
use crate::daemon::switches::{Switch, Turn};
use crate::daemon::threads::{Component, Faults, Stop};
use crate::os::doorbell::wait_readable;
use crate::os::fault_injection;
use crate::os::withhold::Text;
use crate::procedure::{Command, Mark};
use crate::time::{Clock, Timestamp};

const TICK: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// A second press for the same action within this time is a bouncing contact, or another key of one pedal's chord.
const DEBOUNCE: Duration = Duration::from_millis(200);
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

pub struct PedalThread {
    pub clock: Clock,
    pub settings: SettingsHandle,
    pub switchboard: Switchboard,
    pub study: Study,
    pub faults: Faults,
}

impl PedalThread {
    /// Follows the configured device through unplugging and reloads, until the daemon stops.
    pub fn run(&self, stop: &Stop) -> anyhow::Result<()> {
        let mut logged = None;
        loop {
            fault_injection::checkpoint("pedal");
            if let Some(path) = self.configured_device() {
                let listened = open(&path).and_then(|device| {
                    logged = None;
                    self.listen(device, &path, stop)
                });
                if let Err(error) = listened {
                    // Long enough to last until the next try.
                    self.faults.report(Component::Pedal, self.clock.now() + 3 * RETRY_AFTER);
                    if logged != Some(error.kind()) {
                        log::warn!(
                            "no pedal at {}, and trying again until there is: {error}",
                            Text::of_device_path(&path)
                        );
                        logged = Some(error.kind());
                    }
                }
            }
            if !stop.sleep(RETRY_AFTER) {
                return Ok(());
            }
        }
    }

    fn configured_device(&self) -> Option<PathBuf> {
        self.settings.load().live.pedal.device.clone()
    }

    /// Returns when the daemon stops, or a reload names another device.
    fn listen(&self, mut device: Device, path: &Path, stop: &Stop) -> io::Result<()> {
        let mut presses = Presses::default();
        while !stop.is_requested() && self.configured_device().as_deref() == Some(path) {
            if !wait_readable([device.as_fd()], TICK) {
                continue;
            }
            for event in device.fetch_events()? {
                if let EventSummary::Key(_, key, value) = event.destructure()
                    && let Some(action) = presses.action(self.clock.now(), &self.settings.load().live.pedal, key, value)
                    && let Err(refusal) = self.carry_out(action)
                {
                    log::warn!("{refusal}");
                }
            }
        }
        Ok(())
    }

    fn carry_out(&self, action: PedalAction) -> anyhow::Result<()> {
        let switch = |switch| anyhow::Ok(self.switchboard.apply(switch).map(drop)?);
        let mark = |mark| anyhow::Ok(self.study.command(Command::Mark(mark)).map(drop)?);
        match action {
            PedalAction::Markers => switch(Switch::Markers { turn: Turn::Toggle }),
            PedalAction::Attention => switch(Switch::Attention { turn: Turn::Toggle }),
            PedalAction::Sound => switch(Switch::Sound { turn: Turn::Toggle }),
            PedalAction::Mode => switch(Switch::Mode { mode: None }),
            PedalAction::Caecum => mark(Mark::Caecum),
            PedalAction::Snapshot => mark(Mark::Snapshot),
            PedalAction::FalseAlarm => mark(Mark::FalseAlarm),
        }
    }
}

fn open(path: &Path) -> io::Result<Device> {
    let mut device = Device::open(path)?;
    // Or its keys would also be typed into the console.
    device.grab()?;
    log::info!("listening to the pedal `{}`", device.name().unwrap_or_default());
    Ok(device)
}

/// Turns key events into actions, and debounces them.
#[derive(Default)]
struct Presses {
    last: Option<(PedalAction, Timestamp)>,
}

impl Presses {
    fn action(&mut self, now: Timestamp, pedal: &Pedal, key: KeyCode, value: i32) -> Option<PedalAction> {
        if value != PRESS {
            return None;
        }
        log::info!("the pedal sent {}", String::from(Key(key)));
        let action = pedal.action(key)?;
        let is_bounce = self.last.is_some_and(|(last, then)| last == action && now.since(then) < DEBOUNCE);
        self.last = Some((action, now));
        if is_bounce { None } else { Some(action) }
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
        let actions = events.map(|(now, key, value)| presses.action(Timestamp::from_millis(now), &pedal, key, value));
        assert_eq!(
            actions.into_iter().flatten().collect::<Vec<_>>(),
            [PedalAction::Markers, PedalAction::Mode, PedalAction::Markers]
        );
    }
}
