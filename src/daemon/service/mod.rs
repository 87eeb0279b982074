//! The daemon under systemd: starting after a crash or with a bad configuration, the metrics, and the sandbox.

pub mod crash_loop;
pub mod last_good;
pub mod metrics;
pub mod sandbox;
pub mod start;
