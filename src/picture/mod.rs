//! Plain pixels: formats, colour, the picture area and the model's input.

pub mod area;
mod backdrop;
pub mod colour;
pub mod content;
pub mod format;
pub mod frame;
mod freeze;
pub mod geometry;
pub mod input;
pub mod kind;
pub mod motion;
pub mod patches;
pub mod regions;
pub mod room;
mod scan;
pub mod still;
pub mod survey;
pub mod thumbnail;
