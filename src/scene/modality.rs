//! Tells ultrasound from an optical picture.
//!
//! A scan is speckle in a single tint; mucosa is smooth and its hue varies. Neither sign is enough alone, since
//! scanners offer sepia and blue, and mucosa can be pale or wet with highlights.

use super::tiles::Tiles;
use crate::model::card::Mode;

/// With less of the frame lit than this, there is too little to judge.
const MIN_LIT_SHARE: f32 = 0.03;
/// The grain that a scan needs if it is grey, and if it is strongly tinted. Real scans mostly have over 0.1, and
/// mucosa about 0.04.
const MIN_GRAIN: [f32; 2] = [0.04, 0.095];
/// How far the hue of each of those may vary, as a share of its grain.
const MAX_HUE_SPREAD: [f32; 2] = [0.12, 0.26];
const STRONG_TINT: f32 = 0.13;
/// A blue cast is common on scanners and rare in a lumen, so it counts for less than a red one.
const BLUE_WEIGHT: f32 = 0.5;
/// A picture under both of these could be a scan that has lost its speckle to blur or compression. The hue of real
/// mucosa varies by 0.02 and more.
const FAINT_TINT: f32 = 0.08;
const SLIGHT_HUE_SPREAD: f32 = 0.015;
/// No mucosa is as grey as this, so a scanner's speckle filter may leave as little grain as this.
const PURE_GREY: f32 = 0.015;
const MIN_GRAIN_IF_PURE_GREY: f32 = 0.01;

/// The mode whose model is made for this picture; `None` if it is too dark, or both smooth and faintly tinted.
pub fn of(tiles: &Tiles) -> Option<Mode> {
    if tiles.all.iter().flatten().count() as f32 <= MIN_LIT_SHARE * tiles.all.len() as f32 {
        return None;
    }
    let tint = tiles.tint();
    let hue_spread = tiles.median(|tile| tile.tint.distance(tint));
    let grain = tiles.median(|tile| tile.grain);
    let tint_strength = tint.red.abs().max(BLUE_WEIGHT * tint.blue.abs());
    let tinted = (tint_strength / STRONG_TINT).min(1.0);
    // Squared, since a faint tint is where pale mucosa lies.
    let max_hue_spread = interpolate(MAX_HUE_SPREAD, tinted * tinted) * grain;
    let is_speckled = grain >= interpolate(MIN_GRAIN, tinted) && hue_spread <= max_hue_spread;
    let is_smoothed_scan = tint_strength.max(2.0 * hue_spread) <= PURE_GREY && grain >= MIN_GRAIN_IF_PURE_GREY;
    if is_speckled || is_smoothed_scan {
        Some(Mode::Eus)
    } else if tint_strength > FAINT_TINT || hue_spread > SLIGHT_HUE_SPREAD {
        Some(Mode::Colon)
    } else {
        None
    }
}

fn interpolate([low, high]: [f32; 2], share: f32) -> f32 {
    low + (high - low) * share
}
