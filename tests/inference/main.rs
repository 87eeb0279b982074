//! Engines, their cache and their self-test. A test that needs a GPU or TensorRT says so when it skips.

mod cache;
#[cfg(feature = "tensorrt")]
mod cuda;
#[cfg(feature = "tensorrt")]
mod gpu;
#[path = "../kit/mod.rs"]
mod kit;
#[cfg(feature = "tensorrt")]
mod plans;
mod precisions;
mod select;
mod selftest;
mod support;
mod turn;
