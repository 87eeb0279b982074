//! The recorder, which is a process of its own, and the study thread that gives it its orders.

pub mod child;
mod conditions;
mod inbox;
mod thread;

use serde::{Deserialize, Serialize};
pub use thread::StudyThread;

use super::study::Storage;

/// One line of the recorder's output, after each order to save or check.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Report {
    storage: Storage,
    /// For the log.
    cause: Option<String>,
    /// The ids of ended procedures that it has just stored.
    stored: Vec<String>,
}
