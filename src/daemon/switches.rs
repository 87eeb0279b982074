//! What a pedal or `endocart ctl` can switch. No I/O, no clock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{LiveSettings, ModeSetting};
use crate::procedure::Arm;
use crate::time::Timestamp;
use crate::time::budgets::SETUP_PAGE_MAX_AGE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Turn {
    On,
    Off,
    #[default]
    Toggle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::Subcommand)]
pub enum Switch {
    /// Show or hide the markers
    Markers {
        #[arg(default_value = "toggle", ignore_case = true)]
        turn: Turn,
    },
    /// Show or hide the attention inset
    Attention {
        #[arg(default_value = "toggle", ignore_case = true)]
        turn: Turn,
    },
    /// Switch the chime on or off
    Sound {
        #[arg(default_value = "toggle", ignore_case = true)]
        turn: Turn,
    },
    /// Show or hide the set-up page
    Setup {
        #[arg(default_value = "toggle", ignore_case = true)]
        turn: Turn,
    },
    /// Change to a mode, or to the next one
    Mode {
        #[arg(ignore_case = true)]
        mode: Option<ModeSetting>,
    },
    /// Change the study arm, until the configuration's is changed
    Arm {
        #[arg(ignore_case = true)]
        arm: Arm,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    pub markers: bool,
    pub attention: bool,
    pub sound: bool,
    pub setup: bool,
    pub mode: ModeSetting,
    #[serde(default)]
    pub arm: Arm,
    /// When the markers were switched off, or the scope was last seen in a patient if that is later.
    #[serde(skip)]
    last_in_use: Timestamp,
    #[serde(skip)]
    setup_since: Timestamp,
}

impl Turn {
    fn apply(self, is_on: &mut bool) {
        *is_on = self == Self::On || (self == Self::Toggle && !*is_on);
    }
}

impl Switches {
    pub fn new(settings: &LiveSettings) -> Self {
        Self {
            markers: true,
            attention: settings.markers.attention,
            sound: settings.sound.enabled,
            setup: false,
            mode: settings.mode,
            arm: settings.study.arm,
            last_in_use: Timestamp::START,
            setup_since: Timestamp::START,
        }
    }

    pub fn set(&mut self, now: Timestamp, switch: Switch, settings: &LiveSettings) {
        match switch {
            Switch::Markers { turn } => {
                turn.apply(&mut self.markers);
                self.last_in_use = now;
            }
            Switch::Attention { turn } => turn.apply(&mut self.attention),
            Switch::Sound { turn } => turn.apply(&mut self.sound),
            Switch::Setup { turn } => {
                turn.apply(&mut self.setup);
                self.setup_since = now;
            }
            Switch::Mode { mode } => self.mode = mode.unwrap_or(self.next_mode(settings)),
            Switch::Arm { arm } => self.arm = arm,
        }
    }

    /// Whether anything that depends on a finding may be shown or sounded.
    pub fn shows_markers(&self) -> bool {
        self.markers && self.arm.shows_findings()
    }

    pub fn next_mode(&self, settings: &LiveSettings) -> ModeSetting {
        match self.mode {
            ModeSetting::Colon => ModeSetting::Eus,
            // The pedal never gets to `auto` on a cart that was not set up for it.
            ModeSetting::Eus if settings.mode == ModeSetting::Auto => ModeSetting::Auto,
            ModeSetting::Eus | ModeSetting::Auto => ModeSetting::Colon,
        }
    }

    /// Lets switches lapse, so that the next patient is not examined without markers by oversight. Returns whether
    /// that has just switched the markers on.
    pub fn tick(&mut self, now: Timestamp, is_in_patient: bool, settings: &LiveSettings) -> bool {
        let were_off = !self.markers;
        if is_in_patient {
            self.last_in_use = now;
        }
        if now.since(self.last_in_use) >= Duration::from_secs(settings.markers.back_on_after_s) {
            self.markers = true;
        }
        if !SETUP_PAGE_MAX_AGE.is_fresh(self.setup_since, now) {
            self.setup = false;
        }
        were_off && self.markers
    }

    /// A reload moves only the switches whose settings it changes.
    pub fn reconfigure(&mut self, old: &LiveSettings, new: &LiveSettings) {
        let Self { attention, sound, mode, arm, markers: _, setup: _, last_in_use: _, setup_since: _ } = self;
        if old.markers.attention != new.markers.attention {
            *attention = new.markers.attention;
        }
        if old.sound.enabled != new.sound.enabled {
            *sound = new.sound.enabled;
        }
        if old.mode != new.mode {
            *mode = new.mode;
        }
        if old.study.arm != new.study.arm {
            *arm = new.study.arm;
        }
    }
}

impl std::fmt::Display for Switches {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { markers, attention, sound, setup, mode, arm, last_in_use: _, setup_since: _ } = *self;
        let [markers, attention, sound] = [markers, attention, sound].map(|is_on| if is_on { "on" } else { "off" });
        let mode = format!("{mode:?}").to_lowercase();
        let setup = if setup { ", set-up page on" } else { "" };
        write!(f, "mode {mode}, markers {markers}, attention {attention}, sound {sound}{setup}, arm {arm}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn defaults() -> LiveSettings {
        crate::config::Config::default().split().1
    }

    #[test]
    fn markers_stay_off_in_a_patient_and_come_back_once_the_scope_has_been_out() {
        let (config, mut rng) = (defaults(), fastrand::Rng::with_seed(1));
        for _ in 0..50 {
            let (mut switches, pressed, out) = (Switches::new(&config), rng.u64(..100), rng.u64(100..4000));
            switches.set(Timestamp::from_millis(1000 * pressed), Switch::Markers { turn: Turn::Toggle }, &config);
            let back = (pressed..5000).find(|&now| {
                // Short losses of the view are no withdrawal.
                switches.tick(Timestamp::from_millis(1000 * now), now == out || (now < out && now % 20 == 0), &config);
                switches.markers
            });
            assert_eq!(back, Some(out + 30));
        }
    }

    #[test]
    fn a_foot_reaches_auto_only_where_it_is_configured() {
        use ModeSetting::{Auto, Colon, Eus};
        for (mode, expected) in [(Colon, [Eus, Colon, Eus]), (Auto, [Colon, Eus, Auto])] {
            let config = LiveSettings { mode, ..defaults() };
            let mut switches = Switches::new(&config);
            assert_eq!(
                [(); 3]
                    .map(|()| (switches.set(Timestamp::START, Switch::Mode { mode: None }, &config), switches.mode).1),
                expected
            );
        }
    }

    #[test]
    fn a_reload_leaves_alone_what_the_endoscopist_has_switched() {
        let (old, mut new) = (defaults(), defaults());
        let mut switches = Switches::new(&old);
        switches.set(Timestamp::START, Switch::Sound { turn: Turn::Toggle }, &old);
        new.markers.attention = true;
        switches.reconfigure(&old, &new);
        assert!(switches.attention && !switches.sound);
    }
}
