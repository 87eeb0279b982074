//! What the pedal and `endocart ctl` can ask of a procedure.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

const MAX_STUDY_ID_LETTERS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Start(Option<StudyId>),
    End,
    Mark(Mark),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::Subcommand)]
pub enum Mark {
    /// Note that the caecum is reached, and start the withdrawal timer
    #[command(alias = "cecum")]
    Caecum,
    /// Note this moment, with its picture if [record] pictures is set
    Snapshot,
    /// Flag the newest marker as a false alarm
    FalseAlarm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("no procedure is running")]
    NoProcedure,
    #[error("there is no marker to flag")]
    NoMarker,
    #[error("a study id is one line of 1 to {MAX_STUDY_ID_LETTERS} characters")]
    BadStudyId,
}

/// The user's name for a procedure. It may be any text, so it is escaped wherever it is written, and never logged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct StudyId(String);

impl StudyId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for StudyId {
    type Err = Refusal;

    /// A barcode reader ends an id with a line break, which is dropped.
    fn from_str(text: &str) -> Result<Self, Refusal> {
        let text = text.trim();
        let fits = (1..=MAX_STUDY_ID_LETTERS).contains(&text.chars().count());
        if fits && !text.contains(char::is_control) { Ok(Self(text.into())) } else { Err(Refusal::BadStudyId) }
    }
}

impl TryFrom<String> for StudyId {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self, Refusal> {
        text.parse()
    }
}
