//! How people reach the running daemon: the control socket, reloading, the pedal and the chime.

pub mod chime;
pub mod client;
pub mod pedal;
pub mod reload;
pub mod server;
