//! The colour of healthy lining: mottled pink over a tree of vessels.

use std::f32::consts::TAU;

use super::tube::{Hit, LENGTH};
use crate::phantom::grid::Grid;
use crate::phantom::maths::{hill, length, mix};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

/// Cells of the vessel map round the tube; they are as long as they are wide.
const CELLS_ROUND: usize = 1280;
const CELLS_PER_UNIT: f32 = CELLS_ROUND as f32 / TAU;
const ROOTS: u32 = 1500;
const GOLDEN_ANGLE: f32 = 2.399_963;
/// How much of the red, green and blue light a full share of blood takes.
const BLOOD: [f32; 3] = [0.22, 0.62, 0.52];

/// What a surface looks like under even light: red, green and blue from 0 to 1, as displayed.
pub type Colour = [f32; 3];

/// Reddens a colour, or pales it for a negative amount.
pub fn with_blood(colour: Colour, amount: f32) -> Colour {
    std::array::from_fn(|channel| colour[channel] * (1.0 - BLOOD[channel] * amount))
}

pub struct Mucosa {
    pub colour: Colour,
    vessels: Grid,
    vessel_strength: f32,
    mottle: Noise,
}

/// The growing tip of a vessel, in cells of the map.
#[derive(Clone, Copy)]
struct Tip {
    row: f32,
    column: f32,
    heading: f32,
    radius: f32,
}

impl Mucosa {
    pub fn new(random: &mut Random) -> Self {
        let mut vessels = Grid::new(CELLS_ROUND, (LENGTH * CELLS_PER_UNIT) as usize / 2);
        // The roots are spread evenly, since a patch with no vessels is the very sign of a flat polyp.
        for root in 0..ROOTS {
            let row = (root as f32 * GOLDEN_ANGLE) % TAU;
            let column = root as f32 / ROOTS as f32 * LENGTH / 2.0;
            let heading = random.angle();
            let radius = random.scale(1.0..1.6);
            grow(
                &mut vessels,
                Tip { row: row * CELLS_PER_UNIT, column: column * CELLS_PER_UNIT, heading, radius },
                random,
            );
        }
        let green = random.within(0.52..0.62);
        let colour = [0.93, green, green * random.within(0.66..0.92)];
        Self { colour, vessels, vessel_strength: random.within(0.24..0.32), mottle: random.noise() }
    }

    pub fn colour_at(&self, hit: Hit) -> Colour {
        let (sin, cos) = hit.angle.sin_cos();
        let (x, y) = (cos * (1.0 + 0.7 * hit.depth), sin * (1.0 + 0.7 * hit.depth));
        // Vessels dive and surface, and are too fine to see far away.
        let showing = (0.9 + 0.15 * self.mottle.at(2.5 * x, 2.5 * y)) * hill(hit.depth / (LENGTH / 2.0)).sqrt();
        let vessel = self.vessels.sample(self.vessels.row_at(hit.angle), hit.depth * CELLS_PER_UNIT);
        let mottle = 0.06 * self.mottle.rough(1.8 * x, 1.8 * y) + 0.03 * self.mottle.rough(14.0 * x, 14.0 * y);
        with_blood(self.colour, self.vessel_strength * showing * vessel + mottle)
    }
}

/// Draws a vessel that wanders, thins and branches until it is too fine to see.
fn grow(map: &mut Grid, mut tip: Tip, random: &mut Random) {
    let mut curl = 0.0;
    while tip.radius > 0.75 {
        let reach = tip.radius + 0.7;
        let strength = (tip.radius / 1.3).min(1.0);
        for row in (tip.row - reach) as i32..=(tip.row + reach) as i32 {
            let cells = map.row_mut(row).iter_mut().enumerate();
            for (column, cell) in cells.skip((tip.column - reach) as usize).take(2 * reach as usize + 2) {
                *cell = cell.max(strength * hill(length(row as f32 - tip.row, column as f32 - tip.column) / reach));
            }
        }
        curl = mix(curl, random.either_way(0.28), 0.4);
        tip.heading += curl;
        tip.row += tip.heading.cos();
        tip.column += tip.heading.sin();
        tip.radius *= 0.995;
        if random.chance(0.028) {
            grow(map, Tip { heading: tip.heading + random.either_way(1.3), radius: tip.radius * 0.72, ..tip }, random);
        }
    }
}
