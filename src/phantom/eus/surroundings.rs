//! What lies outside the wall: streaky fat, and vessels, nodes and organs that are not to be marked.

use std::ops::Range;

use super::blob::Blob;
use super::wall::{Sections, Site};
use crate::phantom::maths::{Point, length, mix, polar, ramp};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

/// A kind of neighbour. Echoes are in decibels and lengths in millimetres.
struct Kind {
    half_height: Range<f32>,
    /// Its width over its height.
    elongation: Range<f32>,
    echo: Range<f32>,
    mottle: Range<f32>,
    is_vessel: bool,
}

const VESSEL: Kind =
    Kind { half_height: 0.7..4.5, elongation: 1.0..3.0, echo: -58.0..-42.0, mottle: 0.0..2.0, is_vessel: true };
/// A lymph node has the size and the echo of a tumour. Only its place outside the wall tells them apart.
const NODE: Kind =
    Kind { half_height: 1.2..5.5, elongation: 1.05..2.0, echo: -44.0..-24.0, mottle: 0.5..7.0, is_vessel: false };
const ORGAN: Kind =
    Kind { half_height: 7.0..14.0, elongation: 1.2..2.2, echo: -35.0..-20.0, mottle: 0.5..4.0, is_vessel: false };

pub struct Neighbour {
    pub outline: Blob,
    pub is_vessel: bool,
    echo: f32,
    mottle: f32,
    capsule: f32,
    /// The least fat that parts it from the wall.
    parting: f32,
}

/// Echoes are in decibels and lengths in millimetres.
pub struct Surroundings {
    pub neighbours: Vec<Neighbour>,
    fat: f32,
    /// What is left a few millimetres out, where a high-frequency probe sees little.
    far: f32,
    fade: f32,
    streaks: f32,
    patches: f32,
    texture: Noise,
}

impl Surroundings {
    pub fn new(random: &mut Random, sections: &Sections, site: &Site) -> Self {
        let count = random.count(0..5);
        Self {
            neighbours: (0..count).filter_map(|_| Neighbour::beside(random, sections, site)).collect(),
            fat: random.within(-30.0..-12.0),
            far: random.within(-44.0..-20.0),
            fade: random.scale(1.5..12.0),
            streaks: random.within(4.0..16.0),
            patches: random.within(4.0..13.0),
            texture: random.noise(),
        }
    }

    /// The echo at a point `beyond` the serosa, in the unit direction `outward` from the lumen's centre.
    pub fn echo(&self, point: Point, outward: Point, beyond: f32) -> f32 {
        let patch = self.texture.rough(0.25 * point[0], 0.25 * point[1]);
        // Planes of fascia run roughly along the wall.
        let plane = beyond + 1.5 * patch;
        let streak = self.texture.variant(2).at(3.0 * outward[0] + 1.2 * plane, 3.0 * outward[1] + 0.2 * point[0]);
        let fat = mix(self.far, self.fat, self.fade / (self.fade + beyond * beyond / self.fade));
        let ground = fat + self.patches * patch + self.streaks * streak * streak.abs();
        self.neighbours.iter().fold(ground, |echo, neighbour| neighbour.over(echo, point, beyond))
    }
}

impl Neighbour {
    /// A mass right behind the site. Through an endoscope, the bulge that it makes looks like a tumour's.
    pub fn pressing(random: &mut Random, sections: &Sections, site: &Site) -> Self {
        let half_height = site.half_width / random.within(NODE.elongation);
        let radius = sections.at(site.angle).bounds[5] + half_height;
        Self::new(random, &NODE, site.angle, radius, [site.half_width, half_height])
    }

    /// `None` if the only room for it is where a tumour lies.
    fn beside(random: &mut Random, sections: &Sections, site: &Site) -> Option<Self> {
        let kind = match random.within(0.0..1.0) {
            ..0.35 => VESSEL,
            ..0.8 => NODE,
            _ => ORGAN,
        };
        let half_height = random.scale(kind.half_height.clone());
        let half_width = half_height * random.within(kind.elongation.clone());
        let beyond = half_height + random.scale(0.3..5.0);
        let angle = site.beside(random, sections.at(site.angle).bounds[5] + beyond, half_width)?;
        let radius = sections.at(angle).bounds[5] + beyond;
        Some(Self::new(random, &kind, angle, radius, [half_width, half_height]))
    }

    fn new(random: &mut Random, kind: &Kind, angle: f32, radius: f32, [half_width, half_height]: [f32; 2]) -> Self {
        let outline = Blob {
            centre: polar(angle, radius),
            up: polar(angle + random.either_way(0.3), 1.0),
            half_width,
            half_height,
            bend: 0.0,
            lobes: 0.08,
            shape: random.noise(),
        };
        Self {
            outline,
            is_vessel: kind.is_vessel,
            echo: random.within(kind.echo.clone()),
            mottle: random.within(kind.mottle.clone()),
            capsule: random.within(0.0..10.0),
            parting: random.within(0.2..0.8),
        }
    }

    fn over(&self, ground: f32, point: Point, beyond: f32) -> f32 {
        let Blob { centre, half_width, shape, .. } = self.outline;
        if length(point[0] - centre[0], point[1] - centre[1]) > 1.1 * half_width + 1.0 {
            return ground;
        }
        let outside = self.outline.distance(point).max(self.parting - beyond);
        let own = self.echo + self.mottle * shape.variant(1).rough(0.6 * point[0], 0.6 * point[1]);
        mix(ground + self.capsule * ramp(0.9, 0.2, outside), own, ramp(0.2, -0.3, outside))
    }
}
