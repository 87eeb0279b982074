//! Analyses stills one by one, and videos as the daemon would, but without dropping a frame.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use indicatif::ProgressBar;

use super::inputs::Input;
use super::line::Line;
use super::render::Renderer;
use crate::config::Config;
use crate::inference::select::LoadStage;
use crate::overlay::Style;
use crate::pipeline::analyser::{Analyser, Untimed};
use crate::pipeline::{self, Outcome, Pipeline, StillOutcome};
use crate::pixels::frame::Frame;
use crate::pixels::still;
use crate::time::Timestamp;
use crate::video::{self, Display, Output};

/// How long the encoder gets to complete a rendered video.
const FINISH_WITHIN: Duration = Duration::from_secs(60);

pub struct Worker {
    settings: pipeline::Settings,
    style: Style,
    analysers: Vec<Analyser>,
    bar: ProgressBar,
    pub frames: u64,
}

impl Worker {
    pub fn load(config: Config, bar: ProgressBar) -> anyhow::Result<Self> {
        let mut analysers = Vec::new();
        for models in config.open_by_backend()? {
            let analyser = Analyser::load(models, &config.inference, &mut |stage| {
                if stage == LoadStage::Building {
                    log::info!("building a TensorRT engine, which takes minutes");
                }
            })?;
            analysers.push(analyser);
        }
        anyhow::ensure!(!analysers.is_empty(), "the model for this mode is switched off in the configuration");
        let (_, live) = config.split();
        let style = live.markers.style(&live.labels)?;
        Ok(Self { settings: live.pipeline(live.mode), style, analysers, bar, frames: 0 })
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
        let processed = pipeline::process_still(&Frame::from(&image), &self.settings, &mut self.analysers);
        let StillOutcome { outcome, free_space, .. } = processed.with_context(|| input.path.display().to_string())?;
        self.print(&input.path, 0, Timestamp::START, &outcome)?;
        let Some(path) = &input.render else { return Ok(()) };
        let analyser = self.analyser_of(&outcome);
        Renderer::default().draw(&self.style, &outcome, analyser, &free_space, &mut (&mut image).into());
        image.save(path).with_context(|| format!("cannot write {}", path.display()))
    }

    fn video(&mut self, input: &Input) -> anyhow::Result<()> {
        let mut pipeline = Pipeline::new(self.settings);
        let mut renderer = Renderer::default();
        let mut recording = None;
        let mut number = 0;
        let decoded = video::decode(&input.path, |frame| {
            let position = frame.position;
            let time = Timestamp::START + position;
            let outcome = frame.read(|pixels| pipeline.process(time, pixels, &mut self.analysers, &mut Untimed))??;
            self.print(&input.path, number, time, &outcome)?;
            number += 1;
            self.bar.set_message(format!("(frame {number})"));
            if let (Some(path), None) = (&input.render, &recording) {
                recording = Some(Display::open(&Output::File(path.clone()))?);
            }
            if let Some((_, screen)) = &mut recording {
                let analyser = self.analyser_of(&outcome);
                screen.show(frame, position, |pixels| {
                    renderer.draw(&self.style, &outcome, analyser, pipeline.free_space(), pixels);
                })?;
            }
            Ok(())
        });
        // Even after a fault, so that what was rendered can be played.
        let finished = recording.map_or(Ok(()), |(display, screen)| {
            screen.close();
            Ok(display.wait(FINISH_WITHIN).context("the rendered video was not finished")??)
        });
        decoded.and(finished)
    }

    fn analyser_of(&self, outcome: &Outcome) -> Option<&Analyser> {
        let target = outcome.target.ok()?;
        self.analysers.iter().find(|analyser| analyser.card.mode == target.mode)
    }

    fn print(&mut self, source: &Path, frame: u64, time: Timestamp, outcome: &Outcome) -> anyhow::Result<()> {
        let card = self.analyser_of(outcome).map(|analyser| &analyser.card);
        let line = Line::new(source, frame, time, outcome, card);
        let line = serde_json::to_string(&line)?;
        self.frames += 1;
        Ok(self.bar.suspend(|| writeln!(std::io::stdout(), "{line}"))?)
    }
}
