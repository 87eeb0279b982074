//! What a pedal or `endocart ctl` can switch. No I/O, no clock.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Action, Config, ModeSetting};

/// The set-up page hides the picture, so it goes by itself.
const SETUP_FOR: Duration = Duration::from_secs(300);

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    pub markers: bool,
    pub attention: bool,
    pub sound: bool,
    pub setup: bool,
    pub mode: ModeSetting,
    /// When the markers were switched off, or the scope was last seen in a patient if that is later.
    #[serde(skip)]
    off_in_use: Duration,
    #[serde(skip)]
    setup_since: Duration,
}

impl From<Action> for Switch {
    fn from(action: Action) -> Self {
        match action {
            Action::Markers => Self::Markers { turn: Turn::Toggle },
            Action::Attention => Self::Attention { turn: Turn::Toggle },
            Action::Sound => Self::Sound { turn: Turn::Toggle },
            Action::Mode => Self::Mode { mode: None },
        }
    }
}

impl Turn {
    fn apply(self, is_on: &mut bool) {
        *is_on = self == Self::On || (self == Self::Toggle && !*is_on);
    }
}

impl Switches {
    pub fn new(config: &Config) -> Self {
        Self {
            markers: true,
            attention: config.markers.attention,
            sound: config.sound.enabled,
            setup: false,
            mode: config.mode,
            off_in_use: Duration::ZERO,
            setup_since: Duration::ZERO,
        }
    }

    pub fn set(&mut self, now: Duration, switch: Switch, config: &Config) {
        match switch {
            Switch::Markers { turn } => {
                turn.apply(&mut self.markers);
                self.off_in_use = now;
            }
            Switch::Attention { turn } => turn.apply(&mut self.attention),
            Switch::Sound { turn } => turn.apply(&mut self.sound),
            Switch::Setup { turn } => {
                turn.apply(&mut self.setup);
                self.setup_since = now;
            }
            Switch::Mode { mode } => {
                self.mode = mode.unwrap_or(match self.mode {
                    ModeSetting::Colon => ModeSetting::Eus,
                    // A foot never gets to `auto` on a cart that was not set up for it.
                    ModeSetting::Eus if config.mode == ModeSetting::Auto => ModeSetting::Auto,
                    ModeSetting::Eus | ModeSetting::Auto => ModeSetting::Colon,
                });
            }
        }
    }

    /// Lets switches lapse, so that the next patient is not examined without markers by oversight.
    pub fn tick(&mut self, now: Duration, is_in_patient: bool, config: &Config) {
        if is_in_patient {
            self.off_in_use = now;
        }
        self.markers |= now.saturating_sub(self.off_in_use) >= Duration::from_secs(config.markers.back_on_after_s);
        self.setup &= now.saturating_sub(self.setup_since) < SETUP_FOR;
    }

    /// A reload moves only the switches whose settings it changes.
    pub fn reconfigure(&mut self, old: &Config, new: &Config) {
        let (old, new) = (Self::new(old), Self::new(new));
        self.attention = if old.attention == new.attention { self.attention } else { new.attention };
        self.sound = if old.sound == new.sound { self.sound } else { new.sound };
        self.mode = if old.mode == new.mode { self.mode } else { new.mode };
    }
}

impl std::fmt::Display for Switches {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [markers, attention, sound] =
            [self.markers, self.attention, self.sound].map(|is_on| if is_on { "on" } else { "off" });
        let (mode, setup) =
            (format!("{:?}", self.mode).to_lowercase(), if self.setup { ", set-up page on" } else { "" });
        write!(f, "mode {mode}, markers {markers}, attention {attention}, sound {sound}{setup}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_stay_off_in_a_patient_and_come_back_once_the_scope_has_been_out() {
        let (config, mut rng) = (Config::default(), fastrand::Rng::with_seed(1));
        for _ in 0..50 {
            let (mut switches, pressed, out) = (Switches::new(&config), rng.u64(..100), rng.u64(100..4000));
            switches.set(Duration::from_secs(pressed), Action::Markers.into(), &config);
            let back = (pressed..5000).find(|&now| {
                // Short losses of the view are no withdrawal.
                switches.tick(Duration::from_secs(now), now == out || (now < out && now % 20 == 0), &config);
                switches.markers
            });
            assert_eq!(back, Some(out + 30));
        }
    }

    #[test]
    fn a_foot_reaches_auto_only_where_it_is_configured() {
        use ModeSetting::{Auto, Colon, Eus};
        for (mode, expected) in [(Colon, [Eus, Colon, Eus]), (Auto, [Colon, Eus, Auto])] {
            let config = Config { mode, ..Config::default() };
            let mut switches = Switches::new(&config);
            assert_eq!(
                [(); 3].map(|()| (switches.set(Duration::ZERO, Action::Mode.into(), &config), switches.mode).1),
                expected
            );
        }
    }

    #[test]
    fn a_reload_leaves_alone_what_the_endoscopist_has_switched() {
        let (old, mut new) = (Config::default(), Config::default());
        let mut switches = Switches::new(&old);
        switches.set(Duration::ZERO, Action::Sound.into(), &old);
        new.markers.attention = true;
        switches.reconfigure(&old, &new);
        assert!(switches.attention && !switches.sound);
    }
}
