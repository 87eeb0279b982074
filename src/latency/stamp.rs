//! What a result was measured on, so that it can be compared and repeated.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::inference::model::Model;
use crate::video::rig::gstreamer_version;

/// The machine that this program runs on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MachineStamp {
    pub time: String,
    pub endocart: String,
    pub gstreamer: String,
    pub system: String,
    pub hardware: String,
}

impl MachineStamp {
    pub fn this() -> Self {
        let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
        let field = |path: &str, name: &str| {
            let text = read(path);
            let value = text.lines().find_map(|line| line.strip_prefix(name));
            value.unwrap_or_default().trim_matches([' ', '\t', ':', '=', '"']).to_owned()
        };
        let joined = |parts: &[String]| {
            let parts = parts.iter().map(|part| part.trim_matches(['\0', '\n', ' ']));
            parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ")
        };
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            time: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            endocart: env!("CARGO_PKG_VERSION").into(),
            gstreamer: gstreamer_version(),
            system: joined(&[
                field("/etc/os-release", "PRETTY_NAME"),
                format!("Linux {}", read("/proc/sys/kernel/osrelease")),
                read("/etc/nv_tegra_release").lines().next().unwrap_or_default().trim_start_matches('#').into(),
            ]),
            hardware: joined(&[
                read("/sys/firmware/devicetree/base/model"),
                read("/sys/class/dmi/id/product_name"),
                field("/proc/cpuinfo", "model name"),
                format!("{cores} {} cores", std::env::consts::ARCH),
            ]),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelStamp {
    pub name: String,
    pub simulated: bool,
    /// Of each file, by its precision.
    pub sha256: BTreeMap<String, String>,
    /// As the card gives them.
    pub figures: BTreeMap<String, f64>,
}

impl From<&Model> for ModelStamp {
    fn from(Model { card, .. }: &Model) -> Self {
        Self {
            name: card.name.clone(),
            simulated: card.simulated,
            sha256: card.files.iter().map(|(precision, file)| (precision.to_string(), file.sha256.clone())).collect(),
            figures: card.figures.clone().into_iter().collect(),
        }
    }
}

/// The box under test, as it was described to the rig. None of this is measured.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subject {
    pub name: Option<String>,
    /// How long it watches a new lesion before it marks it.
    pub confirmation_ms: Option<f64>,
    pub models: Vec<ModelStamp>,
    /// As TOML.
    pub configuration: Option<String>,
}
