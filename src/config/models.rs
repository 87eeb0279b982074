//! Which model serves each mode.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::inference::bundled;
use crate::inference::by_backend::ModelsByBackend;
use crate::inference::model::{Model, ModelError};
use crate::model::card::Mode;

/// A mode that is left out gets the bundled model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Models {
    pub colon: Option<ModelSource>,
    pub eus: Option<ModelSource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ModelSource {
    /// The large model on TensorRT, and the small one on a CPU.
    Bundled,
    BundledLarge,
    BundledSmall,
    Off,
    Card(PathBuf),
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error("`{name}` is a model for {is_for}, and not for {wanted}")]
    OtherMode { name: String, is_for: Mode, wanted: Mode },
    #[error("only one EUS model is bundled; write \"bundled\"")]
    NoSuchSize,
    #[error(
        "the bundled {0} model learned from simulated images; to run it on a capture device, set [models] {0} = \"bundled\""
    )]
    Simulated(Mode),
}

/// The dotted key that names a mode's model.
pub fn model_key(mode: Mode) -> String {
    format!("models.{mode}")
}

impl ModelSource {
    /// What `[models]` takes besides a path.
    pub const KEYWORDS: [&str; 4] = ["bundled", "bundled-large", "bundled-small", "off"];
}

impl From<String> for ModelSource {
    fn from(text: String) -> Self {
        match text.trim().to_lowercase().as_str() {
            "bundled" => Self::Bundled,
            "bundled-large" => Self::BundledLarge,
            "bundled-small" => Self::BundledSmall,
            "off" => Self::Off,
            _ => Self::Card(text.into()),
        }
    }
}

impl From<ModelSource> for String {
    fn from(source: ModelSource) -> Self {
        match source {
            ModelSource::Bundled => "bundled".into(),
            ModelSource::BundledLarge => "bundled-large".into(),
            ModelSource::BundledSmall => "bundled-small".into(),
            ModelSource::Off => "off".into(),
            ModelSource::Card(path) => path.display().to_string(),
        }
    }
}

impl Models {
    pub fn named(&self, mode: Mode) -> Option<&ModelSource> {
        match mode {
            Mode::Colon => self.colon.as_ref(),
            Mode::Eus => self.eus.as_ref(),
        }
    }

    pub fn is_off(&self, mode: Mode) -> bool {
        self.named(mode) == Some(&ModelSource::Off)
    }

    /// The model for each back end in a mode; `None` if it is switched off.
    pub fn open(&self, mode: Mode) -> Result<Option<ModelsByBackend>, OpenError> {
        let models = match self.named(mode) {
            Some(ModelSource::Off) => return Ok(None),
            Some(ModelSource::Card(path)) => ModelsByBackend::from(&Model::open(path)?),
            Some(ModelSource::Bundled) | None => bundled::by_backend(mode),
            Some(ModelSource::BundledLarge | ModelSource::BundledSmall) if mode == Mode::Eus => {
                return Err(OpenError::NoSuchSize);
            }
            Some(ModelSource::BundledLarge) => ModelsByBackend::from(&bundled::large_colon_model()),
            Some(ModelSource::BundledSmall) => ModelsByBackend::from(&bundled::model(mode)),
        };
        let card = &models.cpu.card;
        if card.mode != mode {
            return Err(OpenError::OtherMode { name: card.name.clone(), is_for: card.mode, wanted: mode });
        }
        Ok(Some(models))
    }

    /// As [`Self::open`], but weights learned from simulated images never get to a capture device by default.
    pub fn open_for(&self, mode: Mode, from_device: bool) -> Result<Option<ModelsByBackend>, OpenError> {
        match self.open(mode)? {
            Some(models) if from_device && models.cpu.card.simulated && self.named(mode).is_none() => {
                Err(OpenError::Simulated(mode))
            }
            models => Ok(models),
        }
    }

    pub(super) fn cards_mut(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        [&mut self.colon, &mut self.eus].into_iter().filter_map(|source| match source {
            Some(ModelSource::Card(path)) => Some(path),
            _ => None,
        })
    }
}
