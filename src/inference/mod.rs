//! Models, and the engines that run them.

#[cfg(feature = "cart")]
pub mod bundled;
pub mod by_backend;
pub mod cache;
pub mod comparison;
pub mod cpu;
pub mod cpu_runtime;
pub mod engine;
pub mod memoised;
pub mod model;
pub mod onnx;
pub mod reference;
pub mod select;
pub mod selftest;
#[cfg(feature = "tensorrt")]
pub mod tensorrt;
