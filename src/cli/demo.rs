//! `endocart demo`

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use image::RgbImage;
use parking_lot::Mutex;

use crate::config::{Config, ModeSetting};
use crate::daemon;
use crate::os::{new_file, program};
use crate::phantom::{self, Scene};
use crate::video::{Generator, Output, Source, has_desktop};

#[derive(clap::Args)]
pub struct Args {
    /// Play this recording in place of the phantom
    #[arg(long, value_name = "VIDEO")]
    input: Option<PathBuf>,
    /// Write to this video file [default: a window, or demo.mp4 if there is no desktop]
    #[arg(long, value_name = "VIDEO")]
    out: Option<PathBuf>,
    /// Replace the file that --out names, if it exists
    #[arg(long)]
    force: bool,
    /// How long the phantom plays: half as colonoscopy, half as EUS
    #[arg(long, default_value_t = 22, value_parser = clap::value_parser!(u64).range(1..))]
    seconds: u64,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let config = Config { mode: ModeSetting::Auto, ..Config::default() };
        let file = self.out.clone().or_else(|| (!has_desktop()).then(|| "demo.mp4".into()));
        if let (Some(input), Some(file)) = (&self.input, &file) {
            super::analyze::refuse_to_overwrite(input, file)?;
        }
        if let Some(out) = &self.out {
            new_file::refuse_to_replace(out, self.force)?;
        }
        let source =
            self.input.map_or_else(|| Source::Generated(phantoms(Duration::from_secs(self.seconds))), Source::File);
        let output = file.clone().map_or_else(|| Output::Configured(config.display.clone()), Output::File);
        let confirm_ms = config.markers.confirm_ms;
        let options = daemon::Options { may_run_beside_another: true, ..Default::default() };
        let status = daemon::run(config, source, &output, options)?;
        let file = file.map(|file| format!("\nmarked video  {}", file.display())).unwrap_or_default();
        program::print(format!(
            "{}\n              (a new lesion is first confirmed: a plain one within a frame or two, a doubtful one in {confirm_ms} ms){file}",
            status.figures()
        ))
    }
}

fn phantoms(length: Duration) -> Generator {
    let mut colon = phantom::colon::Live::new(12, 860, 688);
    let mut eus = phantom::eus::Live::new(1, 640, 640);
    let painter = move |time: Duration, canvas: &mut RgbImage| {
        let still = match time.checked_sub(length / 2) {
            None => colon.picture(time.as_secs_f32()),
            Some(time) => eus.picture(time.as_secs_f32()),
        };
        phantom::screen(&still.image, canvas);
    };
    Generator { width: 1280, height: 720, rate: 30, length, painter: Arc::new(Mutex::new(painter)) }
}
