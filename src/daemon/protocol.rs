//! What the daemon and its analysis process tell each other, as JSON.

use serde::{Deserialize, Serialize};

use super::exchange::Offer;
use crate::config::Models;
use crate::findings::Reading;
use crate::inference::select::{EngineChoice, LoadStage, Settings};
use crate::model::card::{Card, Mode, Precision};
use crate::scene::motion::LumaThumbnail;

/// The analysis process's one argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub modes: Vec<Mode>,
    pub models: Models,
    pub settings: Settings,
    /// For [`Settings::crashes`].
    pub crashes: Vec<Precision>,
    /// Whether the pictures may be a patient's.
    pub from_device: bool,
    /// Tells a job from an earlier one that named the same files.
    pub revision: u64,
}

/// One line of the analysis process's output.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Busy(Mode, LoadStage),
    Ready(Mode, Box<(Card, EngineChoice)>),
    /// The model cannot run, and why.
    Failed(Mode, String),
    Result(Offer, Box<Reading>, Box<LumaThumbnail>),
}
