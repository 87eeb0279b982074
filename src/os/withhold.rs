//! Text that may name a patient, and so must not reach the journal or a support bundle.
//!
//! The daemon knows no patient, but people name recordings after them and put passwords in pipelines. Such a value
//! is wrapped in [`Private`] where it enters a message. It prints as usual on a terminal, and as `[withheld]` for a
//! reader that formats the message inside [`withholding`]. So keep it wrapped until the message is written.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::path::{Component, Path};

pub const WITHHELD: &str = "[withheld]";

thread_local!(static IS_WITHHOLDING: Cell<bool> = const { Cell::new(false) });

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Private<T>(pub T);

impl<T: Display> Display for Private<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if IS_WITHHOLDING.get() { f.write_str(WITHHELD) } else { self.0.fmt(f) }
    }
}

/// Text that is private or not, depending on where it came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Text {
    Public(String),
    Private(String),
}

impl Text {
    /// A path that the user gave as a device. It is private unless it lies where the kernel and udev name things.
    pub fn of_device_path(path: &Path) -> Self {
        let is_plain = !path.components().any(|part| part == Component::ParentDir);
        let is_device = is_plain && path.starts_with("/dev") && !path.starts_with("/dev/shm");
        let text = path.display().to_string();
        if is_device { Self::Public(text) } else { Self::Private(text) }
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Public(text) => text.fmt(f),
            Self::Private(text) => Private(text).fmt(f),
        }
    }
}

/// Runs `work` with every private value that this thread formats replaced by `[withheld]`.
pub fn withholding<T>(work: impl FnOnce() -> T) -> T {
    let was_withholding = IS_WITHHOLDING.replace(true);
    let result = work();
    IS_WITHHOLDING.set(was_withholding);
    result
}
