//! Why there is no picture.

use std::fmt;

use crate::os::withhold::Text;
use crate::video::VideoError;

/// Each cause that calls for different action in the room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Outage {
    /// The receiver says so, or frames have stopped and nothing more is known yet.
    #[default]
    NoSignal,
    /// The receiver sees a signal, but cannot lock on to it.
    NoLock,
    /// The capture device is not there.
    NoDevice,
    /// The device reports no fault, but gives no frames.
    Stalled,
    /// Every frame comes flagged as damaged.
    Corrupted,
    /// The device is busy, is refused to us, or reports an error.
    Failed,
    /// The signal is beyond what the receiver takes.
    OutOfRange,
    /// The frame is too large, or its format unknown.
    Unsupported,
}

impl Outage {
    /// In the order of `outage as usize`.
    pub const ALL: [Self; 8] = [
        Self::NoSignal,
        Self::NoLock,
        Self::NoDevice,
        Self::Stalled,
        Self::Corrupted,
        Self::Failed,
        Self::OutOfRange,
        Self::Unsupported,
    ];

    /// Whether there is a signal, but of a kind that cannot be shown.
    pub fn is_unsupported(self) -> bool {
        matches!(self, Self::OutOfRange | Self::Unsupported)
    }
}

impl fmt::Display for Outage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::NoSignal => "no signal",
            Self::NoLock => "no lock on the signal",
            Self::NoDevice => "no device",
            Self::Stalled => "frames have stopped",
            Self::Corrupted => "every frame is corrupted",
            Self::Failed => "the device failed",
            Self::OutOfRange => "the signal is out of the device's range",
            Self::Unsupported => "the signal is not supported",
        })
    }
}

/// An outage, with the particulars for the log.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{detail}")]
pub(super) struct Fault {
    pub outage: Outage,
    pub detail: Text,
}

impl Fault {
    pub fn new(outage: Outage, detail: impl ToString) -> Self {
        Self { outage, detail: Text::Public(detail.to_string()) }
    }
}

impl From<Outage> for Fault {
    fn from(outage: Outage) -> Self {
        Self::new(outage, outage)
    }
}

impl From<VideoError> for Fault {
    fn from(error: VideoError) -> Self {
        let outage = if matches!(error, VideoError::Unsupported(_)) { Outage::Unsupported } else { Outage::Failed };
        let detail = error.to_string();
        Self { outage, detail: if error.is_private() { Text::Private(detail) } else { Text::Public(detail) } }
    }
}
