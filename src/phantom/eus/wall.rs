//! The five layers of the gut wall, round a lumen centred on the origin.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

use crate::phantom::maths::{Point, angle_between, hill, length, mix, ramp};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

/// From the lumen outward: interface, deep mucosa, submucosa, muscularis propria, serosa.
/// Each has its share of the wall's thickness and its echo in decibels.
const LAYERS: [(Range<f32>, Range<f32>); 5] = [
    (0.11..0.16, -13.0..-3.0),
    (0.17..0.25, -36.0..-26.0),
    (0.24..0.34, -12.0..-4.0),
    (0.22..0.33, -40.0..-29.0),
    (0.11..0.16, -14.0..-5.0),
];
/// What the layers blur into where they do not separate.
const MERGED_ECHO: f32 = -17.0;
/// The softness of a well-focused wall.
const CRISP: f32 = 0.16;
/// The furthest that a decoy lies from its first free place beside the site, in millimetres.
const DECOY_SPREAD: f32 = 14.0;
/// Sections round the lumen: enough that the nearest one will do, even round a full stomach.
const SECTIONS: usize = 2048;

/// Lengths are in millimetres.
#[derive(Clone, Copy)]
pub struct Wall {
    pub radius: f32,
    pub oval: f32,
    pub fold_height: f32,
    /// How well the layers separate away from the site, from 0 to 1.
    pub clarity: f32,
    /// The distance that one layer takes to give way to the next.
    pub softness: f32,
    /// Where the scan cuts it at a slant. The amount is the share by which it looks thicker.
    pub oblique: Option<Stretch>,
    /// Where something outside pushes it in. The amount is how far.
    pub dent: Option<Stretch>,
    thicknesses: [f32; 5],
    echoes: [f32; 5],
    long_axis: f32,
    fold_width: f32,
    /// How much of each fold the outer muscle follows. The submucosa fills the rest.
    fold_depth: f32,
    grain: Grain,
    shape: Noise,
}

/// A change to part of the wall, which fades out to both sides.
#[derive(Clone, Copy)]
pub struct Stretch {
    pub angle: f32,
    pub half_width: f32,
    pub amount: f32,
}

/// The stretch of wall that the endoscopist has worked to show well, tumour or not.
#[derive(Clone, Copy)]
pub struct Site {
    pub angle: f32,
    pub half_width: f32,
    /// A tumour lies there, so nothing else may.
    pub is_taken: bool,
    /// How far a tumour has pulled its folds flat, from 0 to 1.
    pub taut: f32,
    pub clarity: f32,
}

/// The wall in one direction from the lumen's centre.
#[derive(Clone, Copy)]
pub struct Section {
    /// The radii at which the layers begin, and at which the last one ends.
    pub bounds: [f32; 6],
    /// The cosine between the wall's normal and the radius.
    pub upright: f32,
    softness: f32,
    echoes: [f32; 5],
}

/// The fine unevenness of living tissue, which keeps the layers from looking ruled.
#[derive(Clone, Copy)]
pub struct Grain {
    roughness: f32,
    mottle: f32,
    texture: Noise,
}

pub struct Sections {
    all: Vec<Section>,
    pub grain: Grain,
}

impl Site {
    /// An angle near the site for something of `half_width` that lies `radius` from the lumen's centre. `None` if it
    /// would overlap the tumour.
    pub fn beside(&self, random: &mut Random, radius: f32, half_width: f32) -> Option<f32> {
        let clearance = if self.is_taken { self.half_width + half_width + 1.5 } else { 0.0 };
        let spread = random.either_way(DECOY_SPREAD);
        let angle = self.angle + (clearance.copysign(spread) + spread) / radius;
        (angle_between(angle, self.angle) * radius >= clearance).then_some(angle.rem_euclid(TAU))
    }
}

impl Grain {
    /// How far the layers are shifted at a point, and by how many decibels they are brighter.
    pub fn at(&self, [x, y]: Point) -> (f32, f32) {
        let mottle = self.texture.variant(1).at(0.9 * x + 0.7 * y, 0.9 * y - 0.7 * x);
        (self.roughness * self.texture.at(1.1 * x, 1.1 * y), self.mottle * mottle)
    }
}

impl Wall {
    pub fn new(random: &mut Random, radius: f32, thickness: f32) -> Self {
        let shares = LAYERS.map(|(share, _)| random.within(share));
        Self {
            radius,
            oval: random.within(0.0..0.28),
            fold_height: if random.chance(0.7) { random.within(1.0..6.0) } else { random.within(0.0..1.0) },
            clarity: random.within(0.0..0.9),
            softness: CRISP,
            oblique: None,
            dent: None,
            thicknesses: shares.map(|share| thickness * share / shares.iter().sum::<f32>()),
            echoes: LAYERS.map(|(_, echo)| random.within(echo)),
            long_axis: random.angle(),
            fold_width: random.within(2.6..6.0),
            fold_depth: random.within(0.1..0.9),
            grain: Grain {
                roughness: random.within(0.05..0.3),
                mottle: random.within(2.0..8.0),
                texture: random.noise(),
            },
            shape: random.noise(),
        }
    }

