//! A frame's number, written in its pixels among the patient's details, which no box may draw over.
//!
//! Each bit is a pair of cells, one light and one dark, so no level has to survive but only a difference.
//! Cells are large and their places are shares of the screen, so scaling and compression do no harm.

use crc::{CRC_8_AUTOSAR, Crc};

use super::placement::{Placement, share_of};
use crate::pixels::colour::Matrix;
use crate::pixels::format::Layout;
use crate::pixels::frame::{Frame, FrameMut};
use crate::pixels::geometry::Rect;

/// Numbers wrap here, after three days at 60 Hz.
pub const MODULUS: u32 = 1 << 24;
const CHECKSUM: Crc<u8> = Crc::<u8>::new(&CRC_8_AUTOSAR);
const COLUMNS: u32 = 16;
const CORNER: [f32; 2] = [0.02, 0.16];
const CELL: [f32; 2] = [0.0135, 0.022];
/// Not white: on small cells that overflows the fast inverse DCT, which JPEG decoders use by default.
const LIGHT: u8 = 150;
/// A pair with less between its cells is a blend of two frames, or no code at all.
const MIN_CONTRAST: u8 = 48;

fn word(number: u32) -> u32 {
    (number << 8) | u32::from(CHECKSUM.checksum(&number.to_be_bytes()[1..]))
}

fn cell(screen: Layout, index: u32) -> Rect {
    let (x, y) = ((index % COLUMNS) as f32, (index / COLUMNS) as f32);
    let edge = |axis: usize, at: f32| CORNER[axis] + at * CELL[axis];
    share_of(screen, [edge(0, x), edge(1, y), edge(0, x + 1.0), edge(1, y + 1.0)])
}

pub fn write(frame: &mut FrameMut, number: u32) {
    let word = word(number % MODULUS);
    for index in 0..2 * u32::BITS {
        let is_light = (word >> (index / 2)) & 1 != index % 2;
        frame.crop_mut(cell(frame.layout, index)).fill([if is_light { LIGHT } else { 0 }; 3]);
    }
}

/// The number in a frame that was sent as `sent`, and where that screen lies in it. A woven frame can hold two.
pub fn read(sent: Layout, frame: &Frame) -> heapless::Vec<(u32, Placement), 2> {
    let in_place = |whole: Placement| {
        let fields = [0, 1].map(|parity| whole.in_field(parity));
        let found: heapless::Vec<_, 2> =
            fields.into_iter().filter_map(|field| Some((read_at(sent, frame, field)?, field))).collect();
        match found[..] {
            [] => None,
            [(top, _), (bottom, _)] if top == bottom => Some([(top, whole)].into()),
            _ => Some(found),
        }
    };
    Placement::candidates(sent, frame.layout).into_iter().find_map(in_place).unwrap_or_default()
}

fn read_at(sent: Layout, frame: &Frame, placement: Placement) -> Option<u32> {
    let brightness = usize::from(frame.layout.colour.matrix == Matrix::Rgb);
    let level = |index| {
        let (x, y) = placement.of(cell(sent, index).to_f32().center());
        frame.components(x, y)[brightness]
    };
    let read = (0..u32::BITS).try_fold(0, |word, bit| {
        let (first, second) = (level(2 * bit), level(2 * bit + 1));
        (first.abs_diff(second) >= MIN_CONTRAST).then_some(word | (u32::from(first > second) << bit))
    })?;
    (word(read >> 8) == read).then_some(read >> 8)
}

#[cfg(test)]
mod tests {
    use image::imageops::{FilterType, overlay, resize};
    use image::{Rgb, RgbImage};

    use super::*;

    const SENT: (u32, u32) = (640, 360);

    fn coded(number: u32) -> RgbImage {
        let mut image = RgbImage::new(SENT.0, SENT.1);
        write(&mut (&mut image).into(), number);
        image
    }

    fn numbers(image: &RgbImage) -> Vec<u32> {
        read(Layout::rgb(SENT.0, SENT.1), &image.into()).iter().map(|&(number, _)| number).collect()
    }

    #[test]
    fn a_number_survives_any_size_bars_and_a_twice_compressed_range() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..12 {
            let (number, width, height) = (rng.u32(..MODULUS), rng.u32(320..900), rng.u32(240..600));
            let mut image = resize(&coded(number), width, height, FilterType::Triangle);
            image.iter_mut().for_each(|value| *value = 30 + (f32::from(*value) * 0.73) as u8);
            assert_eq!(numbers(&image), [number], "{width}×{height}");
        }
        let mut boxed = RgbImage::new(480, 384);
        overlay(&mut boxed, &resize(&coded(77), 480, 270, FilterType::Triangle), 0, 57);
        assert_eq!(numbers(&boxed), [77]);
    }

    #[test]
    fn woven_fields_give_both_numbers_and_a_blend_gives_none() {
        let (a, b) = (coded(1000), coded(1001));
        let woven = RgbImage::from_fn(SENT.0, SENT.1, |x, y| if y % 2 == 0 { a[(x, y)] } else { b[(x, y)] });
        assert_eq!(numbers(&woven), [1000, 1001]);
        let blend = RgbImage::from_fn(SENT.0, SENT.1, |x, y| Rgb([a[(x, y)][0] / 2 + b[(x, y)][0] / 2; 3]));
        assert!(numbers(&blend).is_empty());
    }

    #[test]
    fn one_flipped_bit_fails_the_checksum() {
        for bit in 0..u32::BITS {
            let mut image = coded(123_456);
            for half in [2 * bit, 2 * bit + 1].map(|index| cell(Layout::rgb(SENT.0, SENT.1), index)) {
                let flipped = image[(half.min_x(), half.min_y())].0.map(|value| LIGHT - value);
                FrameMut::from(&mut image).crop_mut(half).fill(flipped);
            }
            assert!(numbers(&image).is_empty(), "bit {bit}");
        }
    }
}
