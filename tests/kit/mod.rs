//! What the tests and benchmarks share: one daemon harness, one way to skip, and screens and models to test with.
//!
//! Each test program includes it with `#[path]`.
#![allow(dead_code, unused_imports, reason = "no test program uses every part")]

#[cfg(feature = "cart")]
mod daemon;
#[cfg(feature = "cart")]
pub mod list;
pub mod models;
#[cfg(feature = "cart")]
mod programs;
mod screen;
mod skip;

#[cfg(feature = "cart")]
pub use daemon::*;
#[cfg(feature = "cart")]
pub use programs::*;
pub use screen::*;
pub use skip::*;
