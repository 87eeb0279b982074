//! Stores procedures: for each, a folder with its record, its report and, if they were asked for, pictures and video.
//!
//! The [`Album`] works in memory and the [`Archive`] on disk, so that a slow disk costs no picture. The daemon's
//! recorder runs them on two threads, and `analyze --report` in turn.

mod album;
mod archive;
mod folder;
mod picture;
mod report;
pub mod tables;
mod video;

pub use album::{Album, NewPicture};
pub use archive::{Archive, RECORD_FILE, StoreError, read};
pub use folder::escape;
pub use picture::AreaPicture;
