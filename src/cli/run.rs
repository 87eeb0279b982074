//! `endocart run`

use std::path::PathBuf;

use super::ConfigArg;
use crate::config::Config;
use crate::daemon;
use crate::daemon::service::last_good::{self, Start};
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
        self.serve_or_fall_back().inspect_err(daemon::service::start::report_failure)
    }

    fn serve_or_fall_back(&self) -> anyhow::Result<()> {
        let start = last_good::choose(self.config.named())?;
        let tried = start.config.clone();
        let Err(error) = self.serve(start) else { return Ok(()) };
        match last_good::after_failure(&tried, &error) {
            Some(start) => self.serve(start),
            None => Err(error),
        }
    }

    fn serve(&self, Start { config, is_last_good }: Start) -> anyhow::Result<()> {
        let source = self.input.clone().map_or_else(|| (&config.capture).into(), Source::File);
        let file = Config::file(self.config.named()).map(Into::into);
        let options = daemon::Options { file, is_last_good, ..Default::default() };
        let output = Output::Configured(config.display.clone());
        log::info!("{}", daemon::run(config, source, &output, options)?.figures());
        Ok(())
    }
}
