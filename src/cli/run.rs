//! `endocart run`

use std::path::PathBuf;

use super::ConfigArg;
use crate::config::Config;
use crate::daemon;
use crate::daemon::last_good::Start;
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
        crate::logging::never_wait()?;
        self.serve().inspect_err(daemon::service::failed)
    }

    fn serve(self) -> anyhow::Result<()> {
        let Start { config, is_fallback } = daemon::last_good::choose(self.config.named())?;
        let source = self.input.map_or_else(|| (&config.capture).into(), Source::File);
        let origin =
            daemon::Origin { file: Config::file(self.config.named()).map(Into::into), is_last_good: is_fallback };
        let output = Output::Configured(config.display.clone());
        log::info!("{}", daemon::run(config, source, &output, origin)?.figures());
        Ok(())
    }
}
