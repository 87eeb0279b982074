//! The path from a framebuffer to a monitor, and the atomic commits that set it up and flip it.
//!
//! In the kernel's mode setting (KMS), a *plane* reads a framebuffer, a *CRTC* sends its planes out in the timings of
//! a mode, and a *connector* is the socket.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drm::control::atomic::AtomicModeReq;
use drm::control::{
    self, AtomicCommitFlags, Device as _, Event, PlaneType, ResourceHandle, connector, crtc, framebuffer, plane,
    property,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::time::{ClockId, clock_gettime};

use super::device::{Device, LINK_IS_GOOD, LINK_STATUS, progressive};
use super::mode::Mode;
use crate::pixels::format::Layout;
use crate::pixels::geometry::Rect;

/// A plane's source rectangle is in fixed point, with this many bits of fraction.
const SOURCE_FRACTION_BITS: u32 = 16;

pub struct Head {
    device: Arc<Device>,
    connector: connector::Handle,
    crtc: crtc::Handle,
    plane: plane::Handle,
    /// The plane's `FB_ID`.
    framebuffer_property: property::Handle,
}

/// All of a framebuffer, on a part of the screen. Where their sizes differ, the plane scales.
#[derive(Clone, Copy)]
pub struct View {
    pub framebuffer: framebuffer::Handle,
    pub layout: Layout,
    pub on_screen: Rect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Commit {
    TestOnly,
    ForReal,
}

impl Head {
    /// Any CRTC that reaches the connector will do, since all others are switched off.
    pub fn find(device: &Arc<Device>, connector: u32) -> io::Result<Self> {
        let connector = control::from_u32(connector).ok_or_else(|| lacks("connector"))?;
        let resources = device.resource_handles()?;
        let mut crtcs = Vec::new();
        for &encoder in device.get_connector(connector, false)?.encoders() {
            crtcs.extend(resources.filter_crtcs(device.get_encoder(encoder)?.possible_crtcs()));
        }
        for plane in device.plane_handles()? {
            let properties = device.properties(plane)?;
            let is_primary = properties.get("type").is_some_and(|&(_, kind)| kind == PlaneType::Primary as u64);
            let reached = resources.filter_crtcs(device.get_plane(plane)?.possible_crtcs());
            if is_primary && let Some(crtc) = reached.into_iter().find(|crtc| crtcs.contains(crtc)) {
                let &(framebuffer_property, _) = properties.get("FB_ID").ok_or_else(|| lacks("FB_ID"))?;
                return Ok(Self { device: device.clone(), connector, crtc, plane, framebuffer_property });
            }
        }
        Err(lacks("primary plane for this connector"))
    }

    /// Waits until it is done. The kernel leaves the signal alone if the mode is the one that it has.
    pub fn set(&self, mode: Mode, view: View, commit: Commit) -> io::Result<()> {
        let device = &*self.device;
        let info = device.get_connector(self.connector, false)?;
        let timings = info.modes().iter().find(|timings| progressive(timings) == Some(mode));
        let timings = timings.ok_or_else(|| lacks("such mode any more"))?;
        let crtc = u32::from(self.crtc).into();
        let mut request = Request::all_off(device)?;
        request.set(self.connector, &[("CRTC_ID", crtc)])?;
        if device.properties(self.connector)?.contains_key(LINK_STATUS) {
            request.set(self.connector, &[(LINK_STATUS, LINK_IS_GOOD)])?;
        }
        let plane = [
            ("FB_ID", u32::from(view.framebuffer).into()),
            ("CRTC_ID", crtc),
            ("SRC_X", 0),
            ("SRC_Y", 0),
            ("SRC_W", u64::from(view.layout.width) << SOURCE_FRACTION_BITS),
            ("SRC_H", u64::from(view.layout.height) << SOURCE_FRACTION_BITS),
            ("CRTC_X", view.on_screen.min_x().into()),
            ("CRTC_Y", view.on_screen.min_y().into()),
            ("CRTC_W", view.on_screen.width().into()),
            ("CRTC_H", view.on_screen.height().into()),
        ];
        request.set(self.plane, &plane)?;
        let blob = device.create_property_blob(timings)?.into();
        let result = request.set(self.crtc, &[("MODE_ID", blob), ("ACTIVE", 1)]).and_then(|()| request.commit(commit));
        // A CRTC keeps its mode alive by itself.
        let _ = device.destroy_property_blob(blob);
        result
    }

    /// Asks for the framebuffer to be shown from the next vertical blank. It neither waits nor allocates.
    pub fn flip(&self, to: framebuffer::Handle) -> io::Result<()> {
        let flags = AtomicCommitFlags::NONBLOCK | AtomicCommitFlags::PAGE_FLIP_EVENT;
        let (objects, counts) = (&mut [self.plane.into()], &mut [1]);
        let (properties, values) = (&mut [self.framebuffer_property.into()], &mut [u32::from(to).into()]);
        drm_ffi::mode::atomic_commit(self.device.as_fd(), flags.bits(), objects, counts, properties, values)
    }

    /// Waits up to `timeout` for a flip to be done, and gives the driver's time for it.
    pub fn await_flip(&self, timeout: Duration) -> io::Result<Option<Instant>> {
        let mut device = [PollFd::new(&*self.device, PollFlags::IN)];
        match poll(&mut device, Timespec::try_from(timeout).ok().as_ref()) {
            Ok(0) | Err(rustix::io::Errno::INTR) => return Ok(None),
            ready => ready?,
        };
        let of_our_flip = |event| match event {
            Event::PageFlip(flip) if flip.crtc == self.crtc => Some(flip.duration),
            _ => None,
        };
        Ok(self.device.receive_events()?.filter_map(of_our_flip).last().map(instant_of))
    }
}

/// Ends the signal on every connector, so that the next mode is set from scratch and a link is trained again.
pub fn switch_off(device: &Device) -> io::Result<()> {
    Request::all_off(device)?.commit(Commit::ForReal)
}

struct Request<'a> {
    device: &'a Device,
    changes: AtomicModeReq,
}

impl<'a> Request<'a> {
    /// A console or a desktop may have left any plane on, such as a cursor, and any CRTC on any connector.
    fn all_off(device: &'a Device) -> io::Result<Self> {
        let mut request = Self { device, changes: AtomicModeReq::new() };
        let resources = device.resource_handles()?;
        for &connector in resources.connectors() {
            request.set(connector, &[("CRTC_ID", 0)])?;
        }
        for &crtc in resources.crtcs() {
            request.set(crtc, &[("MODE_ID", 0), ("ACTIVE", 0)])?;
        }
        for plane in device.plane_handles()? {
            request.set(plane, &[("FB_ID", 0), ("CRTC_ID", 0)])?;
        }
        Ok(request)
    }

    /// A later value for a property replaces an earlier one.
    fn set(&mut self, object: impl ResourceHandle, values: &[(&str, u64)]) -> io::Result<()> {
        let properties = self.device.properties(object)?;
        for &(name, value) in values {
            let &(property, _) = properties.get(name).ok_or_else(|| lacks(name))?;
            self.changes.add_raw_property(object.into(), property, value);
        }
        Ok(())
    }

    fn commit(self, commit: Commit) -> io::Result<()> {
        let mut flags = AtomicCommitFlags::ALLOW_MODESET;
        flags.set(AtomicCommitFlags::TEST_ONLY, commit == Commit::TestOnly);
        self.device.atomic_commit(flags, self.changes)
    }
}

fn lacks(what: &str) -> io::Error {
    io::Error::other(format!("the driver has no {what}"))
}

/// DRM's timestamps are readings of `CLOCK_MONOTONIC`, as `Instant`s are. One may lie a little ahead, since it is
/// the time of the first row after the blank.
fn instant_of(timestamp: Duration) -> Instant {
    let reading = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or(timestamp);
    let now = Instant::now();
    (now + timestamp).checked_sub(reading).unwrap_or(now)
}
