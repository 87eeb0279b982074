//! Which model runs on which back end.

use super::model::Model;
use super::select::Backend;

/// The model for each back end. Usually both are the same; a GPU can afford a larger one than a CPU.
#[derive(Clone, Debug)]
pub struct ModelsByBackend {
    pub tensorrt: Model,
    pub cpu: Model,
}

impl ModelsByBackend {
    /// `Auto` gives the model that is tried first.
    pub fn for_backend(&self, backend: Backend) -> &Model {
        match backend {
            Backend::Auto | Backend::TensorRt => &self.tensorrt,
            Backend::Cpu => &self.cpu,
        }
    }

    /// Every model that may run with this `[inference] backend`, each once, in the order in which they are tried.
    pub fn possible(&self, setting: Backend) -> Vec<&Model> {
        let mut models = vec![self.for_backend(setting)];
        if setting == Backend::Auto && self.cpu.card != self.tensorrt.card {
            models.push(&self.cpu);
        }
        models
    }
}

impl From<&Model> for ModelsByBackend {
    fn from(model: &Model) -> Self {
        Self { tensorrt: model.clone(), cpu: model.clone() }
    }
}
