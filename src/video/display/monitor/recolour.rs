//! Re-encodes YUV as limited-range BT.601, for a converter that reads all YUV as that.
//!
//! It works in place, in one pass, so the conversion to RGB and the scaling stay in hardware.

use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::format::PixelFormat;
use crate::pixels::frame::FrameMut;

const BT601: Colour = Colour { matrix: Matrix::Bt601, full_range: false };
/// The bits after the point.
const SHIFT: u32 = 14;

/// For each new component, the weights of Y, U and V and a constant. Grey stays grey, so Y weighs nothing in U and V.
#[derive(Clone, Copy)]
pub struct Recolour([[i32; 4]; 3]);

impl Recolour {
    /// `None` if `from` needs none.
    pub fn new(from: Colour) -> Option<Self> {
        let map = |triple| BT601.encoder().apply(from.decoder().apply(triple));
        let origin = map([0.0; 3]);
        let axes = [[256.0, 0.0, 0.0], [0.0, 256.0, 0.0], [0.0, 0.0, 256.0]].map(map);
        let fixed = |value: f32| (value * (1 << SHIFT) as f32).round() as i32;
        let weights = |component: usize| {
            let [y, u, v] = axes.map(|axis| fixed((axis[component] - origin[component]) / 256.0));
            [y, u, v, fixed(origin[component] + 0.5)]
        };
        (from != BT601 && from.matrix != Matrix::Rgb).then(|| Self([0, 1, 2].map(weights)))
    }

    pub fn apply(self, frame: &mut FrameMut) {
        let [first, second, third] = &mut frame.planes;
        let strides = frame.strides;
        let pairs = frame.layout.width.div_ceil(2) as usize;
        let rows = frame.layout.height as usize;
        for (y, row) in first.chunks_mut(strides[0]).take(rows).enumerate() {
            // Two rows share their colour in 4:2:0, so it changes only with the second.
            let is_last = y % 2 == 1 || y + 1 == rows;
            let half = |plane: usize| y / 2 * strides[plane]..;
            match frame.layout.format {
                PixelFormat::Uyvy => row.as_chunks_mut().0.iter_mut().take(pairs).for_each(|[u, a, v, b]| {
                    [*a, *b] = self.luma([*a, *b], *u, *v);
                    [*u, *v] = self.chroma(*u, *v);
                }),
                PixelFormat::Yuy2 => row.as_chunks_mut().0.iter_mut().take(pairs).for_each(|[a, u, b, v]| {
                    [*a, *b] = self.luma([*a, *b], *u, *v);
                    [*u, *v] = self.chroma(*u, *v);
                }),
                PixelFormat::Nv12 => {
                    let colours = second[half(1)].as_chunks_mut().0.iter_mut().map(|[u, v]| (u, v));
                    self.planar(row, colours.take(pairs), is_last);
                }
                PixelFormat::I420 => {
                    self.planar(row, second[half(1)].iter_mut().zip(&mut third[half(2)]).take(pairs), is_last);
                }
                PixelFormat::Bgrx | PixelFormat::Rgb => {}
            }
        }
    }

    #[inline]
    fn planar<'a>(self, row: &mut [u8], colours: impl Iterator<Item = (&'a mut u8, &'a mut u8)>, is_last: bool) {
        for (pair, (u, v)) in row.as_chunks_mut().0.iter_mut().zip(colours) {
            *pair = self.luma(*pair, *u, *v);
            if is_last {
                [*u, *v] = self.chroma(*u, *v);
            }
        }
    }

    #[inline]
    fn luma(self, pair: [u8; 2], u: u8, v: u8) -> [u8; 2] {
        pair.map(|y| byte(self.0[0][0] * i32::from(y) + self.of_colour(0, u, v)))
    }

    #[inline]
    fn chroma(self, u: u8, v: u8) -> [u8; 2] {
        [byte(self.of_colour(1, u, v)), byte(self.of_colour(2, u, v))]
    }

    #[inline]
    fn of_colour(self, component: usize, u: u8, v: u8) -> i32 {
        let [_, of_u, of_v, constant] = self.0[component];
        of_u * i32::from(u) + of_v * i32::from(v) + constant
    }
}

#[inline]
fn byte(fixed: i32) -> u8 {
    (fixed >> SHIFT).clamp(0, 255) as u8
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::format::Layout;

    #[test]
    fn every_pixel_read_as_bt601_has_its_true_colour() {
        let mut rng = fastrand::Rng::with_seed(7);
        for _ in 0..400 {
            let matrix = rng.choice([Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020]).unwrap();
            let colour = Colour { matrix, full_range: matrix == Matrix::Bt601 || rng.bool() };
            let format = PixelFormat::ALL[rng.usize(..4)];
            let layout = Layout { format, colour, width: 2 * rng.u32(1..20), height: rng.u32(1..8) };
            let mut bytes: Vec<_> = std::iter::repeat_with(|| rng.u8(90..170)).take(layout.packed_len()).collect();
            let mut frame = FrameMut::packed(layout, &mut bytes);
            let expected = frame.view().to_rgb();
            Recolour::new(colour).unwrap().apply(&mut frame);
            frame.layout.colour = BT601;
            assert!(frame.view().to_rgb().iter().zip(&*expected).all(|(a, b)| a.abs_diff(*b) <= 2), "{layout:?}");
        }
    }
}
