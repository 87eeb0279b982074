//! One examination frozen at its best view: a patient, a scanner's settings and a place for the probe.

use std::ops::Range;

use super::anatomy::Anatomy;
use super::display::{Display, Framing, Palette};
use super::marks::Annotator;
use super::probe::Probe;
use super::receiver::Receiver;
use super::scanner::Scanner;
use super::surroundings::Surroundings;
use super::tumour::{Layer, Tumour};
use super::wall::{Sections, Site, Wall};
use crate::phantom::maths::{Point, direction, length, polar};
use crate::phantom::random::Random;
use crate::phantom::{NORMAL_SHARE, Still};

/// What varies most between examinations. Lengths are in millimetres.
struct Variety {
    /// From the probe to the nearer edge of the picture.
    depth: Range<f32>,
    lumen_radius: Range<f32>,
    wall: Range<f32>,
    tumour: Range<f32>,
    /// The echo of the water, in decibels.
    water: Range<f32>,
    aspect: Range<f32>,
    /// The share of pictures in which the layers barely separate even at the tumour.
    murky: f32,
}

const VARIETY: Variety = Variety {
    depth: 14.0..29.0,
    lumen_radius: 5.0..38.0,
    wall: 2.2..4.0,
    tumour: 4.0..25.0,
    water: -52.0..-40.0,
    aspect: 0.85..1.4,
    murky: 0.12,
};
/// The side of a square still, in pixels; other shapes have the same area.
const SIDE: f32 = 384.0;

pub struct Case {
    pub tumour: Option<Tumour>,
    depth: f32,
    wall: Wall,
    site: Site,
    random: Random,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let present = !random.chance(NORMAL_SHARE);
        let layer = Layer::random(&mut random);
        let depth = random.scale(VARIETY.depth);
        // An endoscopist zooms in on a small tumour or a thin wall, and out from a large one.
        let width = random.scale(VARIETY.tumour.start.max(0.26 * depth)..VARIETY.tumour.end.min(1.05 * depth));
        let thickness = (depth * random.within(0.14..0.22)).clamp(VARIETY.wall.start, VARIETY.wall.end);
        let tumour = Tumour::new(&mut random, layer, width, 0.62 * depth);
        let radius = random.scale(VARIETY.lumen_radius).max(0.65 * width);
        let wall = Wall::new(&mut random, radius, thickness);
        let clarity = if random.chance(VARIETY.murky) { random.within(0.35..0.7) } else { random.within(0.8..1.0) };
        let site = Site { angle: tumour.angle, half_width: width / 2.0, taut: f32::from(present), clarity };
        Self { tumour: present.then_some(tumour), depth, wall, site, random }
    }

    pub fn still(mut self) -> Still {
        let mut probe = Probe::new(&mut self.random, self.depth);
        let water = self.random.within(VARIETY.water);
        loop {
            let sections = self.wall.sections(&self.site);
            let surroundings = Surroundings::new(&mut self.random, &sections, &self.site);
            let tumour = self.tumour.map(|tumour| (tumour, tumour.outline(sections.at(tumour.angle), 1.0)));
            let anatomy = Anatomy { sections: &sections, surroundings: &surroundings, tumour, water };
            let (target, half_height) = self.target(&anatomy, &sections);
            let Some(position) = self.place(&anatomy, target, half_height, probe.radius) else {
                // No room for the probe: put in more water. A wide enough lumen always has room.
                self.wall.radius *= 1.25;
                continue;
            };
            let offset = [target[0] - position[0], target[1] - position[1]];
            probe.wash(direction(offset), (self.site.half_width + 2.0).atan2(length(offset[0], offset[1])));
            let framing = self.frame(offset);
            let receiver = Receiver::new(&mut self.random, water);
            let scanner = Scanner { probe, receiver, display: Display::new(framing, Palette::new(&mut self.random)) };
            let mut still = scanner.scan(&anatomy, position, 0.0);
            Annotator { image: &mut still.image, framing: &framing, probe: position }
                .scatter(&anatomy, &mut self.random);
            return still;
        }
    }

    /// The middle of what is being examined, and half its height.
    fn target(&self, anatomy: &Anatomy, sections: &Sections) -> (Point, f32) {
        let wall = (polar(self.site.angle, sections.at(self.site.angle).bounds[3]), 1.0);
        anatomy.tumour.map_or(wall, |(_, outline)| (outline.centre, outline.half_height))
    }

    /// Looks for a place in the water that faces the target and keeps its far side in view.
    fn place(&mut self, anatomy: &Anatomy, target: Point, half_height: f32, sheath: f32) -> Option<Point> {
        const TRIES: usize = 12;
        let nearest = half_height + sheath + 1.8;
        let furthest = (0.86 * self.depth - half_height).min(nearest + 0.5 * self.depth).max(nearest + 3.0);
        (0..TRIES).find_map(|_| {
            let back = polar(self.site.angle + self.random.either_way(0.55), self.random.within(nearest..furthest));
            let position = [target[0] - back[0], target[1] - back[1]];
            (anatomy.at(position).depth < -(sheath + 0.3)).then_some(position)
        })
    }

    /// A round scan centred on the probe, or a crop that fills the rectangle and leans towards the target.
    fn frame(&mut self, target: Point) -> Framing {
        let aspect = self.random.scale(VARIETY.aspect).sqrt();
        let size = [SIDE * aspect, SIDE / aspect].map(f32::round);
        let pixels_per_mm = size[0].min(size[1]) / 2.0 / self.depth;
        let round = self.random.chance(0.35);
        let lean = if round || self.random.chance(0.5) { 0.0 } else { self.random.within(0.1..0.7) };
        Framing {
            width: size[0] as u32,
            height: size[1] as u32,
            centre: [0, 1].map(|axis| size[axis] / 2.0 - lean * target[axis] * pixels_per_mm),
            pixels_per_mm,
            circle: round.then(|| self.depth * pixels_per_mm * self.random.within(0.99..1.2)),
        }
    }
}
