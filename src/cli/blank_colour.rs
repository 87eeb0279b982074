//! `endocart blank-colour`, which the service's script calls to colour the console behind the picture.

use super::ConfigArg;
use crate::os::program;

/// As `RRGGBB`: the key colour if there is a keyer, and otherwise black.
pub fn print(config: &ConfigArg) -> anyhow::Result<()> {
    let [red, green, blue] = config.load()?.display.key().unwrap_or_default();
    program::print(format!("{red:02x}{green:02x}{blue:02x}"))
}
