//! What the daemon can reach, which under its unit is less than the technician's shell can.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::process::{Resource, getrlimit, getuid};
use serde::{Deserialize, Serialize};

use crate::os::machine::Machine;

/// A folder, how its nodes' names start, and the group that opens them.
const NODES: [(&str, &str, &str); 11] = [
    ("/dev", "video", "video"),
    ("/dev/dri", "card", "video"),
    ("/dev/dri", "renderD", "render"),
    ("/dev", "nvmap", "video"),
    ("/dev", "nvidiactl", "video"),
    ("/dev", "nvidia0", "video"),
    ("/dev", "nvhost-ctrl-gpu", "video"),
    ("/dev/nvgpu/igpu0", "ctrl", "video"),
    ("/dev/input", "event", "input"),
    ("/dev/snd", "controlC", "audio"),
    ("/dev", "gpiochip", "gpio"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SandboxView {
    pub user: u32,
    /// Each device node, with the reason if it cannot be used.
    pub devices: BTreeMap<PathBuf, Option<String>>,
    pub cache: PathBuf,
    pub can_write_cache: bool,
    /// The limit that the unit grants, and the names of the threads that have taken it up.
    pub real_time_limit: Option<u64>,
    pub real_time_threads: Vec<String>,
    pub is_memory_locked: bool,
    pub has_core_dumps: bool,
}

/// The device nodes that a cart may need, each with its usual group.
pub fn nodes() -> Vec<(PathBuf, &'static str)> {
    let in_folder = |(folder, start, group): (&str, &'static str, &'static str)| {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let wanted = entries.filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()));
        wanted.map(move |entry| (entry.path(), group))
    };
    let mut nodes: Vec<_> = NODES.into_iter().flat_map(in_folder).collect();
    nodes.sort();
    nodes
}

/// Why this process may not use a node. The kernel applies the unit's device policy here too, and no driver is woken.
pub fn refusal(node: &Path) -> Option<String> {
    access(node, Access::READ_OK | Access::WRITE_OK).err().map(|error| error.to_string())
}

impl SandboxView {
    pub fn of_this_process(plan_cache: &Path) -> Self {
        let cache = plan_cache.to_owned();
        let existing = cache.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("."));
        let status = Machine::this().read("proc/self/status").unwrap_or_default();
        let locked = status.lines().find_map(|line| line.strip_prefix("VmLck:"));
        Self {
            user: getuid().as_raw(),
            devices: nodes().into_iter().map(|(node, _)| (node.clone(), refusal(&node))).collect(),
            can_write_cache: access(existing, Access::WRITE_OK).is_ok(),
            cache,
            real_time_limit: getrlimit(Resource::Rtprio).current,
            real_time_threads: crate::os::priority::real_time_threads(),
            is_memory_locked: locked.is_some_and(|size| size.trim() != "0 kB"),
            has_core_dumps: getrlimit(Resource::Core).current != Some(0),
        }
    }
}
