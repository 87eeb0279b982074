//! The settings that can change while the daemon runs.

use anyhow::Context;

use super::shared::Shared;
use super::vet::{Depth, vet, vet_files};
use crate::config::Config;
use crate::overlay::Style;

/// The tables that a reload applies. The rest hold devices and sockets, and wait for a restart.
const LIVE: [&str; 8] = ["mode", "picture", "models", "inference", "markers", "labels", "sound", "pedal"];

pub struct Settings {
    pub config: Config,
    pub style: Style,
    /// Rises when a reload finds that a model's files have changed.
    pub model_revision: u64,
}

impl Settings {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        Ok(Self { style: config.style()?, config, model_revision: 0 })
    }
}

/// Applies the configuration file as it now stands, or changes nothing. Returns what to tell whoever asked.
pub fn reload(shared: &Shared) -> anyhow::Result<String> {
    let result = apply(shared).context("the running settings are unchanged");
    match &result {
        Ok(outcome) => log::info!("{outcome}"),
        Err(error) => log::error!("cannot reload: {error:#}"),
    }
    result
}

fn apply(shared: &Shared) -> anyhow::Result<String> {
    // Held throughout, so that two reloads cannot cross.
    let file = shared.config_file.lock();
    let file = file.as_deref().context("this daemon was started without a configuration file")?;
    let config = super::last_good::load(Some(file), true)?;
    vet(&config, Depth::Weights).map_err(|problem| Config::blame(Some(file), problem))?;
    // The pedal may have chosen another mode than the file's.
    let mut switches = shared.switches();
    switches.reconfigure(&shared.settings().config, &config);
    let mut is_stale = false;
    for mode in switches.mode.modes() {
        let models = vet_files(&config, mode, Depth::Weights).map_err(|problem| Config::blame(Some(file), problem))?;
        is_stale |= models.is_some_and(|models| shared.health.lock().is_stale(mode, &models));
    }
    let mut new = Settings::new(config)?;
    let (old, running) = (shared.settings(), toml::Table::try_from(&shared.config)?);
    let waiting = toml::Table::try_from(&new.config)?
        .into_iter()
        .filter(|(name, table)| !LIVE.contains(&name.as_str()) && running.get(name) != Some(table));
    let waiting: Vec<String> = waiting.map(|(name, _)| format!("[{name}]")).collect();
    new.model_revision = old.model_revision + u64::from(is_stale);
    shared.switches.lock().reconfigure(&old.config, &new.config);
    shared.replace_settings(new);
    Ok(match waiting.is_empty() {
        true => "reloaded".into(),
        false => format!("reloaded, but for {}, which the next start applies", waiting.join(" and ")),
    })
}
