//! `endocart analyze`

mod inputs;
mod line;
mod render;
mod worker;

use std::io::ErrorKind;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
pub(super) use inputs::refuse_to_overwrite;

use super::ConfigArg;
use crate::config::ModeSetting;

#[derive(clap::Args)]
pub struct Args {
    /// Images, videos, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// In place of the configuration's mode
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<ModeSetting>,
    #[command(flatten)]
    config: ConfigArg,
    /// Also write marked copies: into this folder or, for one input, to this image or video file
    #[arg(long, value_name = "OUT")]
    render: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load()?;
        config.mode = self.mode.unwrap_or(config.mode);
        let inputs = inputs::list(&self.paths, self.render.as_deref())?;
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left {msg}")?;
        let bar = ProgressBar::new(inputs.len() as u64).with_style(style);
        let mut worker = worker::Worker::load(config, bar.clone())?;
        let total = inputs.len();
        let mut failures = 0;
        for input in inputs {
            if let Err(error) = input.and_then(|input| worker.analyse(&input)) {
                // Whoever reads our output, such as `head`, has had enough.
                if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
                    return Ok(());
                }
                bar.suspend(|| log::error!("{error:#}"));
                failures += 1;
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        log::info!("analysed {} frames in {:.1} s", worker.frames, bar.elapsed().as_secs_f32());
        anyhow::ensure!(failures == 0, "{failures} of {total} inputs could not be analysed");
        Ok(())
    }
}
