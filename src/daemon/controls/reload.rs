//! Applies the configuration file as it now stands, or changes nothing.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, ensure};
use parking_lot::Mutex;

use crate::config::{Config, LiveSettings, StartupSettings, model_key};
use crate::daemon::analysis::protocol::Job;
use crate::daemon::analysis::state::StateHandle;
use crate::daemon::analysis::trial::{self, TrialError};
use crate::daemon::service::last_good;
use crate::daemon::settings::{Settings, SettingsHandle};
use crate::daemon::switchboard::Switchboard;
use crate::daemon::threads::Stop;
use crate::daemon::validate::{self, Depth};
use crate::os::fault_injection;
use crate::text::KeyError;

const SIGNAL_POLL: Duration = Duration::from_millis(100);

pub struct Reloader {
    /// Locked throughout a reload, so that two cannot cross.
    pub file: Mutex<Option<PathBuf>>,
    pub startup: StartupSettings,
    /// Whether the pictures may be a patient's.
    pub from_device: bool,
    pub settings: SettingsHandle,
    pub switchboard: Switchboard,
    pub analysis: StateHandle,
}

pub struct Reloaded {
    /// The tables that have changed, but need a restart.
    waiting: Vec<&'static str>,
}

impl Reloader {
    /// Reloads each time that SIGHUP sets the flag.
    pub fn run(&self, has_sighup: &AtomicBool, stop: &Stop) -> anyhow::Result<()> {
        while stop.sleep(SIGNAL_POLL) {
            fault_injection::checkpoint("reload");
            if has_sighup.swap(false, Relaxed) {
                // The outcome is logged.
                let _ = self.reload(|| true);
            }
        }
        Ok(())
    }

    /// `is_still_wanted` is asked last, when all has been checked.
    pub fn reload(&self, is_still_wanted: impl FnOnce() -> bool) -> anyhow::Result<Reloaded> {
        let result = self.apply(is_still_wanted).context("the running settings are unchanged");
        match &result {
            Ok(reloaded) => log::info!("{reloaded}"),
            Err(error) => log::error!("cannot reload: {error:#}"),
        }
        result
    }

    fn apply(&self, is_still_wanted: impl FnOnce() -> bool) -> anyhow::Result<Reloaded> {
        let file = self.file.lock();
        let file = file.as_deref().context("this daemon was started without a configuration file")?;
        let config = last_good::load_unless_blank(Some(file))?;
        validate::all(&config, Depth::Weights).map_err(|error| Config::locate(Some(file), error))?;
        let (startup, live) = config.split();
        let old = self.settings.load_full();
        let model_revision = self.check_models(file, &old, &live)?;
        let waiting = self.startup.tables_that_differ(&startup);
        // A table that waits for a restart is still the last good one's, and may be what was at fault.
        let is_last_good = old.is_last_good && !waiting.is_empty();
        let new = Settings { model_revision, ..Settings::new(live, is_last_good)? };
        ensure!(is_still_wanted(), "the client has gone");
        self.switchboard.reconfigure(&old.live, &new.live);
        self.settings.store(Arc::new(new));
        Ok(Reloaded { waiting })
    }

    /// Tries each model that the new settings would load. Returns their [`Settings::model_revision`].
    fn check_models(&self, file: &Path, old: &Settings, new: &LiveSettings) -> anyhow::Result<u64> {
        // The pedal may have chosen another mode than the file's.
        let old_switches = self.switchboard.get();
        let mut switches = old_switches;
        switches.reconfigure(&old.live, new);
        let mut must_load_again = false;
        for mode in switches.mode.modes() {
            let models = validate::model_files(&new.models, &new.inference, mode, Depth::Weights);
            if let Some(models) = models.map_err(|error| Config::locate(Some(file), error))? {
                must_load_again |= self.analysis.load().health.would_gain_from_reload(mode, &models);
            }
        }
        let revision = old.model_revision + u64::from(must_load_again);
        let mut job = Job::new(new, switches.mode, self.from_device, revision);
        if job != Job::new(&old.live, old_switches.mode, self.from_device, old.model_revision) {
            // In `auto` the daemon makes do without a model that may not see a capture device.
            if switches.mode.fixed().is_none() {
                job.modes.retain(|&mode| new.models.open_for(mode, self.from_device).is_ok());
            }
            trial::run(job).map_err(|error| match error {
                TrialError::Model { mode, reason } => {
                    Config::locate(Some(file), KeyError::because(model_key(mode), reason))
                }
                TrialError::Process(_) => error.into(),
            })?;
        }
        Ok(revision)
    }
}

impl fmt::Display for Reloaded {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.waiting.is_empty() {
            return f.write_str("reloaded");
        }
        write!(f, "reloaded, but for [{}], which the next start applies", self.waiting.join("] and ["))
    }
}
