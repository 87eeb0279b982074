//! Trains, exports and evaluates endocart's models. `docs/training.md` is the manual.

pub mod annotations;
pub mod average;
pub mod checkpoint;
pub mod cli;
pub mod data;
mod eval;
pub mod evaluation;
pub mod export;
pub mod network;
pub mod optimiser;
pub mod progress;
pub mod recipe;
pub mod report;
pub mod run;
pub mod start;
pub mod training;
pub mod wall;
