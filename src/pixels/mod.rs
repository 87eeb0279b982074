//! Plain pixels: formats, colour, frames, geometry and resizing.

pub mod colour;
pub mod deinterlace;
pub mod format;
pub mod frame;
pub mod geometry;
pub mod input;
pub mod regions;
pub mod still;
