//! `endocart check`

use super::ConfigArg;
use crate::config::{Config, ModeSetting};
use crate::daemon::validate::{self, Depth};
use crate::os::program;
use crate::text::did_you_mean;
use crate::video::Source;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load()?;
        validate::all(&config, Depth::SelfTest).map_err(|error| Config::locate(self.config.named(), error))?;
        let source = Source::from(&config.capture);
        for mode in config.mode.modes() {
            if let Err(error) = config.models.open_for(mode, source.may_be_a_device()) {
                log::warn!("{error}");
            }
        }
        let models = Config { mode: ModeSetting::Auto, ..config.clone() }
            .open_models(config.inference.backend)
            .unwrap_or_default();
        let classes = || models.iter().flat_map(|model| &model.card.classes).map(String::as_str);
        for key in config.labels.classes.keys().filter(|key| !classes().any(|class| class.eq_ignore_ascii_case(key))) {
            log::warn!("[labels] classes: no model has the class `{key}`{}", did_you_mean(key, classes()));
        }
        if config.record.folder.is_none() && (config.record.pictures || config.record.video) {
            log::warn!("[record] has no folder, so the daemon stores nothing; only `analyze --report` follows it");
        }
        if matches!(source, Source::Device(_)) {
            config.capture.device.get_or_insert(crate::config::DEFAULT_DEVICE.into());
        }
        program::print(toml::to_string(&config)?.trim_end())
    }
}
