//! A Jetson's power mode, from `nvpmodel`'s files. The numbers differ from board to board.

use super::Machine;

#[derive(Clone, Debug, PartialEq)]
pub struct PowerMode {
    pub id: u32,
    pub name: String,
}

#[derive(Debug, PartialEq)]
pub struct PowerModes {
    pub current: PowerMode,
    pub fastest: PowerMode,
}

impl PowerMode {
    /// From a line such as `< POWER_MODEL ID=2 NAME=MAXN_SUPER >`.
    fn parse(line: &str) -> Option<Self> {
        let fields = line.trim().strip_prefix('<')?.trim().strip_prefix("POWER_MODEL")?;
        let field = |name| fields.split([' ', '\t', '>']).find_map(|field| field.strip_prefix(name));
        Some(Self { id: field("ID=")?.parse().ok()?, name: field("NAME=")?.into() })
    }

    /// The cap in a name such as `MODE_15W`. `MAXN` has none.
    fn watts(&self) -> u32 {
        let cap = || self.name.split('_').find_map(|part| part.strip_suffix('W')?.parse().ok());
        if self.name.starts_with("MAXN") { u32::MAX } else { cap().unwrap_or(0) }
    }
}

impl Machine {
    pub fn power_modes(&self) -> Option<PowerModes> {
        let modes: Vec<_> = self.read("etc/nvpmodel.conf")?.lines().filter_map(PowerMode::parse).collect();
        let status = self.read("var/lib/nvpmodel/status")?;
        let id = status.split_whitespace().find_map(|field| field.strip_prefix("pmode:"))?.parse::<u32>().ok()?;
        Some(PowerModes {
            current: modes.iter().find(|mode| mode.id == id)?.clone(),
            fastest: modes.iter().max_by_key(|mode| (mode.watts(), mode.id == id))?.clone(),
        })
    }
}
