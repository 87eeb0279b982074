//! Tells ultrasound from an optical picture.
//!
//! A scan is speckle in a single tint; mucosa is smooth and its hue wanders. Neither sign is enough alone, since
//! scanners offer sepia and blue, and mucosa can be pale or wet with highlights.

use super::tiles::Tiles;
use crate::model::card::Mode;

/// With less of the frame lit than this, there is too little to judge.
const MIN_SHARE: f32 = 0.03;
/// The grain that a scan needs if it is grey, and if it is strongly tinted. Real scans mostly have over 0.1, and
/// mucosa about 0.04.
const MIN_GRAIN: [f32; 2] = [0.04, 0.095];
/// How far the hue of each may wander, as a share of its grain.
const MAX_WANDER: [f32; 2] = [0.12, 0.26];
const STRONG_TINT: f32 = 0.13;
/// A picture under both of these could be a scan that has lost its speckle to blur or compression. The hue of real
/// mucosa wanders by 0.02 and more.
const FAINT_TINT: f32 = 0.08;
const SLIGHT_WANDER: f32 = 0.015;
/// No mucosa is as grey as this, so a scanner's speckle filter may leave as little grain as this.
const PURE_GREY: f32 = 0.015;
const TRACE_OF_GRAIN: f32 = 0.01;

/// The mode whose model is made for this picture; `None` if it is too dark, or both smooth and faintly tinted.
pub fn of(tiles: &Tiles) -> Option<Mode> {
    if tiles.all.iter().flatten().count() as f32 <= MIN_SHARE * tiles.all.len() as f32 {
        return None;
    }
    let tint = tiles.tint();
    let wander = tiles.median(|tile| tile.tint.distance(tint));
    let grain = tiles.median(|tile| tile.grain);
    // A blue cast is common on scanners and rare in a lumen, so it counts for less.
    let strength = tint.red.abs().max(tint.blue.abs() / 2.0);
    let tinted = (strength / STRONG_TINT).min(1.0);
    let between = |[low, high]: [f32; 2], share: f32| low + (high - low) * share;
    let is_smoothed_scan = strength.max(2.0 * wander) <= PURE_GREY && grain >= TRACE_OF_GRAIN;
    // Squared, since a faint tint is where pale mucosa lies.
    let is_speckled = grain >= between(MIN_GRAIN, tinted) && wander <= between(MAX_WANDER, tinted * tinted) * grain;
    if is_speckled || is_smoothed_scan {
        Some(Mode::Eus)
    } else {
        (strength > FAINT_TINT || wander > SLIGHT_WANDER).then_some(Mode::Colon)
    }
}
