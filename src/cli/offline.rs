//! Takes the pictures of files through the pipeline, for every command that works offline.
//!
//! Each still is analysed by itself. A video is tracked as the daemon would track it, but no frame is dropped.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use crate::config::Config;
use crate::files::{Entry, Listing, MediaFile, Picture, display_name};
use crate::inference::select::LoadStage;
use crate::model::card::Card;
use crate::model::sensitivity::Sensitivity;
use crate::pipeline::analyser::{Analyser, Untimed};
use crate::pipeline::location::Presence;
use crate::pipeline::{self, Outcome, Pipeline, StillOutcome, routing};
use crate::procedure::record::ModelIdentity;
use crate::scene::free_space::FreeSpace;
use crate::time::Timestamp;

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
    /// The card of the model that it was given to, even if that found it to be from outside the body.
    pub seen_by: Option<&'a Card>,
    pub presence: Presence,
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
        let mut gaps = Gaps::of(&media);
        let mut pipeline = Pipeline::new(self.settings);
        for picture in media {
            let picture = picture?;
            let frame = picture.pixels.view();
            let still_space;
            let (outcome, free_space) = if let Some(gaps) = &mut gaps {
                let gap = gaps.before(picture.time);
                let processed = pipeline.process_after(gap, picture.time, &frame, &mut self.analysers, &mut Untimed);
                (processed.with_context(|| name.clone())?, pipeline.free_space())
            } else {
                let processed = pipeline::process_still(&frame, &self.settings, &mut self.analysers);
                let StillOutcome { outcome, free_space, .. } = processed.with_context(|| name.clone())?;
                still_space = free_space;
                (outcome, &still_space)
            };
            let mode = routing::decide(&outcome.survey, &self.settings).ok().map(|(mode, _)| mode);
            let routed_to = self.analysers.iter().find(|analyser| Some(analyser.card.mode) == mode);
            let analyser = if outcome.target.is_ok() { routed_to } else { None };
            let seen_by = routed_to.map(|analyser| &analyser.card);
            each(Analysed { picture, outcome, analyser, seen_by, presence: pipeline.presence(), free_space })?;
        }
        Ok(())
    }

    /// For [`Self::at_each_sensitivity`], which then runs the model only once on each frame.
    pub fn memoised(self) -> Self {
        Self { analysers: self.analysers.into_iter().map(Analyser::memoised).collect(), ..self }
    }

    /// Calls `each` for every frame of a video, with the time since the one before, and with what becomes of it at
    /// each of [`Sensitivity::ALL`].
    pub fn at_each_sensitivity(
        &mut self,
        media: MediaFile,
        mut each: impl FnMut(&Picture, Duration, &[Outcome]),
    ) -> anyhow::Result<()> {
        let name = display_name(media.path());
        let mut gaps = Gaps::of(&media).with_context(|| format!("{name} is not a video"))?;
        let mut pipelines =
            Sensitivity::ALL.map(|sensitivity| Pipeline::new(pipeline::Settings { sensitivity, ..self.settings }));
        for picture in media {
            let picture = picture?;
            let gap = gaps.before(picture.time);
            let process = |pipeline: &mut Pipeline| {
                pipeline.process_after(gap, picture.time, &picture.pixels.view(), &mut self.analysers, &mut Untimed)
            };
            let outcomes: anyhow::Result<Vec<Outcome>> = pipelines.iter_mut().map(process).collect();
            each(&picture, gap, &outcomes.with_context(|| name.clone())?);
        }
        Ok(())
    }

    pub fn models(&self) -> Vec<ModelIdentity> {
        self.analysers.iter().map(|analyser| ModelIdentity::new(&analyser.card, &analyser.choice)).collect()
    }
}

/// The time from each frame of a video back to the one before.
struct Gaps {
    period: Duration,
    last: Option<Timestamp>,
}

impl Gaps {
    /// `None` for a still.
    fn of(media: &MediaFile) -> Option<Self> {
        Some(Self { period: media.playback()?.period, last: None })
    }

    fn before(&mut self, time: Timestamp) -> Duration {
        self.last.replace(time).map_or(self.period, |last| time.since(last))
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
