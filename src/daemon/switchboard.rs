//! The switches in effect, which the pedal, `endocart ctl`, a reload and the passing of time all move.

use std::sync::Arc;

use parking_lot::Mutex;

use super::arm_file::ArmFile;
use super::settings::SettingsHandle;
use super::switches::{Switch, Switches};
use crate::config::{LiveSettings, ModeSetting, OpenError};
use crate::model::card::Mode;
use crate::time::Clock;

/// No video thread holds one: the display learns of the switches from the status layer.
#[derive(Clone)]
pub struct Switchboard {
    clock: Clock,
    settings: SettingsHandle,
    /// Whether the pictures may be a patient's.
    from_device: bool,
    arm_file: ArmFile,
    switches: Arc<Mutex<Switches>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SwitchRefused {
    #[error("the mode is unchanged: [models] {0} is \"off\"")]
    SwitchedOff(Mode),
    #[error("the mode is unchanged: {0}")]
    Unusable(OpenError),
    #[error("the arm is unchanged, since it would not survive a restart: {0}")]
    ArmNotKept(std::io::Error),
}

impl Switchboard {
    pub fn new(clock: Clock, settings: SettingsHandle, from_device: bool, arm_file: ArmFile) -> Self {
        let first = settings.load_full();
        let mut switches = Switches::new(&first.live);
        let configured = (!first.is_last_good).then_some(switches.arm);
        switches.arm = arm_file.chosen(configured).unwrap_or(switches.arm);
        Self { clock, settings, from_device, arm_file, switches: Arc::new(Mutex::new(switches)) }
    }

    pub fn get(&self) -> Switches {
        *self.switches.lock()
    }

    /// Returns the switches as they then stand.
    pub fn apply(&self, mut switch: Switch) -> Result<Switches, SwitchRefused> {
        let settings = self.settings.load_full();
        if let Switch::Mode { mode } = &mut switch {
            let wanted = *mode.get_or_insert(self.get().next_mode(&settings.live));
            self.check_mode(wanted, &settings.live)?;
        }
        if let Switch::Arm { arm } = switch {
            self.arm_file.keep(arm, settings.live.study.arm).map_err(SwitchRefused::ArmNotKept)?;
        }
        self.switches.lock().set(self.clock.now(), switch, &settings.live);
        let switches = self.get();
        log::info!("{switches}");
        Ok(switches)
    }

    /// See [`Switches::tick`].
    pub fn tick(&self, is_in_patient: bool) {
        let markers_came_back = self.switches.lock().tick(self.clock.now(), is_in_patient, &self.settings.load().live);
        if markers_came_back {
            log::info!("markers are on again, since the scope has been out of the patient");
        }
    }

    /// See [`Switches::reconfigure`].
    pub fn reconfigure(&self, old: &LiveSettings, new: &LiveSettings) {
        self.switches.lock().reconfigure(old, new);
        if old.study.arm != new.study.arm {
            self.arm_file.forget();
        }
    }

    /// A mode without a model would switch a working analysis off. The configured mode is always allowed.
    fn check_mode(&self, wanted: ModeSetting, settings: &LiveSettings) -> Result<(), SwitchRefused> {
        if wanted == settings.mode {
            return Ok(());
        }
        let Some(mode) = wanted.fixed() else { return Ok(()) };
        match settings.models.open_for(mode, self.from_device) {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(SwitchRefused::SwitchedOff(mode)),
            Err(error) => Err(SwitchRefused::Unusable(error)),
        }
    }
}
