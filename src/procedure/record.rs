//! The record of one procedure, as `procedure.json` holds it. `docs/study.md` describes each field.
//!
//! Every later release must read this format. So a new field needs a default, and any other change a new [`FORMAT`].

use std::collections::BTreeMap;

use chrono::{DateTime, FixedOffset};
use serde::{Deserialize, Serialize};

use super::event::Happening;
use super::{Arm, StudyId};
use crate::inference::select::{Backend, EngineChoice};
use crate::model::card::{Card, Mode, Precision};

pub const FORMAT: u32 = 1;

/// Times are seconds from the start of the file, or live from the start of the procedure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    /// Its folder's name starts with this.
    pub id: String,
    pub study_id: Option<StudyId>,
    /// The file that it was found in.
    pub source: Option<String>,
    /// The local date and time of its start, if it was live.
    pub started: Option<DateTime<FixedOffset>>,
    pub software: String,
    /// When the scope entered the body.
    pub arm: Arm,
    pub arm_changed: bool,
    pub start_s: f64,
    pub end_s: f64,
    pub ending: Ending,
    /// The first and the last time that the scope was seen in the body.
    pub in_body_s: Option<[f64; 2]>,
    /// The longest break between those two.
    pub longest_outside_s: f64,
    pub caecum_s: Option<f64>,
    pub withdrawal_s: Option<f64>,
    /// Of the time in the body, the share in which analysis was active.
    pub analysed_share: Option<f64>,
    pub lesions: Vec<Lesion>,
    /// Markers that were too brief to be listed as lesions.
    pub brief_markers: u32,
    pub models: Vec<ModelIdentity>,
    /// As they stood at its start.
    pub switches: BTreeMap<String, String>,
    pub timeline: Vec<Entry>,
    pub analysis: Vec<Span>,
    /// These two list the files beside it. Whoever stores the record fills them in.
    pub pictures: Vec<Picture>,
    pub videos: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// It is still running, or the daemon or the power failed.
    #[default]
    Unfinished,
    ScopeOut,
    ByHand,
    /// The daemon was stopped, or the file ended.
    Stopped,
    /// The record reached its limit, and the procedure goes on in the next one.
    Full,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lesion {
    /// Counts from 1.
    pub number: u32,
    pub mode: Mode,
    pub first_s: f64,
    pub last_s: f64,
    /// For how long it was marked in all.
    pub marked_s: f64,
    /// When each sighting began and ended.
    pub sightings: Vec<[f64; 2]>,
    /// The class that it had for longest.
    pub label: Option<String>,
    /// For how long it had each class.
    pub label_s: BTreeMap<String, f64>,
    /// Its highest.
    pub score: f64,
    /// The endoscopist has flagged it.
    pub false_alarm: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelIdentity {
    pub name: String,
    pub mode: Mode,
    pub simulated: bool,
    pub backend: Backend,
    pub precision: Precision,
    /// Of each file that its card names.
    pub sha256: BTreeMap<Precision, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub time_s: f64,
    #[serde(flatten)]
    pub what: Happening,
}

/// Whether the picture is being searched for lesions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    Active,
    Degraded,
    Paused,
    #[default]
    Starting,
    Off,
    /// Paused, since the scope is outside the body.
    Outside,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub from_s: f64,
    pub to_s: f64,
    pub state: Coverage,
    pub reason: Option<String>,
}

/// What a stored picture shows, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    Lesion(u32),
    Snapshot(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub of: Subject,
    pub file: String,
    pub time_s: f64,
    /// The lesion's x, y, width and height, as shares of the picture's sides.
    #[serde(rename = "box")]
    pub bounds: Option<[f32; 4]>,
    /// A picture is replaced only by one of more merit.
    pub merit: f32,
}

impl Record {
    pub fn duration_s(&self) -> f64 {
        rounded(self.end_s - self.start_s)
    }

    /// Those that were not flagged as false alarms.
    pub fn lesion_count(&self) -> usize {
        self.lesions.iter().filter(|lesion| !lesion.false_alarm).count()
    }

    /// The kind of examination. One with any ultrasound is an EUS, which also has optical views.
    pub fn mode(&self) -> Option<Mode> {
        self.models.iter().map(|model| model.mode).max_by_key(|&mode| mode == Mode::Eus)
    }

    pub fn picture_of(&self, subject: Subject) -> Option<&Picture> {
        self.pictures.iter().find(|picture| picture.of == subject)
    }

    /// The time in the body, by the state of analysis and its reason.
    pub fn seconds_by_coverage(&self) -> BTreeMap<(Coverage, Option<&str>), f64> {
        let [first, last] = self.in_body_s.unwrap_or([self.start_s, self.end_s]);
        let mut seconds = BTreeMap::new();
        for span in self.analysis.iter().filter(|span| span.state != Coverage::Outside) {
            let length = span.to_s.min(last) - span.from_s.max(first);
            if length > 0.0 {
                *seconds.entry((span.state, span.reason.as_deref())).or_default() += length;
            }
        }
        seconds
    }
}

impl ModelIdentity {
    pub fn new(card: &Card, choice: &EngineChoice) -> Self {
        Self {
            name: card.name.clone(),
            mode: card.mode,
            simulated: card.simulated,
            backend: choice.backend,
            precision: choice.precision,
            sha256: card.files.iter().map(|(&precision, file)| (precision, file.sha256.clone())).collect(),
        }
    }
}

/// To three decimals, as a record holds every number.
pub fn rounded(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
