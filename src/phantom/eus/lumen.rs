//! What lies in the lumen: water, and two things that pass for a tumour at first sight.

use super::anatomy::Tissue;
use super::blob::Blob;
use super::wall::{Section, Sections, Site};
use crate::phantom::maths::{Point, mix, polar, ramp};
use crate::phantom::random::Random;

/// The shares of stills that have each.
const FOLD_SHARE: f32 = 0.25;
const MUCUS_SHARE: f32 = 0.2;

/// Echoes are in decibels and lengths in millimetres.
pub struct Lumen {
    pub water: f32,
    fold: Option<CutFold>,
    mucus: Option<Mucus>,
}

/// The crest of a fold from outside the scan plane. It shows as an island of mucosa round a core of submucosa.
struct CutFold {
    outline: Blob,
    layers: Section,
    /// How many times thicker the slant makes each layer look.
    slant: f32,
}

/// A clot of mucus or food. Unlike a tumour, it lies on top of the wall's first bright layer.
struct Mucus {
    outline: Blob,
    echo: f32,
    mottle: f32,
}

impl Lumen {
    pub fn clear(water: f32) -> Self {
        Self { water, fold: None, mucus: None }
    }

    pub fn new(random: &mut Random, water: f32, sections: &Sections, site: &Site) -> Self {
        let mut lumen = Self::clear(water);
        if random.chance(FOLD_SHARE) {
            let slant = random.within(1.1..2.2);
            let lift = random.within(0.5..1.4);
            let place = near_wall(random, sections, site, lift);
            lumen.fold = place.map(|(outline, layers)| CutFold { outline, layers, slant });
        }
        if random.chance(MUCUS_SHARE) {
            let echo = random.within(-36.0..-18.0);
            let mottle = random.within(3.0..10.0);
            let lift = random.within(0.0..0.7);
            let place = near_wall(random, sections, site, lift);
            lumen.mucus = place.map(|(outline, _)| Mucus { outline: Blob { lobes: 0.35, ..outline }, echo, mottle });
        }
        lumen
    }

    /// The tissue at a point of the lumen, given what it would be in clear water.
    pub fn at(&self, point: Point, mut tissue: Tissue) -> Tissue {
        if let Some(Mucus { outline, echo, mottle }) = &self.mucus {
            let clot = echo + mottle * outline.shape.rough(point[0], point[1]);
            tissue.echo = mix(tissue.echo, clot.max(tissue.echo), ramp(0.4, -0.4, outline.distance(point)));
        }
        if let Some(CutFold { outline, layers, slant }) = &self.fold {
            let outside = outline.distance(point);
            if outside < tissue.off_wall {
                let core = layers.bounds[2].midpoint(layers.bounds[3]);
                let radius = (layers.bounds[0] - outside / slant).min(core);
                tissue.echo = layers.echo(radius, tissue.echo, self.water);
                tissue.depth = -outside;
                tissue.upright = 1.0;
                tissue.off_wall = outside;
            }
        }
        tissue
    }
}

/// An oval near the site, whose centre is `lift` half heights above the mucosa, and the wall under it.
fn near_wall(random: &mut Random, sections: &Sections, site: &Site, lift: f32) -> Option<(Blob, Section)> {
    let lumen_radius = sections.at(site.angle).bounds[0];
    let half_height = random.scale(1.2..3.5).min(0.3 * lumen_radius);
    let half_width = half_height * random.within(1.1..2.4);
    let angle = site.beside(random, lumen_radius - half_height, half_width)?;
    let section = *sections.at(angle);
    let outline = Blob {
        centre: polar(angle, section.bounds[0] - lift * half_height),
        up: polar(angle + random.either_way(0.5), 1.0),
        half_width,
        half_height,
        bend: 0.0,
        lobes: 0.15,
        shape: random.noise(),
    };
    Some((outline, section))
}
