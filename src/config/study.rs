//! The `[study]` and `[record]` tables.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::procedure::Arm;
use crate::text::{self, KeyError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Study {
    #[serde(deserialize_with = "text::any_case")]
    pub arm: Arm,
}

/// With no folder nothing is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    pub folder: Option<PathBuf>,
    pub pictures: bool,
    pub video: bool,
}

impl Record {
    pub fn stores_pixels(&self) -> bool {
        self.folder.is_some() && (self.pictures || self.video)
    }

    pub(super) fn check(&self) -> Result<(), KeyError> {
        if self.folder.as_ref().is_some_and(|folder| folder.as_os_str().is_empty()) {
            return Err(KeyError::new("record.folder", "is empty; leave the key out to store nothing"));
        }
        Ok(())
    }
}
