//! What the daemon and its analysis process tell each other, as JSON.

use std::io;
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use crate::config::{LiveSettings, ModeSetting, Models};
use crate::daemon::exchange::FrameInfo;
use crate::daemon::process::{Lifetime, Process};
use crate::inference::select::{self, EngineChoice, EngineId, LoadStage};
use crate::model::card::{Card, Mode};
use crate::pipeline::analyser::Observation;

/// The models to run. When it changes, the process is replaced.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub modes: Vec<Mode>,
    pub models: Models,
    pub inference: select::Settings,
    /// Whether the pictures may be a patient's.
    pub from_device: bool,
    /// Tells a job from an earlier one that named the same files.
    pub revision: u64,
}

impl Job {
    pub fn new(settings: &LiveSettings, mode: ModeSetting, from_device: bool, revision: u64) -> Self {
        Self {
            modes: mode.modes().filter(|&mode| !settings.models.is_off(mode)).collect(),
            models: settings.models.clone(),
            inference: settings.inference.clone(),
            from_device,
            revision,
        }
    }

    /// Whether each mode would get the same model on the same terms.
    pub fn has_same_models(&self, other: &Self) -> bool {
        self.models == other.models && self.inference == other.inference && self.revision == other.revision
    }
}

/// The analysis process's one argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Load the models, stepping past engines that have crashed too often, and analyse pictures until killed.
    Analyse { job: Job, unreliable: Vec<EngineId> },
    /// Report each model that cannot load, and exit.
    Trial(Job),
}

impl Request {
    pub fn start(&self, shared_memory: Stdio) -> io::Result<Process<Report>> {
        Process::start("analysis-process", self, shared_memory, Lifetime::Parents)
    }
}

/// One line of the analysis process's output.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Busy(Mode, LoadStage),
    Ready(Mode, Box<LoadedModel>),
    /// The model cannot run, and why.
    Failed(Mode, String),
    Result(FrameInfo, Box<Observation>),
    /// The trial is over.
    Tried,
}

/// The model that really loaded. With a model for each back end, only the analysis process knows which that is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoadedModel {
    pub card: Card,
    pub choice: EngineChoice,
}

impl LoadedModel {
    pub fn engine(&self) -> EngineId {
        EngineId { mode: self.card.mode, backend: self.choice.backend, precision: self.choice.precision }
    }
}
