//! Wakes a thread that waits in `poll`. Ringing takes no lock and never waits, so a video thread may do it.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

pub struct Doorbell(OwnedFd);

impl Doorbell {
    pub fn new() -> io::Result<Self> {
        Ok(Self(eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?))
    }

    pub fn ring(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    /// Whether it has been rung since the last call.
    pub fn has_rung(&self) -> bool {
        rustix::io::read(&self.0, &mut [0_u8; 8]).is_ok()
    }
}

impl AsFd for Doorbell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Waits until one of `sources` can be read or `timeout` has passed, and says whether one can be read.
pub fn wait_readable<'a>(sources: impl IntoIterator<Item = BorrowedFd<'a>>, timeout: Duration) -> bool {
    let mut polled: Vec<_> = sources.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let timeout = Timespec::try_from(timeout).ok();
    poll(&mut polled, timeout.as_ref()).is_ok_and(|ready| ready > 0)
}
