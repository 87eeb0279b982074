//! The arms of a study.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::findings::Reading;

/// What the endoscopist is shown. Everything is recorded in each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Arm {
    /// Markers and classes
    #[default]
    Full,
    /// Markers without a class
    Detect,
    /// Nothing that depends on a finding
    Shadow,
}

impl Arm {
    pub fn shows_findings(self) -> bool {
        self != Self::Shadow
    }

    /// As much of a reading as this arm shows.
    pub fn shown(self, reading: &Reading) -> Cow<'_, Reading> {
        match self {
            Self::Full => Cow::Borrowed(reading),
            Self::Detect => {
                let mut unnamed = reading.clone();
                unnamed.findings.iter_mut().for_each(|finding| finding.probabilities.clear());
                Cow::Owned(unnamed)
            }
            Self::Shadow => Cow::Owned(Reading::default()),
        }
    }
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}
