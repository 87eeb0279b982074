//! Subepithelial tumours. Size is drawn without regard to the layer, and echoes overlap, so that
//! only the tumour's continuity with the wall gives its layer away.

use std::ops::Range;

use super::blob::Blob;
use super::wall::Section;
use crate::phantom::maths::{Point, polar, ramp};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

/// The layer that a tumour grows from. Its value is its place among the five, from the lumen outward.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layer {
    MuscularisMucosae = 1,
    Submucosa = 2,
    MuscularisPropria = 3,
}

impl Layer {
    pub const ALL: [Self; 3] = [Self::MuscularisMucosae, Self::Submucosa, Self::MuscularisPropria];

    /// More even than in the clinic, so that always naming the commonest layer scores badly.
    pub fn random(random: &mut Random) -> Self {
        match random.within(0.0..1.0) {
            ..0.35 => Self::MuscularisMucosae,
            ..0.6 => Self::Submucosa,
            _ => Self::MuscularisPropria,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::MuscularisMucosae => "MM",
            Self::Submucosa => "SM",
            Self::MuscularisPropria => "PM",
        }
    }

    /// The range of [`Tumour::bulge`]. Only the outer muscle grows outward.
    fn bulges(self) -> Range<f32> {
        match self {
            Self::MuscularisMucosae => 0.35..0.92,
            Self::Submucosa => 0.1..0.8,
            Self::MuscularisPropria => -0.5..0.8,
        }
    }
}

/// What a tumour is made of: its echo and mottling in decibels, and how much of the beam it takes.
struct Substance {
    echo: Range<f32>,
    mottle: Range<f32>,
    /// Decibels lost across its whole height; a gain behind fluid.
    loss: Range<f32>,
}

/// Leiomyomas, stromal and neuroendocrine tumours.
const DARK: Substance = Substance { echo: -44.0..-27.0, mottle: 0.5..5.0, loss: -3.0..7.0 };
/// Ectopic pancreas, granular cell tumours and degenerate stromal tumours.
const MIXED: Substance = Substance { echo: -30.0..-21.0, mottle: 2.0..9.0, loss: 0.0..9.0 };
const CYST: Substance = Substance { echo: -56.0..-44.0, mottle: 0.0..2.0, loss: -6.0..-1.0 };
const LIPOMA: Substance = Substance { echo: -18.0..-10.0, mottle: 0.5..3.0, loss: 4.0..12.0 };

const FAINT_ECHO: Range<f32> = -25.0..-18.0;
const FAINT_MARGIN: Range<f32> = 0.6..1.3;

/// Lengths are in millimetres.
#[derive(Clone, Copy)]
pub struct Tumour {
    pub layer: Layer,
    /// Where it is round the lumen.
    pub angle: f32,
    pub width: f32,
    pub height: f32,
    /// How far its centre lies towards the lumen from its layer, in half heights.
    pub bulge: f32,
    /// How gradually it runs out into its layer, as a share of its height.
    pub taper: f32,
    /// How much thinner the layers are where they stretch over it.
    pub stretch: f32,
    /// The width of its edge; some are ill defined.
    pub margin: f32,
    pub echo: f32,
    /// In decibels a millimetre.
    pub attenuation: f32,
    mottle: f32,
    grain: f32,
    /// How bright its calcified spots are, or if negative, how dark its pockets of fluid.
    spots: f32,
    lobes: f32,
    tilt: f32,
    curve: f32,
    texture: Noise,
}

impl Tumour {
    pub fn new(random: &mut Random, layer: Layer, width: f32, max_height: f32) -> Self {
        let substance = match (layer, random.within(0.0..1.0)) {
            (Layer::Submucosa, ..0.2) => LIPOMA,
            (Layer::Submucosa, ..0.35) => CYST,
            (_, 0.78..) => MIXED,
            _ => DARK,
        };
        // A high-frequency probe sometimes fails to reach the far side.
        let shadow = if random.chance(0.1) { random.within(4.0..14.0) } else { 0.0 };
        let height = (width * random.within(0.5..0.95)).min(max_height);
        Self {
            layer,
            angle: random.angle(),
            width,
            height,
            bulge: random.within(layer.bulges()),
            taper: random.within(0.2..0.6),
            stretch: random.within(0.0..0.4),
            margin: random.scale(0.2..0.6),
            echo: random.within(substance.echo),
            attenuation: (random.within(substance.loss) + shadow) / height,
            mottle: random.within(substance.mottle),
            grain: random.scale(0.8..3.0),
            spots: if random.chance(0.25) { random.either_way(22.0) } else { 0.0 },
            lobes: random.scale(0.03..0.2),
            tilt: random.either_way(0.2),
            curve: random.within(0.0..0.35),
            texture: random.noise(),
        }
    }

    /// Gives it nearly the echo of a wall whose layers have merged, and an ill-defined edge.
    pub fn fade(&mut self, random: &mut Random) {
        self.echo = random.within(FAINT_ECHO);
        self.margin = random.within(FAINT_MARGIN);
    }

    /// Its outline in the given section of wall, where the scan cuts it at `scale` of its full size.
    pub fn outline(&self, section: &Section, scale: f32) -> Blob {
        let layer = (section.bounds[self.layer as usize] + section.bounds[self.layer as usize + 1]) / 2.0;
        let half_height = scale * self.height / 2.0;
        Blob {
            centre: polar(self.angle, layer - self.bulge * half_height),
            up: polar(self.angle + self.tilt, 1.0),
            half_width: scale * self.width / 2.0,
            half_height,
            bend: self.curve / layer.max(self.width),
            lobes: self.lobes,
            shape: self.texture,
        }
    }

    pub fn echo_at(&self, [x, y]: Point) -> f32 {
        let mottle = self.mottle * self.texture.variant(2).rough(x / self.grain, y / self.grain);
        self.echo + mottle + self.spots * ramp(0.6, 0.9, self.texture.variant(4).at(0.8 * x, 0.8 * y))
    }
}
