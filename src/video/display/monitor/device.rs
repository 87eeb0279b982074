//! A device of the kernel's Direct Rendering Manager (DRM), and what it says of its monitors.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use drm::control::{self, Device as _, ModeFlags, ModeTypeFlags, ResourceHandle, connector, property};
use drm::{ClientCapability, Device as _};

use super::card::{Card, Cards, Connector};
use super::mode::Mode;
use crate::video::UnreadableDevice;

pub const LINK_STATUS: &str = "link-status";
pub const LINK_IS_GOOD: u64 = 0;

/// The first to open a device is its master until it closes it. Only the master may set a mode, or have the
/// connectors probed afresh.
#[derive(Debug)]
pub struct Device {
    pub file: File,
    pub path: PathBuf,
    is_atomic: bool,
}

/// An object's properties by name, each with its value.
pub type Properties = HashMap<String, (property::Handle, u64)>;

impl AsFd for Device {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl drm::Device for Device {}
impl control::Device for Device {}

/// Safe beside a running daemon, whose card then reads as held.
pub fn display_cards() -> Cards {
    read_cards(None)
}

/// The card that we have open is read through `ours`. Each of the others is closed again.
pub fn read_cards(ours: Option<&Device>) -> Cards {
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let paths = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"card"));
    let read = |path: PathBuf| {
        let card = match ours.filter(|device| device.path == path) {
            Some(device) => device.describe(),
            None => Device::open(&path).and_then(|device| device.describe()),
        };
        card.map_err(|error| UnreadableDevice::new(path, error)).transpose()
    };
    paths.map(|entry| entry.path()).filter_map(read).collect()
}

impl Device {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let mut device = Self { file, path: path.into(), is_atomic: false };
        // This also makes the kernel list primary planes.
        device.is_atomic = device.set_client_capability(ClientCapability::Atomic, true).is_ok();
        Ok(device)
    }

    pub fn properties(&self, object: impl ResourceHandle) -> io::Result<Properties> {
        let named =
            |(&handle, &value)| Ok((self.get_property(handle)?.name().to_string_lossy().into(), (handle, value)));
        self.get_properties(object)?.iter().map(named).collect()
    }

    /// NVIDIA's driver accepts any position for a primary plane, and then puts it in the top left corner.
    pub fn can_place_plane(&self) -> bool {
        self.get_driver().is_ok_and(|driver| driver.name != "nvidia-drm")
    }

    /// Asking to become the master does not tell: older kernels refuse that to all threads but the one that opened the
    /// device. Only the master gets as far as being told that this token is invalid.
    fn is_master(&self) -> bool {
        let answer = drm_ffi::auth::auth_magic_token(self.as_fd(), 0);
        !answer.is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied)
    }

    /// `None` for a device that only renders.
    fn describe(&self) -> io::Result<Option<Card>> {
        let Some(resources) = self.resource_handles().ok().filter(|found| !found.connectors().is_empty()) else {
            return Ok(None);
        };
        let is_held = self.acquire_master_lock().is_err() && !self.is_master();
        let connectors = resources.connectors().iter().map(|&handle| self.probe(handle)).collect::<io::Result<_>>()?;
        let driver = self.get_driver()?.name.to_string_lossy().into_owned();
        Ok(Some(Card { device: self.path.clone(), driver, is_held, is_atomic: self.is_atomic, connectors }))
    }

    fn probe(&self, handle: connector::Handle) -> io::Result<Connector> {
        let info = self.get_connector(handle, true)?;
        let mut timings = if info.state() == connector::State::Disconnected { vec![] } else { info.modes().to_vec() };
        timings.sort_by_key(|timings| !timings.mode_type().contains(ModeTypeFlags::PREFERRED));
        let modes = timings.iter().filter_map(progressive).collect();
        let is_link_bad = self.properties(handle)?.get(LINK_STATUS).is_some_and(|&(_, status)| status != LINK_IS_GOOD);
        Ok(Connector { name: info.to_string(), id: handle.into(), modes, is_link_bad })
    }
}

/// The rate comes from the timings, since the kernel's own figure is rounded and calls 59.94 Hz 60.
pub fn progressive(timings: &control::Mode) -> Option<Mode> {
    let (width, height) = timings.size();
    let (.., columns) = timings.hsync();
    let (.., rows) = timings.vsync();
    let hertz = f64::from(timings.clock()) * 1000.0 / (f64::from(columns) * f64::from(rows));
    let is_plain = !timings.flags().intersects(ModeFlags::INTERLACE | ModeFlags::DBLSCAN);
    (is_plain && hertz.is_normal()).then_some(Mode { width, height, hertz })
}
