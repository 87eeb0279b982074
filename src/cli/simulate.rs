//! `endocart simulate`

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressIterator};

use crate::model::card::Mode;
use crate::phantom;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, ignore_case = true)]
    mode: Mode,
    /// Different seeds share no image
    #[arg(long, default_value_t = 0)]
    seed: u32,
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let is_taken = self.out.join("manifest.csv").exists();
        anyhow::ensure!(!is_taken, "{} holds a data set already; choose another folder", self.out.display());
        let still = match self.mode {
            Mode::Colon => phantom::colon::still,
            Mode::Eus => phantom::eus::still,
        };
        let groups = (0..self.count).map(|index| (u64::from(self.seed) << 32) + u64::from(index));
        let stills = groups.progress_with(ProgressBar::new(self.count.into())).map(|group| (group, still(group)));
        log::info!("wrote {} images to {}", phantom::write_set(stills, &self.out)?, self.out.display());
        Ok(())
    }
}
