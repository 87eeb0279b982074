//! Marks and classifies lesions on live endoscopy video. `docs/architecture.md` maps these modules.

pub mod analyser;
#[cfg(feature = "cart")]
pub mod cli;
#[cfg(feature = "cart")]
pub mod config;
#[cfg(feature = "cart")]
pub mod daemon;
#[cfg(feature = "cart")]
pub mod doctor;
pub mod findings;
pub mod inference;
#[cfg(feature = "cart")]
pub mod latency;
pub mod logging;
pub mod machine;
#[cfg(feature = "cart")]
pub mod overlay;
pub mod phantom;
pub mod picture;
pub mod program;
#[cfg(feature = "cart")]
mod scheduling;
pub mod text;
#[cfg(feature = "cart")]
pub mod video;
pub mod whole_file;
