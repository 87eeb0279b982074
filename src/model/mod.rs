//! Plain types that describe a model and its answers. Every other folder may name them.

pub mod calibration;
pub mod card;
pub mod outputs;
pub mod sensitivity;
