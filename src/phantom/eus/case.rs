//! One examination frozen at its best view: a patient, an instrument, its settings and a place for it.

use std::ops::Range;

use super::anatomy::Anatomy;
use super::display::{Display, Framing, Palette};
use super::instrument::{DOWN, Fan, Instrument};
use super::lumen::Lumen;
use super::marks::Annotator;
use super::probe::Probe;
use super::receiver::Receiver;
use super::scanner::Scanner;
use super::surroundings::{Neighbour, Surroundings};
use super::tumour::{Layer, Tumour};
use super::wall::{Sections, Site, Stretch, Wall};
use crate::phantom::maths::{Point, direction, length, polar};
use crate::phantom::random::Random;
use crate::phantom::{NORMAL_SHARE, Still};

/// What varies most between patients. Lengths are in millimetres.
struct Variety {
    lumen_radius: Range<f32>,
    wall: Range<f32>,
    tumour: Range<f32>,
    /// The tumour's width over half the picture's side. An endoscopist zooms to suit it.
    tumour_in_view: Range<f32>,
    /// The echo of the water, in decibels.
    water: Range<f32>,
    aspect: Range<f32>,
}

const VARIETY: Variety = Variety {
    lumen_radius: 5.0..38.0,
    wall: 2.2..4.5,
    tumour: 3.0..25.0,
    tumour_in_view: 0.19..1.05,
    water: -52.0..-40.0,
    aspect: 0.85..1.4,
};

/// The share of pictures that have each difficulty.
struct Odds {
    /// The layers barely separate, even at the site.
    murky: f32,
    /// The tumour's echo is near that of the wall, and its edge is soft.
    faint: f32,
    /// Part of the wall is cut at a slant, and looks thickened.
    oblique: f32,
    /// Bubbles are left on the site.
    unwashed: f32,
    /// Among those with no tumour: a mass outside the wall pushes it into the lumen.
    compressed: f32,
}

const ODDS: Odds = Odds { murky: 0.22, faint: 0.15, oblique: 0.35, unwashed: 0.25, compressed: 0.4 };
/// The side of a square still, in pixels; other shapes have the same area.
const SIDE: f32 = 384.0;

pub struct Case {
    pub tumour: Option<Tumour>,
    pub instrument: Instrument,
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
        let instrument = Instrument::random(&mut random);
        let specification = instrument.specification();
        let depth = random.scale(specification.depth);
        let half_view = depth * specification.half_view;

        let narrowest = VARIETY.tumour.start.max(VARIETY.tumour_in_view.start * half_view);
        let widest = VARIETY.tumour.end.min(VARIETY.tumour_in_view.end * half_view);
        let width = random.scale(narrowest..widest);
        let tallest = 0.62 * (half_view - specification.tip.start);
        let mut tumour = Tumour::new(&mut random, layer, width, tallest);
        if random.chance(ODDS.faint) {
            tumour.fade(&mut random);
        }
        if instrument == Instrument::Linear {
            tumour.angle = DOWN + random.either_way(0.2);
        }

