//! One format of the source on one mode of a monitor: two framebuffers, and the pass that fills them in turn.
//!
//! A flip cannot be taken back once it is asked for, so a third framebuffer would only hold a frame that is older
//! than the one that can be drawn after the flip.

use std::io;
use std::time::{Duration, Instant};

use super::framebuffer::Framebuffer;
use super::head::{Commit, Head, View};
use super::hotplug::Connection;
use super::mode::{Mode, Picture};
use crate::os::workers::Workers;
use crate::pixels::band::Overlay;
use crate::pixels::format::Layout;
use crate::pixels::frame::Frame;
use crate::pixels::geometry::Rect;
use crate::pixels::pass::{Pass, Plan};

/// What a frame's delay is counted up to.
#[derive(Clone, Copy, Debug)]
pub struct Flip {
    /// When the frame was drawn and the flip asked for.
    pub committed: Instant,
    /// When the monitor began to get the frame.
    pub time: Instant,
    /// False if the driver's timestamp cannot be right, and `time` is when its event came.
    pub is_timed_by_driver: bool,
    pub mode: Mode,
    /// Whether the display's hardware enlarges the picture.
    pub is_scaled_by_plane: bool,
}

/// All that decides how a source is shown.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Source {
    pub layout: Layout,
    pub picture: Picture,
    pub key_colour: Option<[u8; 3]>,
}

/// What is drawn into a framebuffer, and where on the screen that goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arrangement {
    pub plan: Plan,
    pub on_screen: Rect,
}

pub struct Scanout {
    pub mode: Mode,
    pub is_scaled_by_plane: bool,
    head: Head,
    /// The one on screen, and then the one to draw in.
    framebuffers: [Framebuffer; 2],
    pass: Pass,
}

impl Source {
    /// The best first. The last asks nothing of the plane but to cover the screen.
    ///
    /// The plane only ever enlarges. To reduce, the processor would have to convert more pixels than are shown, and
    /// the hardware's filter might alias. A key is not left to it either, since it would blur the edges.
    pub fn arrangements(&self, mode: Mode) -> Vec<Arrangement> {
        let screen = Layout::bgrx(mode.width.into(), mode.height.into());
        let by_processor = Plan::fitted(self.layout, screen, self.picture.pixel_aspect, self.key_colour);
        let unscaled = Plan::fitted(self.layout, Layout::bgrx(self.layout.width, self.layout.height), 1.0, None);
        let (from, to) = (unscaled.picture.size, by_processor.picture.size);
        let is_enlarged = to != from && to.contains(from);
        let by_plane = Arrangement { plan: unscaled, on_screen: by_processor.picture };
        let by_plane = (is_enlarged && self.key_colour.is_none()).then_some(by_plane);
        by_plane.into_iter().chain([Arrangement { plan: by_processor, on_screen: screen.rect() }]).collect()
    }
}

impl Scanout {
    /// Sets the mode, with a blank picture.
    pub fn start(to: &Connection, mode: Mode, arrangement: Arrangement, workers: &Workers) -> io::Result<Self> {
        let Arrangement { plan, on_screen } = arrangement;
        let head = Head::find(&to.device, to.port.connector.id)?;
        let mut framebuffers = [Framebuffer::new(&to.device, plan.target)?, Framebuffer::new(&to.device, plan.target)?];
        let view = |of: &Framebuffer| View { framebuffer: of.handle, layout: plan.target, on_screen };
        head.set(mode, view(&framebuffers[0]), Commit::TestOnly)?;
        // Each is shown once, since a test does not tell whether the card's memory has room for both.
        for framebuffer in framebuffers.iter_mut().rev() {
            framebuffer.fill(plan.border_colour());
            head.set(mode, view(framebuffer), Commit::ForReal)?;
        }
        // A flip that was pending when the last monitor went has left its event behind.
        head.await_flip(Duration::ZERO)?;
        let is_scaled_by_plane = on_screen.size != plan.target.rect().size;
        Ok(Self { mode, is_scaled_by_plane, head, framebuffers, pass: Pass::new(plan, workers) })
    }

    /// Into the framebuffer that is not on screen. No flip may be pending.
    pub fn draw(&mut self, frame: &Frame, overlay: &dyn Overlay, workers: &mut Workers) {
        self.pass.run(frame, overlay, &mut self.framebuffers[1].pixels(), workers);
    }

    /// Asks for what was drawn to be shown, and does not wait.
    pub fn commit(&mut self) -> io::Result<()> {
        self.head.flip(self.framebuffers[1].handle)?;
        self.framebuffers.swap(0, 1);
        Ok(())
    }

    /// Waits up to `timeout` for the flip that was asked for at `committed`.
    pub fn await_flip(&self, committed: Instant, timeout: Duration) -> io::Result<Option<Flip>> {
        let Some(stamped) = self.head.await_flip(timeout)? else { return Ok(None) };
        let now = Instant::now();
        // A driver that has no timestamp of its own for a flip gives that of some earlier blank.
        let is_timed_by_driver = (committed..now + self.mode.period()).contains(&stamped);
        let time = if is_timed_by_driver { stamped } else { now };
        Ok(Some(Flip {
            committed,
            time,
            is_timed_by_driver,
            mode: self.mode,
            is_scaled_by_plane: self.is_scaled_by_plane,
        }))
    }
}
