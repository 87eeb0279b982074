//! Hands the newest frame from the capture thread to the display thread. No other thread takes this lock.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use crate::video::VideoFrame;

/// `std`'s lock is a bare futex. `parking_lot`'s would wait through a table that every thread shares.
#[derive(Default)]
pub struct Mailbox {
    frame: Mutex<Option<VideoFrame>>,
    arrived: Condvar,
}

impl Mailbox {
    /// Returns whether it replaced a frame that the display had not taken.
    pub fn put(&self, frame: VideoFrame) -> bool {
        let replaced = self.frame.lock().unwrap_or_else(PoisonError::into_inner).replace(frame);
        self.arrived.notify_one();
        replaced.is_some()
    }

    pub fn take(&self, timeout: Duration) -> Option<VideoFrame> {
        let frame = self.frame.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = self.arrived.wait_timeout_while(frame, timeout, |frame| frame.is_none());
        let (mut frame, _) = waited.unwrap_or_else(PoisonError::into_inner);
        frame.take()
    }
}
