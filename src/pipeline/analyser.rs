//! From a picture to what a model finds in it: the one path that live video, `analyze` and evaluation take.

use crate::findings::{Reading, read};
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::engine::Engine;
use crate::inference::select::{self, EngineChoice, LoadStage, Settings};
use crate::model::card::Card;
use crate::model::outputs::Outputs;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Rect;
use crate::pixels::input::ModelInput;

pub struct Analyser {
    pub card: Card,
    pub choice: EngineChoice,
    engine: Box<dyn Engine>,
    input: ModelInput,
}

impl Analyser {
    /// Takes one model, or one for each back end.
    pub fn load(
        models: impl Into<ModelsByBackend>,
        settings: &Settings,
        stage: &mut dyn FnMut(LoadStage),
    ) -> anyhow::Result<Self> {
        let by_backend = models.into();
        let (engine, choice) = select::load(&by_backend, settings, stage)?;
        Ok(Self::new(&by_backend, engine, choice))
    }

    /// The card and the input size are those of the model that the chosen back end has loaded.
    pub fn new(by_backend: &ModelsByBackend, engine: Box<dyn Engine>, choice: EngineChoice) -> Self {
        let card = by_backend.for_backend(choice.backend).card.clone();
        let input = ModelInput::new(card.input.width, card.input.height);
        Self { card, choice, engine, input }
    }

    /// `picture` has been cut from `area` of its frame, and the reading is in that frame's pixels.
    pub fn analyse(&mut self, picture: &Frame, area: Rect) -> anyhow::Result<Reading> {
        let (card, outputs) = self.answer(picture)?;
        Ok(read::reading(card, outputs, area))
    }

    /// The model's own outputs, with the card that says how to read them.
    pub fn answer(&mut self, picture: &Frame) -> anyhow::Result<(&Card, &Outputs)> {
        self.input.write(picture, self.engine.input());
        let outputs = self.engine.run()?;
        // NaN passes no threshold, so it would read as "no lesion".
        anyhow::ensure!(outputs.is_finite(), "the model `{}` answered with NaN or infinity", self.card.name);
        Ok((&self.card, outputs))
    }
}
