//! What the pipeline reports as it goes: each change in what is analysed, marked or named.

use std::collections::BTreeMap;

use super::routing::Pause;
use crate::findings::Finding;
use crate::model::card::{Card, Mode};

/// An event has the time of the frame whose survey or result gave it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// From here on the picture goes to this mode's model.
    Analysing(Mode),
    Paused(Pause),
    /// A lesion is confirmed, and is marked for the first time.
    LesionFound {
        id: u32,
    },
    /// A marked lesion's class is named, changed or withdrawn.
    LesionClassified {
        id: u32,
        label: Option<String>,
    },
    /// A lesion's marker goes.
    LesionLost {
        id: u32,
    },
    /// A lesion that was lost is marked again.
    LesionReturned {
        id: u32,
    },
}

/// Makes events by comparing each survey and each result with the one before.
#[derive(Debug, Default)]
pub(super) struct EventSource {
    decision: Option<Result<Mode, Pause>>,
    /// The label of each lesion that is marked now, by its identity.
    marked: BTreeMap<u32, Option<String>>,
    /// The tracker counts identities up, so a higher one is new.
    highest_id: u32,
}

impl EventSource {
    pub fn on_decision(&mut self, decision: Result<Mode, Pause>) -> Vec<Event> {
        let mut events = if decision.is_err() { self.unmark_all() } else { Vec::new() };
        if self.decision != Some(decision) {
            self.decision = Some(decision);
            events.push(decision.map_or_else(Event::Paused, Event::Analysing));
        }
        events
    }

    pub fn on_findings(&mut self, card: &Card, findings: &[Finding]) -> Vec<Event> {
        let labelled = |finding: &Finding| (finding.id, finding.label(card).map(|(name, _)| name.to_owned()));
        let marked: BTreeMap<_, _> = findings.iter().map(labelled).collect();
        let lost = self.marked.keys().filter(|id| !marked.contains_key(id));
        let mut events: Vec<_> = lost.map(|&id| Event::LesionLost { id }).collect();
        for (&id, label) in &marked {
            if id > self.highest_id {
                self.highest_id = id;
                events.push(Event::LesionFound { id });
            } else if !self.marked.contains_key(&id) {
                events.push(Event::LesionReturned { id });
            }
            if self.marked.get(&id).unwrap_or(&None) != label {
                events.push(Event::LesionClassified { id, label: label.clone() });
            }
        }
        self.marked = marked;
        events
    }

    pub fn unmark_all(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.marked).into_keys().map(|id| Event::LesionLost { id }).collect()
    }
}
