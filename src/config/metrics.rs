//! The `[metrics]` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::KeyError;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Metrics {
    pub file: Option<PathBuf>,
    pub interval_s: u64,
}

impl Default for Metrics {
    fn default() -> Self {
        Self { file: None, interval_s: 5 }
    }
}

impl Metrics {
    pub(super) fn check(&self) -> Result<(), KeyError> {
        KeyError::check_range("metrics.interval_s", self.interval_s, 1..=3600)?;
        match &self.file {
            Some(file) if file.extension().is_none_or(|ending| ending != "prom") => {
                Err(KeyError::new("metrics.file", "must end in .prom, or node_exporter will pass it over"))
            }
            _ => Ok(()),
        }
    }
}
