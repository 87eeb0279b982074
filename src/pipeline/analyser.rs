//! The model's step of the pipeline: from a picture to the findings in it.

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::routing::Target;
use crate::findings::view::Preview;
use crate::findings::{Reading, read};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::engine::Engine;
use crate::inference::memoised::Memoised;
use crate::inference::select::{self, EngineChoice, LoadStage, Settings};
use crate::model::card::{Card, Mode};
use crate::model::outputs::Outputs;
use crate::pixels::frame::Frame;
use crate::pixels::input::ModelInput;
use crate::scene::motion::LumaThumbnail;

/// A loaded model that has passed its self-test.
pub struct Analyser {
    pub card: Card,
    pub choice: EngineChoice,
    engine: Box<dyn Engine>,
    input: ModelInput,
    preview: Preview,
}

/// All that tracking needs to know of one picture.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Observation {
    pub reading: Reading,
    pub luma_thumbnail: LumaThumbnail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Survey,
    Input,
    Engine,
    Findings,
    /// Reducing the picture to what motion is measured on.
    Texture,
    Tracking,
}

/// Is told as each step ends, so that `bench` can time the pipeline without a copy of it.
pub trait StepTimer {
    fn finished(&mut self, step: Step);
}

pub struct Untimed;

impl StepTimer for Untimed {
    fn finished(&mut self, _: Step) {}
}

impl Analyser {
    /// Takes one model, or one for each back end.
    pub fn load(
        models: impl Into<ModelsByBackend>,
        settings: &Settings,
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Self> {
        let models = models.into();
        let (engine, choice) = select::load(&models, settings, &[], stage)?;
        Ok(Self::new(&models, engine, choice))
    }

    /// The card and the input size are those of the model that the chosen back end has loaded.
    pub fn new(models: &ModelsByBackend, engine: Box<dyn Engine>, choice: EngineChoice) -> Self {
        let card = models.for_backend(choice.backend).card.clone();
        let input = ModelInput::new(card.input.width, card.input.height);
        Self { preview: Preview::new(card.input), card, choice, engine, input }
    }

    /// With an engine that does not run again for the picture that it has just seen.
    pub fn memoised(self) -> Self {
        Self { engine: Box::new(Memoised::new(self.engine)), ..self }
    }

    pub fn for_mode(analysers: &mut [Self], mode: Mode) -> anyhow::Result<&mut Self> {
        let found = analysers.iter_mut().find(|analyser| analyser.card.mode == mode);
        found.with_context(|| format!("no {mode} model is loaded"))
    }

    /// `picture` was cut from the target's area of its frame, and findings are in that frame's pixels. Also gives the model's
    /// raw outputs.
    pub fn analyse(
        &mut self,
        picture: &Frame,
        target: Target,
        timer: &mut impl StepTimer,
    ) -> anyhow::Result<(Reading, &Outputs)> {
        let tensor = self.engine.input();
        self.input.write(picture, tensor);
        // Blur, distance and light are matters of optics.
        let judges_views = self.card.mode == Mode::Colon;
        if judges_views {
            self.preview.take(self.card.input, tensor);
        }
        timer.finished(Step::Input);
        let outputs = self.engine.run()?;
        timer.finished(Step::Engine);
        // NaN passes no threshold, so it would read as "no lesion".
        ensure!(outputs.is_finite(), "the model `{}` answered with NaN or infinity", self.card.name);
        let mut reading = read::reading(&self.card, outputs, target.area, target.sensitivity);
        if judges_views {
            for finding in reading.findings.iter_mut().chain(&mut reading.faint) {
                self.preview.judge(&self.card, target.area, finding);
            }
        }
        timer.finished(Step::Findings);
        Ok((reading, outputs))
    }

    /// As [`Self::analyse`], with what tracking needs for a frame of a video.
    pub fn observe(
        &mut self,
        picture: &Frame,
        target: Target,
        timer: &mut impl StepTimer,
    ) -> anyhow::Result<Observation> {
        let (reading, _) = self.analyse(picture, target, timer)?;
        let luma_thumbnail = LumaThumbnail::of(picture);
        timer.finished(Step::Texture);
        Ok(Observation { reading, luma_thumbnail })
    }
}
