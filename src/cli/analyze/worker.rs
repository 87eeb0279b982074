//! Analyses stills one by one, and videos as the daemon would, but without dropping a frame.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use indicatif::ProgressBar;

use super::inputs::Input;
use super::line::Line;
use crate::config::Config;
use crate::findings::Reading;
use crate::findings::tracker::Tracker;
use crate::inference::select::LoadStage;
use crate::overlay::{self, Message, Placement, StatusText, Style, Tone};
use crate::pipeline::analyser::Analyser;
use crate::pixels::frame::{Frame, FrameMut};
use crate::pixels::still;
use crate::scene::free_space::FreeSpace;
use crate::scene::motion::Texture;
use crate::scene::survey::{Survey, Surveyor};
use crate::scene::thumbnail::Thumbnail;
use crate::video::{self, Display, Output};

pub struct Worker {
    config: Config,
    style: Style,
    analysers: Vec<Analyser>,
    bar: ProgressBar,
    pub frames: u64,
}

type DrawnStatus = (StatusText, Placement, overlay::StatusPatches);

/// One analysed frame.
struct Outcome {
    survey: Survey,
    /// The index of the analyser that applied.
    analyser: Option<usize>,
    reading: Reading,
}

impl Worker {
    pub fn load(config: Config, bar: ProgressBar) -> anyhow::Result<Self> {
        let mut analysers = Vec::new();
        for by_backend in config.open_by_backend()? {
            let analyser = Analyser::load(by_backend, &config.inference, &mut |stage| {
                if stage == LoadStage::Building {
                    log::info!("building a TensorRT engine, which takes minutes");
                }
            })?;
            analysers.push(analyser);
        }
        anyhow::ensure!(!analysers.is_empty(), "the model for this mode is switched off in the configuration");
        Ok(Self { style: config.style()?, config, analysers, bar, frames: 0 })
    }

    pub fn analyse(&mut self, input: &Input) -> anyhow::Result<()> {
        if let Some(folder) = input.render.as_ref().and_then(|path| path.parent()) {
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        }
        if input.is_still {
            self.still(input)
        } else {
            self.video(input).with_context(|| input.path.display().to_string())
        }
    }

    fn still(&mut self, input: &Input) -> anyhow::Result<()> {
        let mut image = still::open(&input.path)?;
        let frame = Frame::from(&image);
        let mut surveyor = Surveyor::new(self.config.picture.fixed_area());
        let outcome = self
            .look(&frame, surveyor.still(&Thumbnail::of(&frame)))
            .with_context(|| input.path.display().to_string())?;
        self.print(&input.path, 0, &outcome)?;
        let Some(path) = &input.render else { return Ok(()) };
        self.draw(&outcome, surveyor.free_space(), &mut None, &mut (&mut image).into());
        image.save(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn video(&mut self, input: &Input) -> anyhow::Result<()> {
        let (mut surveyor, mut tracker) =
            (Surveyor::new(self.config.picture.fixed_area()), Tracker::new(self.config.markers.confirm()));
        let (mut surveyed, mut tracked, mut recording) = (None::<(Duration, Survey)>, None, None);
        let (mut number, mut status) = (0, None);
        video::decode(&input.path, |frame| {
            let time = frame.position;
            let mut outcome = frame.read(|pixels| {
                let recent =
                    surveyed.filter(|&(then, survey)| survey.layout == pixels.layout && !survey.is_due(then, time));
                let (_, survey) =
                    *surveyed.insert(recent.unwrap_or_else(|| (time, surveyor.observe(time, &Thumbnail::of(pixels)))));
                self.look(pixels, survey)
            })??;
            if std::mem::replace(&mut tracked, outcome.analyser) != outcome.analyser {
                tracker.clear();
            }
            if let Some(index) = outcome.analyser {
                let texture = frame.read(|pixels| Texture::of(pixels, outcome.survey.area_or_frame()))?;
                outcome.reading = tracker.observe(&self.analysers[index].card, time, &texture, outcome.reading);
            }
            self.print(&input.path, number, &outcome)?;
            number += 1;
            self.bar.set_message(format!("(frame {number})"));
            if let (Some(path), None) = (&input.render, &recording) {
                recording = Some(Display::open(&Output::File(path.clone()))?);
            }
            if let Some((_, screen)) = &mut recording {
                screen.show(frame, time, |pixels| self.draw(&outcome, surveyor.free_space(), &mut status, pixels))?;
            }
            Ok(())
        })
        // Even after a fault, so that what was rendered can be played.
        .and(recording.map_or(Ok(()), |(display, screen)| {
            screen.close();
            Ok(display.wait(Duration::from_secs(60)).context("the rendered video was not finished")??)
        }))
    }

    fn look(&mut self, frame: &Frame, survey: Survey) -> anyhow::Result<Outcome> {
        let mut outcome = Outcome { survey, analyser: None, reading: Reading::default() };
        if let Some((mode, area)) = survey.target(self.config.mode.fixed()) {
            outcome.analyser = self.analysers.iter().position(|analyser| analyser.card.mode == mode);
            if let Some(index) = outcome.analyser {
                outcome.reading = self.analysers[index].analyse(&frame.crop(area), area)?;
            }
        }
        Ok(outcome)
    }

    fn print(&mut self, source: &Path, frame: u64, outcome: &Outcome) -> anyhow::Result<()> {
        let card = outcome.analyser.map(|index| &self.analysers[index].card);
        let line =
            serde_json::to_string(&Line::new(source, frame, outcome.survey.area_or_frame(), card, &outcome.reading))?;
        self.frames += 1;
        Ok(self.bar.suspend(|| writeln!(std::io::stdout(), "{line}"))?)
    }

    /// `status` is what was drawn on the frame before.
    fn draw(&self, outcome: &Outcome, free_space: &FreeSpace, status: &mut Option<DrawnStatus>, pixels: &mut FrameMut) {
        let (style, survey) = (&self.style, &outcome.survey);
        let mut text = match outcome.analyser.map(|index| &self.analysers[index]) {
            Some(Analyser { card, choice, .. }) => {
                overlay::markers(style, card, &outcome.reading, survey.layout, survey.area_or_frame()).apply(pixels);
                StatusText::active(style, card, choice)
            }
            None => {
                StatusText::new(Message::NotAnalysed, Tone::Waiting, [style.message(Message::for_pause(survey)).into()])
            }
        };
        text.tags.extend(survey.is_frozen.then_some(Message::Still));
        status.take_if(|(drawn, placement, _)| {
            *drawn != text || !placement.holds(survey.layout, survey.area, free_space)
        });
        let (.., patches) = status.get_or_insert_with(|| {
            let placement = Placement::find(survey.layout, survey.area, free_space);
            let patches = overlay::status(style, &text, &placement);
            (text, placement, patches)
        });
        [&patches.corners, &patches.text, &patches.spinner[0]].into_iter().for_each(|patch| patch.apply(pixels));
    }
}