    pub fn sections(&self, site: &Site) -> Sections {
        let step = TAU / SECTIONS as f32;
        let mut before = self.surface(-step, site).0;
        let section = |index: usize| {
            let angle = index as f32 * step;
            let (surface, fold) = self.surface(angle, site);
            let slant = length(1.0, (surface - std::mem::replace(&mut before, surface)) / (step * surface));
            self.section(angle, site, surface, fold, slant)
        };
        Sections { all: (0..SECTIONS).map(section).collect(), grain: self.grain }
    }

    /// A field along the wall with features of the given length.
    fn along(&self, variant: u32, angle: f32, feature: f32) -> f32 {
        self.shape.variant(variant).round(angle, TAU * self.radius / feature)
    }

    /// How much of a stretch's amount applies at an angle.
    fn amount(&self, stretch: Option<Stretch>, angle: f32) -> f32 {
        stretch.map_or(0.0, |it| it.amount * hill(angle_between(angle, it.angle) * self.radius / it.half_width))
    }

    /// 1 at the site, falling to 0 away from it.
    fn nearness(&self, angle: f32, site: &Site) -> f32 {
        let away = angle_between(angle, site.angle) * self.radius;
        ramp((site.half_width + 8.0).min(PI * self.radius), (site.half_width + 2.5).min(2.0 * self.radius), away)
    }

    /// The radius of the mucosal surface, and the height of the fold there.
    fn surface(&self, angle: f32, site: &Site) -> (f32, f32) {
        let oval = self.oval * ((2.0 * (angle - self.long_axis)).cos() + 0.6 * self.shape.round(angle, 6.0));
        let smooth = self.radius * (1.0 + oval) + (0.09 * self.radius).min(1.5) * self.along(1, angle, 8.0);
        let height = self.fold_height.min(0.4 * smooth) * (1.0 - 0.85 * site.taut * self.nearness(angle, site));
        let fold = height * ramp(-0.6, 1.0, self.along(2, angle, self.fold_width));
        let dent = self.amount(self.dent, angle).min(0.35 * smooth);
        (smooth - fold - dent, fold)
    }

    fn section(&self, angle: f32, site: &Site, surface: f32, fold: f32, slant: f32) -> Section {
        let near = self.nearness(angle, site);
        let oblique = self.amount(self.oblique, angle);
        let swell = 1.0 + 0.2 * (1.0 - near) * self.along(3, angle, 9.0) + 0.1 * near + oblique;
        let ragged = self.along(4, angle, 1.6);
        let [interface, mucosa, submucosa, muscle, serosa] = self.thicknesses.map(|thickness| thickness * swell);
        // A radius crosses the side of a fold obliquely, so it stays longer in each layer.
        let under_interface = surface + interface * slant.min(2.2) * (1.0 + 0.2 * ragged);
        let under_mucosa = surface + (interface + mucosa) * slant.min(2.2);
        let unfolded =
            surface + (1.0 - self.fold_depth) * fold + interface + mucosa + submucosa * (1.0 - 0.15 * ragged);
        let under_submucosa = unfolded.max(under_mucosa + 0.6 * submucosa);
        let under_muscle = under_submucosa + muscle * (1.0 + 0.15 * ragged);
        let clarity = mix((self.clarity + 0.6 * self.along(5, angle, 6.0)).clamp(0.0, 1.0), site.clarity, near);
        let patchy = mix(6.0, 2.5, near) * self.along(6, angle, 3.0) - 3.0 * (1.0 - clarity);
        Section {
            bounds: [surface, under_interface, under_mucosa, under_submucosa, under_muscle, under_muscle + serosa],
            upright: 1.0 / slant,
            softness: self.softness * (1.0 + oblique),
            echoes: self.echoes.map(|echo| mix(MERGED_ECHO, echo, clarity) + patchy),
        }
    }
}

impl Sections {
    /// Moves the whole wall outward, as a breath does.
    pub fn widen(&mut self, by: f32) {
        self.all.iter_mut().flat_map(|section| &mut section.bounds).for_each(|bound| *bound += by);
    }

    pub fn at(&self, angle: f32) -> &Section {
        &self.all[((angle / TAU + 2.0) * SECTIONS as f32) as usize % SECTIONS]
    }
}

impl Section {
    /// The echo at a radius, given what lies on either side of the wall.
    pub fn echo(&self, radius: f32, lumen: f32, outside: f32) -> f32 {
        let beyond = self.echoes.iter().chain([&outside]);
        let passed = |bound: f32| ((radius - bound) / self.softness + 0.5).clamp(0.0, 1.0);
        let cross = |echo, (bound, &next): (f32, _)| mix(echo, next, passed(bound));
        self.bounds.into_iter().zip(beyond).fold(lumen, cross)
    }
}
