//! The service's copy of the last settings that worked, so that a mistake in the file costs no picture at boot.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;

use super::start::NoDisplay;
use crate::config::{Config, ModelSource, Models, StartupSettings};
use crate::daemon::settings::SettingsHandle;
use crate::daemon::threads::Stop;
use crate::daemon::validate::{self, Depth};
use crate::daemon::video_path::stats::VideoStats;
use crate::os::{atomic_file, fault_injection, systemd};
use crate::text::Document;

const TICK: Duration = Duration::from_millis(500);

/// The settings to start with.
pub struct Start {
    pub config: Config,
    /// They are not the file's, and the screen must say so.
    pub is_last_good: bool,
}

/// Only the service has a copy. Whoever starts the daemon by hand gets the error.
fn copy_path() -> Option<PathBuf> {
    Some(systemd::state_folder()?.join("last-good.toml"))
}

pub fn choose(named: Option<&Path>) -> anyhow::Result<Start> {
    let as_written = |config| Ok(Start { config, is_last_good: false });
    let Some(copy) = copy_path() else { return as_written(Config::load(named)?) };
    let loaded = if copy.exists() { load_unless_blank(named) } else { Config::load(named).map_err(Into::into) };
    let (mistake, earlier) = match loaded {
        Ok(config) => {
            let Err(error) = validate::all(&config, Depth::Cards) else { return as_written(config) };
            let earlier = read(&copy).filter(|earlier| *earlier != config);
            // With nothing better to go back to, a missing model still leaves a picture.
            if earlier.is_none() && validate::picture(&config).is_ok() {
                return as_written(config);
            }
            (Config::locate(named, error), earlier)
        }
        Err(mistake) => (mistake, read(&copy)),
    };
    let instead = if earlier.is_some() { "the last good settings" } else { "the default settings and no analysis" };
    log::error!("{mistake:#}\nstarting with {instead}");
    Ok(Start { config: earlier.unwrap_or_else(picture_only), is_last_good: true })
}

/// The settings to try after the daemon failed with `error`. A connector or mode that the monitor lacks shows only
/// when the display is opened.
pub fn after_failure(tried: &Config, error: &anyhow::Error) -> Option<Start> {
    if !error.is::<NoDisplay>() {
        return None;
    }
    let earlier = read(&copy_path()?).filter(|earlier| earlier.display != tried.display)?;
    log::error!("{error:#}\nstarting with the last good settings");
    Some(Start { config: earlier, is_last_good: true })
}

/// A blank file is valid, but one that follows a good file was cut off while it was being saved.
pub fn load_unless_blank(named: Option<&Path>) -> anyhow::Result<Config> {
    if let Some(path) = Config::file(named) {
        ensure!(!Document::open(path)?.is_blank(), "{} is empty", path.display());
    }
    Ok(Config::load(named)?)
}

fn read(copy: &Path) -> Option<Config> {
    if !copy.exists() {
        return None;
    }
    let load = || {
        let config = Config::load(Some(copy))?;
        validate::picture(&config)?;
        anyhow::Ok(config)
    };
    load().inspect_err(|error| log::error!("the last good settings cannot be used: {error}")).ok()
}

/// Nothing says which model this cart is meant to run.
fn picture_only() -> Config {
    Config { models: Models { colon: Some(ModelSource::Off), eus: Some(ModelSource::Off) }, ..Config::default() }
}

/// Copies the settings in effect, at the start and after each reload, once they have shown a picture and their
/// models' files are whole.
pub fn keep(
    startup: &StartupSettings,
    settings: &SettingsHandle,
    video: &VideoStats,
    stop: &Stop,
) -> anyhow::Result<()> {
    let Some(copy) = copy_path() else { return Ok(()) };
    let mut judged = Config::load(Some(&copy)).ok();
    while stop.sleep(TICK) {
        fault_injection::checkpoint("last-good");
        let config = Config::join(startup.clone(), settings.load().live.clone());
        if judged.as_ref() == Some(&config) || config == picture_only() || video.seen.get() == 0 {
            continue;
        }
        if validate::all(&config, Depth::Weights).is_ok()
            && let Err(error) = save(&copy, &config)
        {
            log::warn!("cannot keep these settings in {}: {error:#}", copy.display());
        }
        judged = Some(config);
    }
    Ok(())
}

fn save(copy: &Path, config: &Config) -> anyhow::Result<()> {
    let heading =
        b"# The last settings that worked. The daemon writes this file, and starts from it if its own is bad.\n";
    Ok(atomic_file::write(copy, &[heading, toml::to_string(config)?.as_bytes()], 0o640)?)
}
