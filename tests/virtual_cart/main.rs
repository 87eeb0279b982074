//! The daemon on a real kernel, judged by pictures of its monitor: `make test-cart`.
//!
//! The processor is emulated, so this proves behaviour and never speed.

#[allow(dead_code, reason = "a kit, of which the tests need not use every part")]
mod guest;
#[path = "../kit/mod.rs"]
mod kit;
mod package;
mod parcel;
mod pedal;
mod signals;
