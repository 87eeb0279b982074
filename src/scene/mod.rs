//! What a frame shows: the picture area, its modality, content and motion, and the free space round it.

pub mod area;
mod backdrop;
pub mod content;
pub mod free_space;
mod freeze;
pub mod modality;
pub mod motion;
pub mod survey;
pub mod thumbnail;
pub mod tiles;
mod ultrasound;
