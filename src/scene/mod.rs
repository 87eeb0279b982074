//! What a frame shows: the picture area, its modality, content and motion, and the free space round it.

mod activity;
pub mod area;
mod backdrop;
mod colour_map;
pub mod content;
pub mod free_space;
mod freeze;
mod ground;
pub mod modality;
pub mod motion;
mod screen;
pub mod survey;
pub mod thumbnail;
pub mod tiles;
mod ultrasound;
