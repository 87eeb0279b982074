//! The heartbeat for an external relay, which falls back to the direct cable when the toggling stops.
//!
//! A level could stick, in a hang or during boot; only a program that is running can toggle.

use std::time::Duration;

use anyhow::Context;
use gpiocdev::line::Value;
use gpiocdev::{Chip, Request};

use super::stats::VideoStats;
use crate::config::{Bypass, Input};
use crate::daemon::threads::Stop;
use crate::os::{fault_injection, priority};

/// Half of the wave's period: longer than a frame at 25 Hz, so that the wave is steady.
const BEAT: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// The line's level, from a count of the live frames that have been shown.
#[derive(Default)]
struct Pulse {
    shown: u64,
    is_high: bool,
}

impl Pulse {
    /// Each rise takes a frame that no earlier rise has used.
    fn beat(&mut self, shown: u64) -> bool {
        if self.is_high {
            self.is_high = false;
        } else if shown != self.shown {
            self.shown = shown;
            self.is_high = true;
        }
        self.is_high
    }
}

/// A line that fails costs only the heartbeat, and the relay then does the safe thing.
pub fn run(settings: &Bypass, stats: &VideoStats, stop: &Stop) -> anyhow::Result<()> {
    let mut logged = None;
    loop {
        fault_injection::checkpoint("bypass");
        let Err(error) = drive(settings, stats, stop) else { return Ok(()) };
        let fault = Some(format!("{error:#}"));
        if fault != logged {
            log::warn!("no heartbeat, so the relay stays on the direct cable; check [bypass]: {error:#}");
            logged = fault;
        }
        if !stop.sleep(RETRY_AFTER) {
            return Ok(());
        }
    }
}

pub fn drive(settings: &Bypass, stats: &VideoStats, stop: &Stop) -> anyhow::Result<()> {
    let line = request(settings)?;
    priority::raise_this_thread();
    let mut pulse = Pulse { shown: stats.seen_live.get(), is_high: false };
    while stop.sleep(BEAT) {
        line.set_lone_value(pulse.beat(stats.seen_live.get()).into())?;
    }
    Ok(line.set_lone_value(Value::Inactive)?)
}

fn request(Bypass { chip, line }: &Bypass) -> anyhow::Result<Request> {
    let (chip, offset) = match (chip, line) {
        (Some(chip), Some(Input::Number(offset))) => Some((chip.clone(), *offset)),
        (Some(chip), Some(Input::Name(name))) => {
            Chip::from_path(chip)?.find_line_info(name).map(|found| (chip.clone(), found.offset))
        }
        (None, Some(Input::Name(name))) => gpiocdev::find_named_line(name).map(|found| (found.chip, found.info.offset)),
        _ => None,
    }
    .context("no GPIO chip that this user may open has a line of that name")?;
    let mut request = Request::builder();
    request.on_chip(&chip).with_consumer("endocart").with_line(offset).as_output(Value::Inactive);
    request.request().with_context(|| format!("cannot drive line {offset} of {}", chip.display()))
}

#[cfg(test)]
mod tests {
    use super::Pulse;

    #[test]
    fn the_line_toggles_while_frames_are_shown_and_then_rests_low() {
        let mut pulse = Pulse::default();
        let levels = [0, 0, 3, 6, 9, 12, 12, 12, 12, 12, 12, 13].map(|shown| u8::from(pulse.beat(shown)));
        assert_eq!(levels, [0, 0, 1, 0, 1, 0, 1, 0, 0, 0, 0, 1]);
    }
}
