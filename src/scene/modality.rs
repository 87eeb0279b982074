//! Tells ultrasound from an optical picture.
//!
//! A scan is speckle in a single tint; mucosa is smooth and its hue varies. Neither sign is enough alone, since
//! scanners offer sepia and blue, and mucosa can be pale or wet with highlights.

use std::time::Duration;

use super::tiles::{Tile, Tiles, Tint, median};
use crate::model::card::Mode;
use crate::time::Timestamp;

/// With less of the frame lit than this, there is too little to judge.
const MIN_LIT_SHARE: f32 = 0.03;
/// The grain that a scan needs if it is grey, and if it is strongly tinted. Real scans mostly have over 0.1, and
/// mucosa about 0.04.
const MIN_GRAIN: [f32; 2] = [0.04, 0.095];
/// How far the hue of each of those may vary, as a share of its grain.
const MAX_HUE_SPREAD: [f32; 2] = [0.12, 0.26];
/// By how many levels the colours of two tiles of one brightness may differ. Tinted real scans reach 1.1 after JPEG
/// compression. Mucosa has about 9, and 2.5 if it is very pale or dark.
const MAX_SCATTER_LEVELS: f32 = 1.4;
const STRONG_TINT: f32 = 0.13;
/// Dye and narrow-band light are stronger than any scanner's tint.
const MAX_SCANNER_TINT: f32 = 0.4;
/// Sepia lacks blue by at least this share of its extra red. Pale mucosa, with this much red, is pink instead.
const MIN_SEPIA_YELLOW: f32 = 0.7;
const MIN_PINK: f32 = 0.05;
/// A blue cast is common on scanners and rare in a lumen, so it counts for less than a red one.
const BLUE_WEIGHT: f32 = 0.5;
/// A picture under both of these could be a scan that has lost its speckle to blur or compression. The hue of real
/// mucosa varies by 0.02 and more.
const FAINT_TINT: f32 = 0.08;
const SLIGHT_HUE_SPREAD: f32 = 0.015;
/// No mucosa is as grey as this, so a scanner's speckle filter may leave as little grain as this.
const PURE_GREY: f32 = 0.015;
const MIN_GRAIN_IF_PURE_GREY: f32 = 0.01;
/// A capture device or a codec that is one code out in its chroma gives grey a cast of up to this many levels.
const MAX_CAST_LEVELS: f32 = 3.5;
const MAX_CAST_SPREAD_LEVELS: f32 = 0.5;

/// How long the other modality must be seen before it counts: two surveys, even if the second is a frame early.
const SWITCH_AFTER: Duration = Duration::from_millis(60);
/// The same if the picture has stayed in its place, and the sign is only its grain and its tint.
const SWITCH_IN_PLACE_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appearance {
    GreyScan,
    /// Sharpened mucosa can look like this.
    TintedScan,
    /// So can a tinted scan that has little speckle.
    Optical,
}

impl Appearance {
    /// `None` if the picture is too dark, or both smooth and faintly tinted.
    pub fn of(tiles: &Tiles) -> Option<Self> {
        let picture: Vec<Tile> = tiles.all.iter().flatten().copied().collect();
        if picture.len() as f32 <= MIN_LIT_SHARE * tiles.all.len() as f32 { None } else { Self::of_picture(&picture) }
    }

    fn of_picture(picture: &[Tile]) -> Option<Self> {
        let Tile { tint, grain, .. } = Tile::median(picture.iter().copied());
        let hue_spread = median(picture.iter().map(|tile| tile.tint.distance(tint)));
        let tint_strength = strength(tint);
        let tinted = (tint_strength / STRONG_TINT).min(1.0);
        // Squared, since a faint tint is where pale mucosa lies.
        let max_hue_spread = interpolate(MAX_HUE_SPREAD, tinted * tinted) * grain;
        let is_pure_grey = tint_strength.max(2.0 * hue_spread) <= PURE_GREY;
        if (is_pure_grey && grain >= MIN_GRAIN_IF_PURE_GREY)
            || (grain >= MIN_GRAIN[0] && is_grey_but_for_a_cast(picture))
        {
            Some(Self::GreyScan)
        } else if grain >= interpolate(MIN_GRAIN, tinted)
            && hue_spread <= max_hue_spread
            && has_scanners_tint(picture, tint)
        {
            Some(Self::TintedScan)
        } else if tint_strength > FAINT_TINT || hue_spread > SLIGHT_HUE_SPREAD {
            Some(Self::Optical)
        } else {
            None
        }
    }

    /// The mode whose model is made for such a picture.
    pub fn mode(self) -> Mode {
        if self == Self::Optical { Mode::Colon } else { Mode::Eus }
    }
}

fn strength(tint: Tint) -> f32 {
    tint.red.abs().max(BLUE_WEIGHT * tint.blue.abs())
}

/// A cast is the same few levels in every tile, so in a dark scan it looks like a hue that varies.
fn is_grey_but_for_a_cast(picture: &[Tile]) -> bool {
    let levels: Vec<Tint> = picture.iter().map(Tile::tint_in_levels).collect();
    let cast = Tint::median(&levels);
    let spread = median(levels.iter().map(|tile| tile.distance(cast)));
    cast.distance(Tint::default()) <= MAX_CAST_LEVELS && spread <= MAX_CAST_SPREAD_LEVELS
}

/// A scanner tints by a look-up table, so tiles of the same brightness have the same tint. Sharpening gives mucosa
/// the grain of a scan, but not that.
fn has_scanners_tint(picture: &[Tile], tint: Tint) -> bool {
    let mut tiles = picture.to_vec();
    tiles.sort_unstable_by(|a, b| a.brightness.total_cmp(&b.brightness));
    let scatter = median(tiles.windows(2).map(|pair| pair[0].tint.distance(pair[1].tint) * pair[1].brightness));
    let is_pink = tint.red > MIN_PINK && tint.blue > -MIN_SEPIA_YELLOW * tint.red;
    scatter <= MAX_SCATTER_LEVELS && strength(tint) <= MAX_SCANNER_TINT && !is_pink
}

pub fn is_scan(picture: &[Tile]) -> bool {
    Appearance::of_picture(picture).is_some_and(|appearance| appearance.mode() == Mode::Eus)
}

fn interpolate([low, high]: [f32; 2], share: f32) -> f32 {
    low + (high - low) * share
}

/// Holds a video's modality steady.
#[derive(Debug, Default)]
pub struct ModalityTracker {
    held: Option<Appearance>,
    /// Since when every survey has seen the other modality.
    other_since: Option<Timestamp>,
}

impl ModalityTracker {
    pub fn mode(&self) -> Option<Mode> {
        self.held.map(Appearance::mode)
    }

    /// Another source seldom puts its picture where the last one was, and `is_in_place` says whether this one has.
    /// Returns whether the modality has changed.
    pub fn observe(&mut self, now: Timestamp, seen: Option<Appearance>, is_in_place: bool) -> bool {
        if seen.is_none() || seen.map(Appearance::mode) == self.mode() {
            self.held = seen.or(self.held);
            self.other_since = None;
            return false;
        }
        let is_doubtful = is_in_place && [seen, self.held].contains(&Some(Appearance::TintedScan));
        let wait = if is_doubtful { SWITCH_IN_PLACE_AFTER } else { SWITCH_AFTER };
        let since = *self.other_since.get_or_insert(now);
        if self.held.is_some() && now.since(since) < wait {
            return false;
        }
        *self = Self { held: seen, other_since: None };
        true
    }
}
