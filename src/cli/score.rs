//! `endocart score`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::ConfigArg;
use super::offline::{Offline, for_each_file};
use crate::config::ModeSetting;
use crate::files::{Listing, MediaFile, display_name};
use crate::model::sensitivity::Sensitivity;
use crate::os::program;
use crate::score::{Annotation, Score, SettingScore, Tally, Truth};

#[derive(clap::Args)]
pub struct Args {
    /// Videos, and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A CSV of frames and boxes (video, frame, x, y, width, height), or of time spans (video, start_s, end_s)
    #[arg(long, value_name = "FILE")]
    truth: PathBuf,
    /// In place of the configuration's mode
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<ModeSetting>,
    #[command(flatten)]
    config: ConfigArg,
    /// Print JSON, with a row for each lesion
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<()> {
        let mut config = self.config.load()?;
        config.mode = self.mode.unwrap_or(config.mode);
        let truth = Truth::read(&self.truth)?;
        let listing = videos_under(&self.paths);
        let videos: Vec<&Path> = listing.entries.iter().flatten().map(|entry| entry.path.as_path()).collect();
        let annotations: BTreeMap<PathBuf, &Annotation> =
            videos.iter().map(|&path| path.to_owned()).zip(truth.assign(&videos)?).collect();
        let mut offline = Offline::load(&config)?.memoised();

        let mut tallies = Sensitivity::ALL.map(|_| Vec::new());
        for_each_file(listing, |entry, media, _| {
            let of_video = tally(&mut offline, media, annotations[&entry.path])?;
            tallies.iter_mut().zip(of_video).for_each(|(all, one)| all.push(one));
            Ok(())
        })?;
        let settings = Sensitivity::ALL.into_iter().zip(&tallies);
        let score = Score {
            models: offline.models(),
            confirm_ms: config.markers.confirm_ms,
            videos: tallies[0].len(),
            settings: settings.map(|(sensitivity, tallies)| SettingScore::of(sensitivity, tallies)).collect(),
        };
        program::print(if self.json { serde_json::to_string(&score)? } else { score.to_string().trim_end().into() })
    }
}

/// Stills are passed over. A file that cannot be opened stays, to be reported in its turn.
fn videos_under(paths: &[PathBuf]) -> Listing {
    let Listing { mut entries, mut passed_over } = Listing::of(paths, None);
    entries.retain(|entry| match entry.as_ref().map(|entry| entry.open(&mut passed_over)) {
        Ok(Ok(Some(media))) if media.playback().is_none() => {
            passed_over.add_file(media.path());
            false
        }
        Ok(Ok(None)) => false,
        _ => true,
    });
    Listing { entries, passed_over }
}

/// One for each sensitivity setting.
fn tally<'a>(offline: &mut Offline, media: MediaFile, annotation: &'a Annotation) -> anyhow::Result<[Tally<'a>; 3]> {
    let name = display_name(media.path());
    let mut tallies = Sensitivity::ALL.map(|_| Tally::new(name.clone(), annotation));
    offline.at_each_sensitivity(media, |picture, gap, outcomes| {
        for (tally, outcome) in tallies.iter_mut().zip(outcomes) {
            tally.add(picture.number, picture.time, gap, outcome);
        }
    })?;
    tallies[0].check().context("the truth does not fit its video")?;
    Ok(tallies)
}
