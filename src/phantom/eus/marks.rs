//! What the scanner burns into its picture: scale, cursors, calipers, lettering and colour Doppler.

use image::{Rgb, RgbImage};

use super::anatomy::Anatomy;
use super::display::Framing;
use crate::phantom::maths::{Point, length, mix, polar};
use crate::phantom::noise::Noise;
use crate::phantom::random::Random;

const WHITE: Rgb<u8> = Rgb([235; 3]);
const GREEN: Rgb<u8> = Rgb([60, 230, 70]);
const INKS: [Rgb<u8>; 6] = [WHITE, WHITE, GREEN, GREEN, Rgb([240, 225, 70]), Rgb([90, 220, 235])];

/// How often a frozen picture carries each kind of mark.
struct Odds {
    scale: f32,
    cursor: f32,
    lettering: f32,
    tumour_calipers: f32,
    /// On something else, so that calipers alone do not say where the tumour is.
    stray_calipers: f32,
}

const ODDS: Odds = Odds { scale: 0.55, cursor: 0.35, lettering: 0.3, tumour_calipers: 0.22, stray_calipers: 0.15 };

pub struct Annotator<'a> {
    pub image: &'a mut RgbImage,
    pub framing: &'a Framing,
    /// The probe's place in the anatomy.
    pub probe: Point,
}

