//! What makes the daemon a good service: how it starts after a fault, and what it tells those who run it.

pub mod crash_loop;
pub mod last_good;
pub mod metrics;
pub mod sandbox;
pub mod start;
