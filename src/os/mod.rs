//! The operating system: scheduling, privacy, atomic files, logging and facts about the machine.

pub mod atomic_file;
pub mod logging;
pub mod machine;
pub mod priority;
pub mod privacy;
pub mod program;
pub mod scheduling;