impl Annotator<'_> {
    /// Whatever an endoscopist might have left on a frozen picture.
    pub fn scatter(&mut self, anatomy: &Anatomy, random: &mut Random) {
        let size = [self.framing.width as f32, self.framing.height as f32];
        let anywhere = |random: &mut Random| size.map(|side| side * random.within(0.08..0.92));
        let ink = |random: &mut Random| INKS[random.count(0..INKS.len() as u32) as usize];
        if random.chance(ODDS.scale) {
            let through_probe = random.chance(0.25);
            let edges = size.map(|side| if random.chance(0.5) { 4.0 } else { side - 5.0 });
            self.scale(if through_probe { self.framing.centre } else { edges }, random.scale(1.5..5.0));
        }
        if random.chance(ODDS.cursor) {
            self.cross(anywhere(random), random.within(4.0..10.0), 0.0, ink(random));
        }
        if random.chance(ODDS.lettering) {
            let corner = size.map(|side| if random.chance(0.5) { 8.0 } else { side - 60.0 });
            self.lettering(corner, random.count(1..5), random.noise());
        }
        if let Some((_, outline)) = anatomy.tumour
            && random.chance(ODDS.tumour_calipers)
        {
            let ink = ink(random);
            for ends in outline.diameters().into_iter().take(random.count(1..3) as usize) {
                self.calipers(ends.map(|end| self.pixel(end)), ink, random);
            }
        }
        if random.chance(ODDS.stray_calipers) {
            let from = anywhere(random);
            let span = polar(random.angle(), random.within(20.0..90.0));
            self.calipers([from, [from[0] + span[0], from[1] + span[1]]], ink(random), random);
        }
    }

    /// Ticks every `spacing` millimetres along the row and the column that meet at `lines`.
    pub fn scale(&mut self, lines: Point, spacing: f32) {
        for tick in -30..=30 {
            let [x, y] = self.framing.pixel([tick as f32 * spacing; 2]);
            let half = if tick % 5 == 0 { 3.0 } else { 1.0 };
            self.line([x, lines[1] - half], [x, lines[1] + half], 1, WHITE);
            self.line([lines[0] - half, y], [lines[0] + half, y], 1, WHITE);
        }
    }

    fn pixel(&self, point: Point) -> Point {
        self.framing.pixel([point[0] - self.probe[0], point[1] - self.probe[1]])
    }

    fn calipers(&mut self, [from, to]: [Point; 2], ink: Rgb<u8>, random: &mut Random) {
        let arm = random.within(3.0..6.5);
        let turn = if random.chance(0.6) { 0.0 } else { std::f32::consts::FRAC_PI_4 };
        self.cross(from, arm, turn, ink);
        self.cross(to, arm, turn, ink);
        if random.chance(0.6) {
            self.line(from, to, random.count(3..8) as usize, ink);
        }
    }

    /// A box, on a vessel or else near the target, in which vessels fill with red or blue and colour noise flashes.
    pub fn doppler(&mut self, anatomy: &Anatomy, target: Point, random: &mut Random) {
        let vessel = anatomy.surroundings.neighbours.iter().find(|it| it.is_vessel).map(|vessel| vessel.outline);
        let near_target = self.pixel(target.map(|at| at + random.either_way(5.0)));
        let [x, y] = vessel.map_or(near_target, |vessel| self.pixel(vessel.centre));
        let half = random.within(40.0..85.0);
        let flow = random.noise();
        for row in (y - half).max(0.0) as u32..((y + half) as u32).min(self.framing.height) {
            for column in (x - half).max(0.0) as u32..((x + half) as u32).min(self.framing.width) {
                let at = [column as f32, row as f32];
                if self.framing.bearing(at).is_none() {
                    continue;
                }
                let point =
                    [0, 1].map(|i| self.probe[i] + (at[i] - self.framing.centre[i]) / self.framing.pixels_per_mm);
                let ragged = flow.rough(point[0], point[1]);
                if ragged > 0.72 || vessel.is_some_and(|vessel| vessel.distance(point) < 0.6 * ragged - 0.2) {
                    let speed = flow.variant(2).rough(0.2 * point[0], 0.2 * point[1]);
                    let main = (170.0 + 130.0 * speed.abs()) as u8;
                    let pale = (220.0 * speed.abs()) as u8;
                    self.image.put_pixel(
                        column,
                        row,
                        Rgb(if speed > 0.0 { [main, pale, 15] } else { [15, pale, main] }),
                    );
                }
            }
        }
        let corners = [[x - half, y - half], [x + half, y - half], [x + half, y + half], [x - half, y + half]];
        (0..4).for_each(|side| self.line(corners[side], corners[(side + 1) % 4], 1, GREEN));
    }

    /// Rows of seven-segment figures, which stand in for the scanner's settings.
    fn lettering(&mut self, corner: Point, rows: u32, figures: Noise) {
        const SEGMENTS: [[f32; 4]; 7] = [
            [0.0, 0.0, 4.0, 0.0],
            [0.0, 4.0, 4.0, 4.0],
            [0.0, 8.0, 4.0, 8.0],
            [0.0, 0.0, 0.0, 4.0],
            [0.0, 4.0, 0.0, 8.0],
            [4.0, 0.0, 4.0, 4.0],
            [4.0, 4.0, 4.0, 8.0],
        ];
        for figure in (0..7 * rows as i32).filter(|&figure| figures.white(figure, -1) > -0.6) {
            let (x, y) = (corner[0] + 7.0 * (figure % 7) as f32, corner[1] + 13.0 * (figure / 7) as f32);
            for (_, [a, b, c, d]) in (0..).zip(SEGMENTS).filter(|&(segment, _)| figures.white(figure, segment) > -0.35)
            {
                self.line([x + a, y + b], [x + c, y + d], 1, WHITE);
            }
        }
    }

    fn cross(&mut self, [x, y]: Point, arm: f32, turn: f32, ink: Rgb<u8>) {
        let [a, b] = polar(turn, arm);
        self.line([x - a, y - b], [x + a, y + b], 1, ink);
        self.line([x + b, y - a], [x - b, y + a], 1, ink);
    }

    /// Inks one pixel in `every`; those off the picture are left out.
    fn line(&mut self, from: Point, to: Point, every: usize, ink: Rgb<u8>) {
        let steps = length(to[0] - from[0], to[1] - from[1]).ceil().max(1.0);
        for step in (0..=steps as usize).step_by(every) {
            let [x, y] = [0, 1].map(|axis| mix(from[axis], to[axis], step as f32 / steps).round() as i32 as u32);
            if let Some(pixel) = self.image.get_pixel_mut_checked(x, y) {
                *pixel = ink;
            }
        }
    }
}
