//! A probe drawn along the gut, past one tumour after another.

use std::f32::consts::TAU;

use super::anatomy::Anatomy;
use super::display::{Display, Framing, Palette};
use super::instrument::{Fan, Instrument};
use super::lumen::Lumen;
use super::marks::Annotator;
use super::probe::Probe;
use super::receiver::Receiver;
use super::scanner::Scanner;
use super::surroundings::Surroundings;
use super::tumour::{Layer, Tumour};
use super::wall::{Site, Wall};
use crate::phantom::maths::{polar, ramp};
use crate::phantom::random::Random;
use crate::phantom::{Scene, Still};

/// Times are in seconds and lengths in millimetres.
struct Pass {
    period: f32,
    /// When in each period the scan plane first cuts the tumour, and for how long.
    enters: f32,
    stays: f32,
    /// How long the cut takes to reach the tumour's full size.
    swells: f32,
    breath: f32,
    depth: f32,
    lumen_radius: f32,
    wall: f32,
    drift: f32,
    /// The echo of the water, in decibels.
    water: f32,
}

const PASS: Pass = Pass {
    period: 3.5,
    enters: 1.0,
    stays: 2.4,
    swells: 0.3,
    breath: 4.3,
    depth: 18.0,
    lumen_radius: 9.0,
    wall: 3.5,
    drift: 0.6,
    water: -47.0,
};

/// No tumour for the first second, then one for 2.4 s in every 3.5 s: from MM, SM and PM in turn.
pub struct Live {
    scanner: Scanner,
    wall: Wall,
    surroundings: Surroundings,
    tumours: [Tumour; 3],
    site: Site,
}

impl Live {
    /// A side of zero counts as one pixel.
    pub fn new(seed: u64, width: u32, height: u32) -> Self {
        let (width, height) = (width.max(1), height.max(1));
        let mut random = Random::new(seed);
        let site = Site { angle: random.angle(), half_width: 5.0, is_taken: true, taut: 0.0, clarity: 1.0 };
        // The settings of a good view, where a still may have any.
        let mut wall = Wall::new(&mut random, PASS.lumen_radius, PASS.wall);
        wall.oval = 0.08;
        wall.fold_height = 2.2;
        wall.clarity = 0.7;
        let mut probe = Probe::new(&mut random, Instrument::MiniProbe, PASS.depth);
        probe.radius = 1.1;
        probe.attenuation = 1.0;
        probe.spreading = 0.2;
        probe.glancing = 11.0;
        probe.wash(site.angle, TAU / 4.0);
        let mut receiver = Receiver::new(&mut random, PASS.water);
        receiver.black = PASS.water - 7.0;
        receiver.white = -6.0;
        receiver.smoothing = 0.2;
        let tumours = Layer::ALL.map(|layer| {
            let width = random.within(8.0..10.5);
            let mut tumour = Tumour::new(&mut random, layer, width, 6.0);
            tumour.angle = site.angle;
            tumour.bulge = tumour.bulge.clamp(0.3, 0.7);
            tumour.echo = tumour.echo.min(-32.0);
            tumour.attenuation = tumour.attenuation.min(0.5);
            tumour
        });
        let radius = width.min(height) as f32 / 2.0;
        let centre = [width as f32 / 2.0, height as f32 / 2.0];
        let framing =
            Framing { width, height, centre, pixels_per_mm: radius / PASS.depth, circle: None, fan: Fan::Turn };
        let scanner = Scanner { probe, receiver, display: Display::new(framing, Palette::new(&mut random)) };
        let surroundings = Surroundings::new(&mut random, &wall.sections(&site), &site);
        Self { scanner, wall, surroundings, tumours, site }
    }
}

impl Scene for Live {
    fn picture(&mut self, seconds: f32) -> Still {
        let tumour = self.tumours[(seconds / PASS.period) as usize % self.tumours.len()];
        let within = seconds.rem_euclid(PASS.period) - PASS.enters;
        let cut = ramp(0.0, PASS.swells, within.min(PASS.stays - within)).sqrt();
        let mut sections = self.wall.sections(&Site { taut: cut, ..self.site });
        sections.widen(0.35 * (TAU * seconds / PASS.breath).sin());
        let anatomy = Anatomy {
            sections: &sections,
            surroundings: &self.surroundings,
            lumen: &Lumen::clear(PASS.water),
            tumour: (cut > 0.05).then(|| (tumour, tumour.outline(sections.at(tumour.angle), cut))),
        };
        let [x, y] = polar(self.site.angle, -0.8);
        let position = [x + PASS.drift * (0.9 * seconds).sin(), y + PASS.drift * (1.3 * seconds).cos()];
        let mut still = self.scanner.scan(&anatomy, position, seconds);
        let framing = &self.scanner.display.framing;
        Annotator { image: &mut still.image, framing, probe: position }.scale([4.0, framing.height as f32 - 5.0], 2.0);
        still
    }
}
