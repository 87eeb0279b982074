//! Measures any video box from outside: numbered frames go in, and the pixels that come back tell the rest.
//!
//! [`session::run`] plays a [`stage::Stage`] and records what returns. Everything after that is arithmetic on
//! the record. `docs/latency.md` has the wiring.

pub mod budgets;
pub mod code;
mod ends;
pub mod fidelity;
pub mod figures;
mod marker_detector;
pub mod pictures;
pub mod placement;
pub mod report;
pub mod script;
pub mod session;
pub mod spread;
pub mod stage;
pub mod stamp;
