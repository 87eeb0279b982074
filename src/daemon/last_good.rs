//! The service's copy of the last settings that worked, so that a mistake in the file costs no picture at boot.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::ensure;

use super::shared::Shared;
use super::vet::{Depth, vet, vet_picture};
use crate::config::{Config, ModelSource, Models};
use crate::os::atomic_file;
use crate::text::Document;

/// The settings to start with.
pub struct Start {
    pub config: Config,
    /// They are not the file's, and the screen must say so.
    pub is_fallback: bool,
}

/// Only the service has one, in the unit's `StateDirectory`. Whoever starts the daemon by hand gets the error.
fn copy() -> Option<PathBuf> {
    let folder = std::env::split_paths(&std::env::var_os("STATE_DIRECTORY")?).next()?;
    Some(folder.join("last-good.toml"))
}

pub fn choose(named: Option<&Path>) -> anyhow::Result<Start> {
    let Some(copy) = copy() else { return Ok(Start { config: Config::load(named)?, is_fallback: false }) };
    let (mistake, config) = match load(named, copy.exists()) {
        Ok(config) => {
            let Err(problem) = vet(&config, Depth::Cards) else { return Ok(Start { config, is_fallback: false }) };
            let earlier = read(&copy).filter(|earlier| *earlier != config);
            // With nothing better to go back to, a missing model still leaves a picture.
            if earlier.is_none() && vet_picture(&config).is_ok() {
                return Ok(Start { config, is_fallback: false });
            }
            (Config::blame(named, problem), earlier)
        }
        Err(mistake) => (mistake, read(&copy)),
    };
    let instead = if config.is_some() { "the last good settings" } else { "the default settings and no analysis" };
    log::error!("{mistake:#}\nstarting with {instead}");
    Ok(Start { config: config.unwrap_or_else(picture_only), is_fallback: true })
}

/// A connector or mode that the monitor lacks shows only when the display is opened.
pub fn after_refusal(config: &Config, error: &anyhow::Error) -> Option<Start> {
    let earlier = read(&copy().filter(|_| error.is::<super::NoDisplay>())?)?;
    (earlier.display != config.display).then(|| {
        log::error!("{error:#}\nstarting with the last good settings");
        Start { config: earlier, is_fallback: true }
    })
}

fn read(copy: &Path) -> Option<Config> {
    let load = || {
        let config = Config::load(Some(copy)).map_err(|error| error.to_string())?;
        vet_picture(&config).map(|()| config)
    };
    let unusable = |error: &_| log::error!("the last good settings cannot be used: {error}");
    copy.exists().then(|| load().inspect_err(unusable).ok()).flatten()
}

/// A blank file is valid, but one that follows a good file was cut off while it was being saved.
pub(super) fn load(named: Option<&Path>, follows_a_good_one: bool) -> anyhow::Result<Config> {
    if let Some(path) = Config::file(named).filter(|_| follows_a_good_one) {
        ensure!(!Document::open(path)?.is_blank(), "{} is empty", path.display());
    }
    Ok(Config::load(named)?)
}

/// Nothing says which model this cart is meant to run.
fn picture_only() -> Config {
    Config { models: Models { colon: Some(ModelSource::Off), eus: Some(ModelSource::Off) }, ..Config::default() }
}

/// Copies the settings in effect, at the start and after each reload, once they have shown a picture and their
/// models are whole.
pub(super) fn keep(shared: &Shared) {
    let Some(copy) = copy() else { return };
    let mut judged = Config::load(Some(&copy)).ok();
    while shared.sleep(Duration::from_millis(500)) {
        // A reload does not try these, so nothing says yet that new ones give a picture.
        let (capture, display) = (shared.config.capture.clone(), shared.config.display.clone());
        let config = Config { capture, display, ..shared.settings().config.clone() };
        if judged.as_ref() == Some(&config) || config == picture_only() || !shared.video.lock().has_shown_picture {
            continue;
        }
        if vet(&config, Depth::Weights).is_ok()
            && let Err(error) = save(&copy, &config)
        {
            log::warn!("cannot keep these settings in {}: {error:#}", copy.display());
        }
        judged = Some(config);
    }
}

fn save(copy: &Path, config: &Config) -> anyhow::Result<()> {
    let heading =
        b"# The last settings that worked. The daemon writes this file, and starts from it if its own is bad.\n";
    Ok(atomic_file::write(copy, &[heading, toml::to_string(config)?.as_bytes()], 0o640)?)
}
