//! Finds the monitor, and follows it as monitors come and go. It has a thread, since reading a monitor's modes takes
//! longer than a frame.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use super::device::{Device, read_cards};
use super::route::{self, Port, RouteError};
use super::uevent::Uevents;
use crate::config;
use crate::video::UnreadableDevice;

/// How often the connectors' state is read. Forcing it by hand sends no uevent.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How often the hardware is asked while no monitor is in use: not every socket tells the kernel by itself.
const SEARCH_EVERY: Duration = Duration::from_secs(1);

/// A monitor, on a device whose master we are.
#[derive(Clone)]
pub struct Connection {
    pub device: Arc<Device>,
    pub port: Port,
}

/// Or why there is none for now.
pub type Found = Result<Connection, RouteError>;

/// The thread ends when this is dropped.
pub struct Hotplug {
    /// Only ever polled, which takes no lock.
    changes: Receiver<Found>,
    _is_wanted: Arc<()>,
}

struct Search {
    settings: config::Display,
    /// The device stays open while its monitor is away. NVIDIA's driver probes only when its master asks.
    device: Option<Arc<Device>>,
    route: Result<Port, RouteError>,
}

impl Hotplug {
    /// Also gives what there is now.
    pub fn watch(settings: &config::Display) -> (Self, Found) {
        // Before the first look, so that nothing is missed.
        let uevents =
            Uevents::listen().inspect_err(|error| log::warn!("cannot listen for a change of monitor: {error}"));
        let known = states();
        let route = route::choose(settings, &read_cards(None));
        let mut search = Search { settings: settings.clone(), device: None, route };
        let found = search.connect();
        let (report, changes) = channel();
        let is_wanted = Arc::new(());
        let watcher = Arc::downgrade(&is_wanted);
        let follow = move || search.follow(uevents.ok(), known, &report, || watcher.strong_count() > 0);
        if let Err(error) = std::thread::Builder::new().name("hotplug".into()).spawn(follow) {
            log::warn!("a monitor that is plugged in later will not be noticed: {error}");
        }
        (Self { changes, _is_wanted: is_wanted }, found)
    }

    /// What there is now, if that has changed since the last call. Never waits.
    pub fn change(&self) -> Option<Found> {
        self.changes.try_iter().last()
    }
}

impl Search {
    fn follow(
        &mut self,
        uevents: Option<Uevents>,
        mut known: States,
        report: &Sender<Found>,
        is_wanted: impl Fn() -> bool,
    ) {
        let mut last_probe = Instant::now();
        let mut is_due = false;
        while is_wanted() {
            match &uevents {
                Some(uevents) => is_due |= uevents.await_display_change(LOOK_EVERY),
                None => std::thread::sleep(LOOK_EVERY),
            }
            let current = states();
            is_due |= current != known || (self.route.is_err() && last_probe.elapsed() >= SEARCH_EVERY);
            known = current;
            if is_due {
                last_probe = Instant::now();
                // After a panic the next round looks again.
                is_due = catch_unwind(AssertUnwindSafe(|| self.probe(report))).is_err();
            }
        }
    }

    fn probe(&mut self, report: &Sender<Found>) {
        if let Some(route) = route::follow(&self.settings, &self.route, &read_cards(self.device.as_deref())) {
            self.route = route;
            let _ = report.send(self.connect());
        }
    }

    fn connect(&mut self) -> Found {
        let port = self.route.clone()?;
        let device = match self.device.take().filter(|device| device.path == port.device) {
            Some(device) => device,
            None => Device::open(&port.device)
                .map_err(|error| RouteError::Unreadable(UnreadableDevice::new(&port.device, error)))
                .inspect_err(|error| self.route = Err(error.clone()))?
                .into(),
        };
        self.device = Some(device.clone());
        Ok(Connection { device, port })
    }
}

/// Each connector's folder, and what the kernel last heard of it.
type States = Vec<(PathBuf, Vec<u8>)>;

/// This touches no hardware. NVIDIA's driver leaves it out of date, and only sends a uevent.
fn states() -> States {
    let connectors = fs::read_dir("/sys/class/drm").into_iter().flatten().flatten().map(|entry| entry.path());
    connectors.filter_map(|path| fs::read(path.join("status")).ok().map(|state| (path, state))).collect()
}
