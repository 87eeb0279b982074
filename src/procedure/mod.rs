//! From what the pipeline sees to procedures, their lesions and their events. It does no I/O and reads no clock.
//!
//! The daemon and `analyze --report` both drive a [`ProcedureTracker`]. The module `record` stores what comes out.

mod arm;
mod command;
mod conditions;
pub mod event;
pub mod gate;
mod lesions;
pub mod record;
mod running;
mod tracker;

pub use arm::Arm;
pub use command::{Command, Mark, Refusal, StudyId};
pub use conditions::Conditions;
pub use running::ENDS_AFTER;
pub use tracker::{Origin, Output, ProcedureTracker};
