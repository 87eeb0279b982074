//! Plain pixels: formats, colour, frames, geometry and resizing.

pub mod band;
pub mod colour;
pub mod deinterlace;
pub mod format;
pub mod frame;
pub mod geometry;
pub mod input;
#[cfg(feature = "cart")]
pub mod pass;
pub mod regions;
pub mod still;
