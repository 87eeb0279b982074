//! The calls to the kernel. They decide nothing, since no test can reach them without a display device.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use drm::Device as _;
use drm::control::{self, Device as _, ModeFlags, ModeTypeFlags, connector};

use super::card::{Card, Cards, Connector, Drm};
use super::hotplug::Hotplug;
use super::mode::Mode;
use crate::video::UnreadableDevice;

pub struct Kernel(Hotplug);

struct Device(File);

impl AsFd for Device {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for Device {}
impl control::Device for Device {}

/// Safe beside a running daemon, whose card then reads as held.
pub fn display_cards() -> Cards {
    let entries = fs::read_dir("/dev/dri").into_iter().flatten().flatten();
    let paths = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"card"));
    paths
        .map(|entry| entry.path())
        .filter_map(|path| read_card(&path).map_err(|error| UnreadableDevice::new(&path, error)).transpose())
        .collect()
}

impl Kernel {
    pub fn watch() -> Self {
        Self(Hotplug::watch(display_cards))
    }
}

impl Drm for Kernel {
    fn cards(&self) -> Cards {
        display_cards()
    }

    fn changed_cards(&self, is_searching: bool) -> Option<Cards> {
        self.0.changed_cards(is_searching)
    }

    fn set_mode(&self, device: &Path, connector: u32, mode: Mode) -> io::Result<()> {
        let missing = |what| io::Error::other(format!("the connector has no {what}"));
        let device = opened_by_sink(device)?;
        let handle = control::from_u32(connector).ok_or_else(|| missing("number"))?;
        let connector = device.get_connector(handle, false)?;
        let encoder = device.get_encoder(connector.current_encoder().ok_or_else(|| missing("encoder"))?)?;
        let crtc = device.get_crtc(encoder.crtc().ok_or_else(|| missing("CRTC"))?)?;
        if crtc.mode().as_ref().and_then(progressive) == Some(mode) {
            return Ok(());
        }
        let timings = connector.modes().iter().find(|timings| progressive(timings) == Some(mode));
        let timings = *timings.ok_or_else(|| missing("such mode any more"))?;
        let framebuffer = crtc.framebuffer().ok_or_else(|| missing("picture"))?;
        device.set_crtc(crtc.handle(), Some(framebuffer), crtc.position(), &[handle], Some(timings))
    }
}

/// The device is closed again on return: its first opener is its master, and that must be the sink.
fn read_card(path: &Path) -> io::Result<Option<Card>> {
    let device = Device(File::options().read(true).write(true).open(path)?);
    // A device that only renders refuses the question.
    let Some(resources) = device.resource_handles().ok().filter(|found| !found.connectors().is_empty()) else {
        return Ok(None);
    };
    let is_held = device.acquire_master_lock().is_err();
    let connectors = resources.connectors().iter().enumerate().map(|(index, &handle)| {
        let info = device.get_connector(handle, true)?;
        let mut timings = if info.state() == connector::State::Disconnected { vec![] } else { info.modes().to_vec() };
        timings.sort_by_key(|timings| !timings.mode_type().contains(ModeTypeFlags::PREFERRED));
        let modes = timings.iter().filter_map(progressive).collect();
        Ok(Connector { name: info.to_string(), id: handle.into(), index, modes })
    });
    let connectors = connectors.collect::<io::Result<_>>()?;
    let driver = device.get_driver()?.name.to_string_lossy().into_owned();
    Ok(Some(Card { device: path.into(), driver, is_held, connectors }))
}

/// The rate comes from the timings, since the kernel's own figure is rounded and calls 59.94 Hz 60.
fn progressive(timings: &control::Mode) -> Option<Mode> {
    let (width, height) = timings.size();
    let (.., columns) = timings.hsync();
    let (.., rows) = timings.vsync();
    let hertz = f64::from(timings.clock()) * 1000.0 / (f64::from(columns) * f64::from(rows));
    let is_plain = !timings.flags().intersects(ModeFlags::INTERLACE | ModeFlags::DBLSCAN);
    (is_plain && hertz.is_normal()).then_some(Mode { width, height, hertz })
}

/// A duplicate of the descriptor that the sink holds in this process. Only the device's master may set a mode,
/// and `nvdrmvideosink` neither takes a descriptor nor gives out its own.
fn opened_by_sink(device: &Path) -> io::Result<Device> {
    let wanted = fs::metadata(device)?.rdev();
    let is_wanted = |found: io::Result<fs::Metadata>| found.is_ok_and(|found| found.rdev() == wanted);
    let entries = fs::read_dir("/proc/self/fd")?.flatten().filter(|entry| is_wanted(fs::metadata(entry.path())));
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok())
        // SAFETY: the number is not -1, and the borrow serves one `dup`. The sink keeps the descriptor open unless
        // the display is being shut down; `dup` then fails, or copies some other file, which is dropped unused.
        .filter_map(|number| unsafe { BorrowedFd::borrow_raw(number) }.try_clone_to_owned().ok())
        .map(File::from)
        .find(|file| is_wanted(file.metadata()))
        .map(Device)
        .ok_or_else(|| io::Error::other(format!("the sink has not opened {}", device.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_found_among_our_descriptors_only_while_it_is_open() {
        let path = Path::new("/dev/full");
        let held = File::open(path).unwrap();
        assert_eq!(opened_by_sink(path).unwrap().0.metadata().unwrap().rdev(), held.metadata().unwrap().rdev());
        drop(held);
        assert!(opened_by_sink(path).is_err());
    }
}
