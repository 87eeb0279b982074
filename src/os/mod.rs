//! The operating system: scheduling, privacy, atomic files, logging, systemd and facts about the machine.

pub mod atomic_file;
pub mod child;
pub mod doorbell;
pub mod fault_injection;
pub mod logging;
pub mod machine;
pub mod new_file;
pub mod priority;
pub mod privacy;
pub mod program;
pub mod scheduling;
pub mod systemd;
pub mod withhold;
pub mod workers;
