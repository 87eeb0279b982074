//! `endocart check`

use super::ConfigArg;
use crate::config::Config;
use crate::daemon::vet::{Depth, vet};
use crate::program;
use crate::video::Source;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load()?;
        vet(&config, Depth::Weights).map_err(|problem| Config::blame(self.config.named(), problem))?;
        let source = Source::from(&config.capture);
        for mode in config.mode.modes() {
            if let Err(error) = config.models.open_for(mode, source.may_be_a_device()) {
                log::warn!("{error}");
            }
        }
        if matches!(source, Source::Device(_)) {
            config.capture.device.get_or_insert(crate::config::DEFAULT_DEVICE.into());
        }
        program::print(toml::to_string(&config)?.trim_end())
    }
}
