//! `endocart run`

use std::path::PathBuf;

use super::ConfigArg;
use crate::config::Config;
use crate::daemon;
use crate::daemon::last_good::{self, Start};
use crate::video::{Output, Source};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArg,
    /// Play this recording once, in place of the configured capture
    #[arg(long, value_name = "VIDEO")]
    input: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        crate::os::logging::never_wait()?;
        self.serve_or_fall_back().inspect_err(daemon::service::failed)
    }

    fn serve_or_fall_back(&self) -> anyhow::Result<()> {
        let start = last_good::choose(self.config.named())?;
        let tried = start.config.clone();
        self.serve(start).or_else(|error| self.serve(last_good::after_refusal(&tried, &error).ok_or(error)?))
    }

    fn serve(&self, Start { config, is_fallback }: Start) -> anyhow::Result<()> {
        let source = self.input.clone().map_or_else(|| (&config.capture).into(), Source::File);
        let origin =
            daemon::Origin { file: Config::file(self.config.named()).map(Into::into), is_last_good: is_fallback };
        let output = Output::Configured(config.display.clone());
        log::info!("{}", daemon::run(config, source, &output, origin)?.figures());
        Ok(())
    }
}
