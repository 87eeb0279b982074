//! Video files.

mod decode;

pub use decode::decode;
