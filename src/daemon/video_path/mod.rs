//! The threads that the picture depends on: capture, display and its helpers, their watchdog, and the relay's heartbeat.
//!
//! They may run at real-time priority, so they share no lock with any other thread. What they need comes through
//! triple buffers, and what they report goes out through atomics. While frames flow, capture and display allocate
//! nothing.

pub mod bypass;
pub mod capture;
pub mod compositor;
pub mod delays;
pub mod display;
pub mod layers;
#[cfg(test)]
mod long_run;
pub mod mailbox;
pub mod pacing;
pub mod stats;
pub mod timeliness;
pub mod watchdog;