        let clarity = if random.chance(ODDS.murky) { random.within(0.35..0.7) } else { random.within(0.75..1.0) };
        let site =
            Site { angle: tumour.angle, half_width: width / 2.0, is_taken: present, taut: f32::from(present), clarity };
        let thickness = (half_view * random.within(0.14..0.22)).clamp(VARIETY.wall.start, VARIETY.wall.end);
        let radius = random.scale(VARIETY.lumen_radius).max(0.65 * width).max(2.0 * specification.tip.end);
        let wall = difficult_wall(&mut random, radius, thickness, &site);
        Self { tumour: present.then_some(tumour), instrument, depth, wall, site, random }
    }

    pub fn still(mut self) -> Still {
        let mut probe = Probe::new(&mut self.random, self.instrument, self.depth);
        let water = self.random.within(VARIETY.water);
        loop {
            let sections = self.wall.sections(&self.site);
            let mut surroundings = Surroundings::new(&mut self.random, &sections, &self.site);
            if self.wall.dent.is_some() {
                surroundings.neighbours.push(Neighbour::pressing(&mut self.random, &sections, &self.site));
            }
            let lumen = Lumen::new(&mut self.random, water, &sections, &self.site);
            let tumour = self.tumour.map(|tumour| (tumour, tumour.outline(sections.at(tumour.angle), 1.0)));
            let anatomy = Anatomy { sections: &sections, surroundings: &surroundings, lumen: &lumen, tumour };
            let (target, half_height) = self.target(&anatomy, &sections);
            let Some(position) = self.place(&anatomy, target, half_height, probe.radius) else {
                // No room for the probe: put in more water. A wide enough lumen always has room.
                self.wall.radius *= 1.25;
                continue;
            };
            let offset = [target[0] - position[0], target[1] - position[1]];
            let half_angle = (self.site.half_width + 2.0).atan2(length(offset[0], offset[1]));
            probe.wash(direction(offset), half_angle);
            if self.random.chance(ODDS.unwashed) {
                probe.leave_bubble(&mut self.random, direction(offset), half_angle);
            }
            let framing = match self.instrument {
                Instrument::MiniProbe | Instrument::Radial => self.frame_turn(offset),
                Instrument::Linear => self.frame_sector(probe.radius),
            };
            let receiver = Receiver::new(&mut self.random, water);
            let scanner = Scanner { probe, receiver, display: Display::new(framing, Palette::new(&mut self.random)) };
            let mut still = scanner.scan(&anatomy, position, 0.0);
            let mut annotator = Annotator { image: &mut still.image, framing: &framing, probe: position };
            if self.random.chance(self.instrument.specification().doppler) {
                annotator.doppler(&anatomy, target, &mut self.random);
            }
            annotator.scatter(&anatomy, &mut self.random);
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
        let water_path = self.instrument.specification().water_path * self.depth;
        let furthest = (0.86 * self.depth - half_height).min(nearest + water_path).max(nearest + 3.0);
        let aslant = if self.instrument == Instrument::Linear { 0.35 } else { 0.55 };
        (0..TRIES).find_map(|_| {
            let back = polar(self.site.angle + self.random.either_way(aslant), self.random.within(nearest..furthest));
            let position = [target[0] - back[0], target[1] - back[1]];
            (anatomy.at(position).depth < -(sheath + 0.3)).then_some(position)
        })
    }

    fn picture_size(&mut self) -> [f32; 2] {
        let aspect = self.random.scale(VARIETY.aspect).sqrt();
        [SIDE * aspect, SIDE / aspect].map(f32::round)
    }

    /// A round scan centred on the probe, or a crop that fills the rectangle and leans towards the target.
    fn frame_turn(&mut self, target: Point) -> Framing {
        let size = self.picture_size();
        let pixels_per_mm = size[0].min(size[1]) / 2.0 / self.depth;
        let round = self.random.chance(0.35);
        let lean = if round || self.random.chance(0.5) { 0.0 } else { self.random.within(0.1..0.7) };
        Framing {
            width: size[0] as u32,
            height: size[1] as u32,
            centre: [0, 1].map(|axis| size[axis] / 2.0 - lean * target[axis] * pixels_per_mm),
            pixels_per_mm,
            circle: round.then(|| self.depth * pixels_per_mm * self.random.within(0.99..1.2)),
            fan: Fan::Turn,
        }
    }

    /// A sector that hangs from the top of the picture, where the ends of the array lie.
    fn frame_sector(&mut self, tip: f32) -> Framing {
        let size = self.picture_size();
        let half_angle = self.random.within(0.95..1.55);
        let above_picture = tip * half_angle.cos();
        let pixels_per_mm = size[1] / (self.depth - above_picture);
        Framing {
            width: size[0] as u32,
            height: size[1] as u32,
            centre: [size[0] / 2.0, -above_picture * pixels_per_mm],
            pixels_per_mm,
            circle: Some(self.depth * pixels_per_mm * self.random.within(1.0..1.2)),
            fan: Fan::Sector { half_angle },
        }
    }
}

/// A wall that may have a stretch cut at a slant, and a dent from outside.
fn difficult_wall(random: &mut Random, radius: f32, thickness: f32, site: &Site) -> Wall {
    let mut wall = Wall::new(random, radius, thickness);
    wall.softness = random.scale(0.16..0.45);
    if random.chance(ODDS.oblique) {
        let half_width = random.within(4.0..10.0);
        let amount = random.within(0.6..1.8);
        wall.oblique = site.beside(random, radius, half_width).map(|angle| Stretch { angle, half_width, amount });
    }
    if !site.is_taken && random.chance(ODDS.compressed) {
        let amount = site.half_width * random.within(0.3..0.7);
        wall.dent = Some(Stretch { angle: site.angle, half_width: 1.7 * site.half_width + 2.0, amount });
    }
    wall
}
