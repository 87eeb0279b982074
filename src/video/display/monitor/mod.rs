//! The attached monitor, driven through the kernel's DRM interface with no GStreamer element in between.

mod card;
mod device;
mod framebuffer;
mod head;
mod hotplug;
mod mode;
mod route;
mod scanout;
#[cfg(test)]
mod tests;
mod uevent;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use card::{Card, Cards, Connector};
pub use device::display_cards;
use hotplug::{Connection, Found, Hotplug};
pub use mode::Mode;
use mode::Picture;
pub use scanout::Flip;
use scanout::{Scanout, Source};

use super::ModeChanges;
use crate::config;
use crate::os::workers::Workers;
use crate::pixels::band::Overlay;
use crate::pixels::format::Layout;
use crate::time::budgets::{DISPLAY_STALLED_AFTER, UNPLUGGING_NOTICED_WITHIN};
use crate::video::VideoError;
use crate::video::buffer::{Format, VideoFrame};

/// How often a wait for the driver looks whether the monitor is still there.
const WAIT_SLICE: Duration = Duration::from_millis(20);
/// A driver is busy only for the moment in which it clears up after the last flip.
const RETRY_BUSY_AFTER: Duration = Duration::from_micros(500);
/// Until a source is known, the mode is the one for this.
const USUAL_PICTURE: Picture = Picture { width: 1920, height: 1080, pixel_aspect: 1.0, hertz: 60.0 };

pub(super) struct Monitor {
    hotplug: Hotplug,
    /// `None` while a monitor is waited for.
    connection: Option<Connection>,
    /// With what it was set up for.
    scanout: Option<(Source, Scanout)>,
    key_colour: Option<[u8; 3]>,
    mode_changes: ModeChanges,
}

#[derive(Debug, thiserror::Error)]
enum MonitorError {
    #[error("the driver takes none of the monitor's modes: {0}")]
    NoMode(io::Error),
    #[error("cannot flip the monitor's picture: {0}")]
    Flip(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] VideoError),
}

impl Monitor {
    /// A monitor that is unplugged or switched off is no error: it is waited for.
    pub fn find(settings: &config::Display, mode_changes: ModeChanges) -> Result<Self, VideoError> {
        let (hotplug, found) = Hotplug::watch(settings);
        if let Err(error) = &found
            && !error.awaits_a_monitor()
        {
            return Err(VideoError::Stream(error.to_string()));
        }
        let mut monitor = Self { hotplug, connection: None, scanout: None, key_colour: settings.key(), mode_changes };
        monitor.move_to(found);
        Ok(monitor)
    }

    /// The format of the mode that the usual source would get, so that a notice needs no scaling.
    pub fn any_format(&self) -> Result<Arc<Format>, VideoError> {
        let best = |Connection { port, .. }: &Connection| mode::ranked(&port.modes, port.panel, &USUAL_PICTURE)[0];
        let mode = self.connection.as_ref().map(best);
        let size =
            mode.map_or((USUAL_PICTURE.width, USUAL_PICTURE.height), |mode| (mode.width.into(), mode.height.into()));
        Format::of(Layout::bgrx(size.0, size.1), 1.into(), (USUAL_PICTURE.hertz as i32).into())
    }

    /// Returns when the frame is on screen, or with `None` if it has not been shown.
    pub fn show(
        &mut self,
        frame: VideoFrame,
        overlay: &dyn Overlay,
        workers: &mut Workers,
    ) -> Result<Option<Flip>, VideoError> {
        self.follow_hotplug();
        let error = match self.try_to_show(frame, overlay, workers) {
            Ok(flip) => return Ok(flip),
            Err(error) => error,
        };
        // A driver may refuse a monitor that has gone before we have heard of that.
        let failed = Instant::now();
        while failed.elapsed() < UNPLUGGING_NOTICED_WITHIN {
            if self.follow_hotplug() {
                return Ok(None);
            }
            std::thread::sleep(WAIT_SLICE);
        }
        Err(VideoError::Stream(error.to_string()))
    }

    fn try_to_show(
        &mut self,
        frame: VideoFrame,
        overlay: &dyn Overlay,
        workers: &mut Workers,
    ) -> Result<Option<Flip>, MonitorError> {
        let Some(connection) = &self.connection else { return Ok(None) };
        let source =
            Source { layout: frame.layout(), picture: (&frame.format.info).into(), key_colour: self.key_colour };
        // A signal that returns as it was must not blank the monitor.
        let Some((_, scanout)) = self.scanout.as_mut().filter(|(current, _)| *current == source) else {
            self.mode_changes.begin();
            // The old framebuffers go only afterwards, or the monitor would lose its signal even in the same mode.
            self.scanout = Some((source, start(connection, &source, workers).map_err(MonitorError::NoMode)?));
            return Ok(None);
        };
        frame.read(|pixels| scanout.draw(pixels, overlay, workers))?;
        drop(frame);

        let committed = Instant::now();
        let is_overdue = || committed.elapsed() > DISPLAY_STALLED_AFTER;
        while let Err(error) = scanout.commit() {
            if error.kind() != io::ErrorKind::ResourceBusy || is_overdue() {
                return Err(error.into());
            }
            std::thread::sleep(RETRY_BUSY_AFTER);
        }
        while !is_overdue() {
            if let Some(flip) = scanout.await_flip(committed, WAIT_SLICE)? {
                return Ok(Some(flip));
            }
            if let Some(found) = self.hotplug.change() {
                self.move_to(found);
                return Ok(None);
            }
        }
        Err(io::Error::from(io::ErrorKind::TimedOut).into())
    }

    /// Returns whether the monitor is another one now, or none.
    fn follow_hotplug(&mut self) -> bool {
        self.hotplug.change().map(|found| self.move_to(found)).is_some()
    }

    fn move_to(&mut self, found: Found) {
        if let Some(old) = self.connection.take() {
            self.mode_changes.begin();
            if let Err(error) = head::switch_off(&old.device) {
                log::debug!("cannot switch {} off: {error}", old.port.connector.name);
            }
        }
        self.scanout = None;
        self.connection = found.inspect_err(|reason| log::warn!("waiting for a monitor: {reason}")).ok();
    }
}

/// In the best mode and arrangement that the driver takes. It may lack the bandwidth or the memory for some.
fn start(connection: &Connection, source: &Source, workers: &Workers) -> io::Result<Scanout> {
    let Connection { port, .. } = connection;
    let picture = &source.picture;
    let mut refusal = io::ErrorKind::NotFound.into();
    for mode in mode::ranked(&port.modes, port.panel, picture) {
        for arrangement in source.arrangements(mode) {
            let is_in_corner = arrangement.on_screen.origin.to_tuple() == (0, 0);
            if !is_in_corner && !connection.device.can_place_plane() {
                continue;
            }
            match Scanout::start(connection, mode, arrangement, workers) {
                Ok(scanout) => {
                    let scaler = if scanout.is_scaled_by_plane { ", enlarged by the display's hardware" } else { "" };
                    log::info!("showing {picture} on {} at {mode}{scaler}", port.connector.name);
                    if !mode.keeps_step_with(picture) {
                        log::warn!(
                            "{mode} is no multiple of the source's rate, so some frames will be repeated or dropped"
                        );
                    }
                    return Ok(scanout);
                }
                Err(error) => refusal = error,
            }
        }
        log::warn!("the driver refuses {mode} on {}: {refusal}", port.connector.name);
    }
    Err(refusal)
}

pub fn has_desktop() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}
