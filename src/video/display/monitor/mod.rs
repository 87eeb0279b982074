//! The attached monitor, or a window on a desktop. `docs/jetson.md` lists what the sinks can and cannot be told.

mod card;
mod chain;
mod hotplug;
mod kernel;
mod mode;
mod recolour;
mod route;
#[cfg(test)]
mod tests;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_video::VideoInfo;

use crate::config;
use crate::video::{VideoError, element, failure};
use card::Drm;
pub use card::{Card, Cards, Connector};
pub use kernel::display_cards;
pub use mode::Mode;
use mode::Picture;
pub(super) use recolour::Recolour;
use route::{Hardware, Route, RouteError, Sink};

/// The part of the display's pipeline that is replaced for each format.
const TAIL: &str = "endocart-monitor";
const NOWHERE: &str = "fakesink async=false";

pub(super) struct Monitor {
    settings: config::Display,
    hardware: Hardware,
    /// Or why there is none for now.
    route: Result<Route, RouteError>,
    drm: Box<dyn Drm>,
    /// The format that the tail was built for, and the mode that suits it.
    current: Option<(VideoInfo, Mode)>,
    is_rate_due: bool,
}

impl Monitor {
    /// A monitor that is unplugged or switched off is no error: it is waited for.
    pub fn find(settings: &config::Display) -> Result<Self, VideoError> {
        Self::find_with(settings, Box::new(kernel::Kernel::watch()), has_desktop())
    }

    fn find_with(settings: &config::Display, drm: Box<dyn Drm>, has_desktop: bool) -> Result<Self, VideoError> {
        gst::init().map_err(VideoError::Init)?;
        let exists = |name| gst::ElementFactory::find(name).is_some();
        let hardware = Hardware {
            cards: drm.cards(),
            has_desktop,
            has_nvidia_elements: exists("nvvidconv") && exists("nvdrmvideosink"),
            has_kmssink: exists("kmssink"),
        };
        let route = match route::choose(settings, &hardware) {
            Err(error) if !error.awaits_a_monitor() => return Err(VideoError::Stream(error.to_string())),
            route => route,
        };
        if let Err(reason) = &route {
            log::warn!("waiting for a monitor: {reason}");
        }
        Ok(Self { settings: settings.clone(), hardware, route, drm, current: None, is_rate_due: false })
    }

    pub fn is_connected(&self) -> bool {
        self.route.is_ok()
    }

    pub fn is_window(&self) -> bool {
        self.route == Ok(Route::Window)
    }

    /// The part of the display's pipeline that takes any native format to the monitor.
    pub fn description(&self) -> String {
        match self.route {
            Ok(Route::Window) => "videoconvert ! videoscale ! autovideosink".into(),
            // It holds the place until `adapt` knows a format.
            Ok(Route::Direct(_)) | Err(_) => format!("{NOWHERE} name={TAIL}"),
        }
    }

    /// By its source, `nvvidconv` ignores colorimetry, which would shift the reds of every HD picture.
    pub fn reads_only_bt601(&self) -> bool {
        matches!(&self.route, Ok(Route::Direct(port)) if port.sink == Sink::Nvidia)
    }

    /// Follows monitors that come and go, and says whether `adapt` is due again.
    pub fn has_moved(&mut self) -> bool {
        let Some(mut cards) = self.drm.changed_cards(self.route.is_err()) else { return false };
        if let Ok(Route::Direct(port)) = &self.route
            && let Some(card) = cards.iter_mut().flatten().find(|card| card.device == port.device)
        {
            // A second monitor must not take the picture from the one that is being watched.
            if card.connectors.contains(&port.connector) {
                return false;
            }
            // By our own sink.
            card.is_held = false;
        }
        self.hardware.cards = cards;
        let route = route::choose(&self.settings, &self.hardware);
        if route == self.route {
            return false;
        }
        if let Err(reason) = &route {
            log::warn!("waiting for a monitor: {reason}");
        }
        self.route = route;
        self.current = None;
        true
    }

    /// Called before the first frame of each format.
    pub fn adapt(&mut self, pipeline: &gst::Pipeline, info: &VideoInfo) -> Result<(), VideoError> {
        let port = match &self.route {
            Ok(Route::Direct(port)) => port,
            Ok(Route::Window) => return Ok(()),
            Err(_) => return replace_tail(pipeline, NOWHERE, "the stand-in for the monitor does not start"),
        };
        // A signal that returns as it was must not blank the monitor.
        if self.current.as_ref().is_some_and(|(current, _)| current == info) {
            return Ok(());
        }
        let picture = Picture::from(info);
        let mode = mode::choose(&port.modes, port.panel, &picture);
        log::info!("showing {picture} on {} at {mode}, through {}", port.connector.name, port.sink.name());
        if !mode.keeps_step_with(&picture) {
            log::warn!("{mode} is no multiple of the source's rate, so some frames will be repeated or dropped");
        }
        let otherwise = format!("{} does not start on {}", port.sink.name(), port.connector.name);
        replace_tail(pipeline, &chain::describe(port, info, mode), &otherwise)?;
        self.current = Some((info.clone(), mode));
        self.is_rate_due = true;
        Ok(())
    }

    /// Called after each frame. Both sinks have then set the first mode of the right size, whatever
    /// its rate, and from here on they only flip pages. A picture at the wrong rate is better than none.
    pub fn set_rate(&mut self) {
        if std::mem::take(&mut self.is_rate_due)
            && let (Ok(Route::Direct(port)), Some((_, mode))) = (&self.route, &self.current)
            && let Err(error) = self.drm.set_mode(&port.device, port.connector.id, *mode)
        {
            log::warn!(
                "cannot set {mode} on {}, which keeps the rate that the sink chose: {error}",
                port.connector.name
            );
        }
    }
}

/// New elements are needed because `nvvidconv` keeps the input surface of its first format, and
/// `nvdrmvideosink` overwrites its `conn-id` when it starts, so that it cannot start twice.
fn replace_tail(pipeline: &gst::Pipeline, description: &str, otherwise: &str) -> Result<(), VideoError> {
    let new =
        gst::parse::bin_from_description_with_name_full(description, true, TAIL, None, gst::ParseFlags::FATAL_ERRORS)
            .map_err(|cause| VideoError::parse(description, cause))?;
    let old = element(pipeline, TAIL);
    let feeder = old.static_pad("sink").and_then(|pad| pad.peer()?.parent_element());
    let feeder = feeder.ok_or_else(|| VideoError::Stream("the display was closed".into()))?;
    // The old sink goes first, since only one may hold the device.
    old.set_state(gst::State::Null).map_err(|_| failure(pipeline, "the monitor's sink does not stop"))?;
    pipeline.remove(&old)?;
    pipeline.add(&new)?;
    feeder.link(&new)?;
    new.sync_state_with_parent().map_err(|_| {
        // Otherwise the pipeline would try to start it again on its own way down, fail, and never stop.
        new.set_locked_state(true);
        let _ = new.set_state(gst::State::Null);
        failure(pipeline, otherwise)
    })
}

pub fn has_desktop() -> bool {
    ["DISPLAY", "WAYLAND_DISPLAY"].iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}
