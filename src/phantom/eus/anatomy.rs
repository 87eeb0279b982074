//! The tissue at any point of the scan plane. Lengths are in millimetres, from the lumen's centre.
//!
//! A tumour is joined to its layer of origin by a smooth union, which makes it taper. The other
//! layers are then laid at their usual distance from that union, so they bend over or under it.

use super::blob::Blob;
use super::lumen::Lumen;
use super::surroundings::Surroundings;
use super::tumour::{Layer, Tumour};
use super::wall::{Section, Sections};
use crate::phantom::maths::{Point, direction, length, mix, ramp};

/// How much submucosa is left on each side of a tumour that has split it.
const SPLIT_SUBMUCOSA: f32 = 0.42;
/// The distance to a tumour that is not there.
const NOWHERE: f32 = 100.0;

pub struct Anatomy<'a> {
    pub sections: &'a Sections,
    pub surroundings: &'a Surroundings,
    pub lumen: &'a Lumen,
    pub tumour: Option<(Tumour, Blob)>,
}

pub struct Tissue {
    /// In decibels, when the beam meets it squarely.
    pub echo: f32,
    /// Below the mucosal surface, as if there were no tumour; negative in the lumen.
    pub depth: f32,
    /// Turns a change in `depth` into a distance along the wall's normal.
    pub upright: f32,
    /// How far outside the wall the point is; negative inside.
    pub off_wall: f32,
    /// Likewise for the tumour.
    pub off_tumour: f32,
}

impl Anatomy<'_> {
    pub fn at(&self, point: Point) -> Tissue {
        let exact = length(point[0], point[1]).max(1e-3);
        let section = self.sections.at(direction(point));
        let off_tumour = self.tumour.as_ref().map_or(NOWHERE, |(_, outline)| outline.distance(point));
        let (mut radius, normal) = match &self.tumour {
            Some((tumour, outline)) => undisplaced(exact, section, tumour, outline, off_tumour),
            None => (exact, exact),
        };
        let mut mottle = 0.0;
        if (section.bounds[0] - 1.0..section.bounds[5] + 1.0).contains(&radius) {
            let (shift, brighter) = self.sections.grain.at(point);
            // The tumour's own outline decides its edge, so the layers lie still where they touch it.
            radius += shift * ramp(0.0, 0.7, off_tumour);
            mottle = brighter;
        }
        let depth = radius - section.bounds[0];
        let beyond = radius - section.bounds[5];
        let outside = || self.surroundings.echo(point, point.map(|at| at / exact), beyond.max(0.0));
        let water = self.lumen.water;
        let mut echo = match (depth, beyond) {
            (..-0.25, _) => water,
            (_, 0.25..) => outside(),
            (_, ..-0.25) => section.echo(radius, water, water) + mottle,
            _ => section.echo(radius, water, outside()),
        };
        if let Some((tumour, _)) = self.tumour.as_ref().filter(|(tumour, _)| off_tumour < 0.4 * tumour.margin) {
            echo = mix(echo, tumour.echo_at(point), ramp(0.4 * tumour.margin, -0.6 * tumour.margin, off_tumour));
        }
        let off_wall = (-depth).max(beyond);
        let tissue = Tissue { echo, depth: normal - section.bounds[0], upright: section.upright, off_wall, off_tumour };
        if depth < 0.0 { self.lumen.at(point, tissue) } else { tissue }
    }
}

/// The radius that the tissue at a point had before the tumour pushed it aside. The second value is
/// the same but keeps changing within the tumour's own layer, so that its slope still gives the normal.
fn undisplaced(radius: f32, section: &Section, tumour: &Tumour, outline: &Blob, off_tumour: f32) -> (f32, f32) {
    let inner = section.bounds[tumour.layer as usize];
    let outer = section.bounds[tumour.layer as usize + 1];
    let rim = if tumour.layer == Layer::Submucosa { SPLIT_SUBMUCOSA.min(outline.half_height) } else { 0.0 };
    let taper = tumour.taper * (2.0 * outline.half_height).min(6.0);
    let off_union = |off_layer: f32| {
        let (distance, tumour_share) = smooth_union(off_layer, off_tumour - rim, taper);
        distance * (1.0 + tumour.stretch * tumour_share)
    };
    let above = off_union(inner - radius);
    let below = off_union(radius - outer);
    match (above > 0.0, below > 0.0) {
        (true, _) => (inner - above, inner - above),
        (_, true) => (outer + below, outer + below),
        _ => (mix(inner, outer, above / (above + below - 1e-6)), inner - above),
    }
}

/// The distance to two shapes joined by a fillet of about `width`, and how far the second one decides it.
fn smooth_union(first: f32, second: f32, width: f32) -> (f32, f32) {
    let share = (0.5 + 0.5 * (first - second) / width).clamp(0.0, 1.0);
    (mix(first, second, share) - width * share * (1.0 - share), share)
}
