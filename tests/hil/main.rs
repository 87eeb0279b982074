//! The latency rig: against stand-ins whose faults are known, against the daemon, and against a real cart.
//!
//! The tests of `hardware` need the wiring in `docs/latency.md`, and run only through `make test-hil`.
#![cfg(feature = "cart")]

mod boxes;
mod hardware;
#[path = "../kit/mod.rs"]
mod kit;
mod loopback;
