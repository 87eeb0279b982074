//! The state of the cart at one moment, as far as a record tells of it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, FixedOffset};

use super::Arm;
use super::event::Happening;
use super::record::{Coverage, ModelIdentity};
use crate::pipeline;
use crate::pipeline::location::Presence;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    /// `None` for a file.
    pub wall_clock: Option<DateTime<FixedOffset>>,
    pub presence: Presence,
    pub coverage: Coverage,
    /// Why analysis is not active, in English.
    pub reason: Option<&'static str>,
    /// The model that is being given pictures.
    pub model: Option<ModelIdentity>,
    pub arm: Arm,
    pub markers_on: bool,
    /// Whatever else changes what the endoscopist is shown, by name.
    pub switches: BTreeMap<String, String>,
    pub faults: BTreeSet<String>,
}

impl Conditions {
    /// Notes the settings that decide what is marked.
    pub fn with_settings(mut self, settings: &pipeline::Settings) -> Self {
        let mode = settings.mode.map_or("auto".into(), |mode| mode.to_string());
        self.switches.insert("mode".into(), mode);
        self.switches.insert("sensitivity".into(), settings.sensitivity.to_string());
        self.switches.insert("confirm_ms".into(), settings.confirm.as_millis().to_string());
        self
    }

    pub(super) fn analysis(&self) -> Happening {
        Happening::Analysis { state: self.coverage, reason: self.reason.map(Into::into) }
    }

    pub(super) fn changes_since(&self, earlier: &Self) -> Vec<Happening> {
        let mut changes = Vec::new();
        if (self.coverage, self.reason) != (earlier.coverage, earlier.reason) {
            changes.push(self.analysis());
        }
        if self.arm != earlier.arm {
            changes.push(Happening::Switch { name: "arm".into(), value: self.arm.to_string() });
        }
        let moved = self.switches.iter().filter(|&(name, value)| earlier.switches.get(name) != Some(value));
        changes.extend(moved.map(|(name, value)| Happening::Switch { name: name.clone(), value: value.clone() }));
        let begun = self.faults.difference(&earlier.faults).cloned();
        changes.extend(begun.map(|name| Happening::Fault { name }));
        let cleared = earlier.faults.difference(&self.faults).cloned();
        changes.extend(cleared.map(|name| Happening::FaultCleared { name }));
        changes
    }
}
