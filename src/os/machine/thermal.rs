//! Temperatures.

use super::Machine;

/// In degrees Celsius.
const COLDEST_BELIEVABLE: f64 = -40.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    /// The kernel's number for it, since two zones may have one name.
    pub number: u32,
    pub name: String,
    pub celsius: f64,
}

impl Machine {
    /// The sensors that answer. That of a unit which is powered down gives an error, or a figure far below freezing.
    pub fn temperatures(&self) -> Vec<Zone> {
        let read = |entry: std::fs::DirEntry| {
            let number = entry.file_name().to_str()?.strip_prefix("thermal_zone")?.parse().ok()?;
            let celsius = self.read(entry.path().join("temp"))?.parse::<f64>().ok()? / 1000.0;
            let name = self.read(entry.path().join("type"))?;
            (celsius > COLDEST_BELIEVABLE).then_some(Zone { number, name, celsius })
        };
        let folders = std::fs::read_dir(self.path("sys/class/thermal")).into_iter().flatten().flatten();
        let mut zones: Vec<_> = folders.filter_map(read).collect();
        zones.sort_by_key(|zone| zone.number);
        zones
    }
}
