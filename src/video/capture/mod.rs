//! From a capture card, a file or a pipeline to progressive frames in a native pixel format.

mod attempt;
pub(crate) mod backlog;
mod cached;
mod convert;
mod device;
mod normalise;
mod outage;
mod pipeline;
mod source;
mod stream;
mod supervisor;

pub use device::{CaptureDevice, Reception, Timings, capture_devices};
pub use outage::Outage;
pub use pipeline::{Capture, Ending, Pace};
pub use source::{Generator, Source};
pub use supervisor::supervise;
