//! Takes the pictures of files through the pipeline, for every command that works offline.
//!
//! Each still is analysed by itself. A video is tracked as the daemon would track it, but no frame is dropped.

use std::io::ErrorKind;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::Config;
use crate::files::{Entry, Listing, MediaFile, Picture, display_name};
use crate::inference::select::LoadStage;
use crate::pipeline::analyser::{Analyser, Untimed};
use crate::pipeline::{self, Outcome, Pipeline, StillOutcome};
use crate::scene::free_space::FreeSpace;

/// The loaded models, and the settings that they run with.
pub struct Offline {
    settings: pipeline::Settings,
    analysers: Vec<Analyser>,
}

/// One picture, and what the pipeline made of it.
pub struct Analysed<'a> {
    pub picture: Picture,
    pub outcome: Outcome,
    /// The one that saw the picture, if any did.
    pub analyser: Option<&'a Analyser>,
    pub free_space: &'a FreeSpace,
}

impl Offline {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        let mut analysers = Vec::new();
        for models in config.open_by_backend()? {
            let analyser = Analyser::load(models, &config.inference, &mut |stage| {
                if stage == LoadStage::Building {
                    log::info!("building a TensorRT engine, which takes minutes");
                }
            })?;
            analysers.push(analyser);
        }
        ensure!(!analysers.is_empty(), "the model for this mode is switched off in the configuration");
        let (_, live) = config.clone().split();
        Ok(Self { settings: live.pipeline(live.mode), analysers })
    }

    /// Calls `each` for every picture in turn. If the file is damaged, the error comes after all that could be read.
    pub fn analyse(
        &mut self,
        media: MediaFile,
        mut each: impl FnMut(Analysed) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let name = display_name(media.path());
        let period = media.playback().map(|playback| playback.period);
        let mut pipeline = Pipeline::new(self.settings);
        let mut last_time = None;
        for picture in media {
            let picture = picture?;
            let frame = picture.pixels.view();
            let still_space;
            let (outcome, free_space) = if let Some(period) = period {
                let gap = last_time.replace(picture.time).map_or(period, |last| picture.time.since(last));
                let processed = pipeline.process_after(gap, picture.time, &frame, &mut self.analysers, &mut Untimed);
                (processed.with_context(|| name.clone())?, pipeline.free_space())
            } else {
                let processed = pipeline::process_still(&frame, &self.settings, &mut self.analysers);
                let StillOutcome { outcome, free_space, .. } = processed.with_context(|| name.clone())?;
                still_space = free_space;
                (outcome, &still_space)
            };
            let mode = outcome.target.ok().map(|target| target.mode);
            let analyser = self.analysers.iter().find(|analyser| Some(analyser.card.mode) == mode);
            each(Analysed { picture, outcome, analyser, free_space })?;
        }
        Ok(())
    }
}

/// Opens each listed file and hands it to `each`, under a progress bar. A file that fails is named, the others are still
/// done, and the result is then an error. It ends early, without one, if the reader of standard output has had enough.
pub fn for_each_file(
    listing: Listing,
    mut each: impl FnMut(&Entry, MediaFile, &ProgressBar) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let Listing { entries, mut passed_over } = listing;
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} files, {eta} left {msg}")?;
    let bar = ProgressBar::new(entries.len() as u64).with_style(style);
    let mut done = 0;
    let mut failures = 0;
    for entry in entries {
        let outcome = entry.map_err(anyhow::Error::from).and_then(|entry| {
            let media = entry.open(&mut passed_over)?;
            media.map(|media| each(&entry, media, &bar)).transpose()
        });
        match outcome {
            Ok(Some(())) => done += 1,
            Ok(None) => {}
            Err(error) if is_broken_pipe(&error) => return Ok(()),
            Err(error) => {
                bar.suspend(|| log::error!("{error:#}"));
                failures += 1;
            }
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    passed_over.announce();
    ensure!(failures == 0, "{failures} of {} inputs could not be analysed", done + failures);
    ensure!(done > 0, "there are no images or videos to analyse");
    Ok(())
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
