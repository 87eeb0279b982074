//! From findings and status to pixels.
//!
//! Shapes are laid out and rasterised away from the video thread, into a [`Patch`] in the frame's own
//! format. All that is left for the video thread is to blend a few runs of bytes.

mod inset;
mod labels;
mod lettering;
mod marker_set;
mod markers;
mod notice;
mod patch;
mod placement;
mod setup;
mod shape;
mod status;
mod style;

pub use inset::inset;
pub use labels::{Labels, Message};
pub use marker_set::{MarkerSet, Shifts};
pub use markers::markers;
pub use notice::{banner, notice, notice_beside};
pub use patch::Patch;
pub use placement::{Placement, StatusPlace};
pub use setup::setup_page;
pub use status::{StatusPatches, StatusText, Tone, status};
pub use style::{MarkerStyle, Style};
