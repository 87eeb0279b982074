//! The `[metrics]` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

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
    pub(super) fn check(&self) -> Result<(), String> {
        if !(1..=3600).contains(&self.interval_s) {
            return Err(format!("[metrics] interval_s must be from 1 to 3600, not {}", self.interval_s));
        }
        match &self.file {
            Some(file) if file.extension().is_none_or(|ending| ending != "prom") => {
                Err("[metrics] file must end in .prom, or node_exporter will pass it over".into())
            }
            _ => Ok(()),
        }
    }
}
