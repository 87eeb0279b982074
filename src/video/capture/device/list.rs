//! The capture devices that are plugged in.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Device, Reception, ioctl, text};
use crate::video::UnreadableDevice;
use crate::video::capture::Outage;

#[derive(Clone, Debug)]
pub struct CaptureDevice {
    /// `/dev/videoN`, whose number can change.
    pub node: PathBuf,
    /// The name to configure: a link under `/dev/v4l` if there is one, or else the node.
    pub path: PathBuf,
    pub name: String,
    pub driver: String,
    pub inputs: Vec<String>,
    /// The selected one, as an index.
    pub input: u32,
    /// On the selected input.
    pub signal: Result<Reception, Outage>,
    /// It gets no signal until the daemon has loaded one.
    pub lacks_edid: bool,
}

/// Changes nothing, so it is safe beside a running daemon.
pub fn capture_devices() -> Vec<Result<CaptureDevice, UnreadableDevice>> {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.strip_prefix("video")?.parse::<u32>().ok();
    let mut nodes: Vec<_> = entries("/dev").into_iter().filter(|path| number(path).is_some()).collect();
    nodes.sort_by_key(number);
    let read = |node: PathBuf| match Device::open(&node) {
        Ok(device) => describe(&device, node).map(Ok),
        Err(fault) if fault.outage == Outage::NoDevice => None,
        Err(fault) => Some(Err(UnreadableDevice::new(node, fault))),
    };
    nodes.into_iter().filter_map(read).collect()
}

fn describe(device: &Device, node: PathBuf) -> Option<CaptureDevice> {
    let capability = ioctl::capability(&device.file).ok()?;
    Some(CaptureDevice {
        path: stable_path(&node),
        node,
        name: text(&capability.card),
        driver: text(&capability.driver),
        inputs: device.inputs(),
        input: device.input,
        signal: device.reception(),
        lacks_edid: ioctl::edid_blocks(&device.file, device.input).is_ok_and(|blocks| blocks == 0),
    })
}

/// The name that leads to the same device after it was replugged: by its identity, or else by its socket.
pub(in crate::video) fn stable_path(node: &Path) -> PathBuf {
    let mut links = ["/dev/v4l/by-id", "/dev/v4l/by-path"].into_iter().flat_map(entries);
    links.find(|link| fs::canonicalize(link).is_ok_and(|target| target == node)).unwrap_or_else(|| node.into())
}

fn entries(folder: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
