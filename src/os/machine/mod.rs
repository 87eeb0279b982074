//! What the kernel and JetPack say of this computer.

mod power;
mod thermal;

use std::path::{Path, PathBuf};

pub use power::{PowerMode, PowerModes};
pub use thermal::Zone;

/// A file system's root; tests give a folder of their own.
pub struct Machine(PathBuf);

impl Machine {
    pub fn this() -> Self {
        Self::at(Path::new("/"))
    }

    pub fn at(root: &Path) -> Self {
        Self(root.into())
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    /// A small file of the system's, trimmed.
    pub fn read(&self, file: impl AsRef<Path>) -> Option<String> {
        let bytes = std::fs::read(self.0.join(file)).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_matches(['\0', '\n', ' ']).into())
    }

    /// Asks the board and not CUDA, since a missing driver or a hidden device looks like no GPU at all.
    pub fn is_jetson(&self) -> bool {
        let board = self.read("sys/firmware/devicetree/base/compatible").unwrap_or_default();
        board.split('\0').any(|name| name.starts_with("nvidia,tegra"))
    }

    /// The board, the system, Jetson Linux's release and the kernel, as far as they are known.
    pub fn describe(&self) -> String {
        let system = self.read("etc/os-release").and_then(|text| {
            Some(text.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="))?.trim_matches('"').into())
        });
        let release = self.read("etc/nv_tegra_release").map(|text| {
            let fields: Vec<_> = text.trim_start_matches(['#', ' ']).split(',').take(2).collect();
            format!("Jetson Linux {}", fields.concat())
        });
        let kernel = self.read("proc/sys/kernel/osrelease").map(|release| format!("kernel {release}"));
        let parts = [self.read("sys/firmware/devicetree/base/model"), system, release, kernel];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Swap in compressed memory keeps nothing at rest, and does not count.
    pub fn has_swap_on_disk(&self) -> bool {
        self.read("proc/swaps").is_some_and(|table| table.lines().skip(1).any(|line| !line.contains("zram")))
    }
}
