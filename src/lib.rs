//! Marks and classifies lesions on live endoscopy video. `docs/architecture.md` maps these modules.

#[cfg(feature = "cart")]
pub mod cli;
#[cfg(feature = "cart")]
pub mod config;
#[cfg(feature = "cart")]
pub mod daemon;
#[cfg(feature = "cart")]
pub mod doctor;
pub mod files;
pub mod findings;
pub mod inference;
#[cfg(feature = "cart")]
pub mod latency;
pub mod model;
pub mod os;
#[cfg(feature = "cart")]
pub mod overlay;
pub mod phantom;
pub mod pipeline;
pub mod pixels;
pub mod scene;
pub mod text;
pub mod time;
#[cfg(feature = "cart")]
pub mod video;
