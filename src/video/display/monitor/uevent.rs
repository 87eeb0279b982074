//! The kernel's announcements of devices that change.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use rustix::net::netlink::{self, SocketAddrNetlink};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};

use crate::os::doorbell::wait_readable;

/// The kernel's own messages, which need no udev.
const KERNEL_GROUP: u32 = 1;
/// The kernel's `UEVENT_BUFFER_SIZE`, and room for the header.
const LONGEST_MESSAGE: usize = 4096;

pub struct Uevents(OwnedFd);

impl Uevents {
    pub fn listen() -> io::Result<Self> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, Some(netlink::KOBJECT_UEVENT))?;
        net::bind(&socket, &SocketAddrNetlink::new(0, KERNEL_GROUP))?;
        Ok(Self(socket))
    }

    /// Waits up to `timeout` for any message, and says whether a display device may have changed.
    pub fn await_display_change(&self, timeout: Duration) -> bool {
        wait_readable([self.0.as_fd()], timeout);
        let mut message = [0; LONGEST_MESSAGE];
        let mut has_changed = false;
        loop {
            match net::recv(&self.0, &mut message, RecvFlags::empty()) {
                Ok((length, _)) => has_changed |= is_about_a_display(&message[..length]),
                // Messages were lost.
                Err(rustix::io::Errno::NOBUFS) => has_changed = true,
                Err(_) => return has_changed,
            }
        }
    }
}

fn is_about_a_display(message: &[u8]) -> bool {
    message.split(|&byte| byte == 0).any(|field| field == b"SUBSYSTEM=drm")
}
