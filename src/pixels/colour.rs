//! Between RGB and the three components that a frame stores.

use euclid::default::{Transform3D, Vector3D};
use serde::{Deserialize, Serialize};

/// Standard definition ends here. Its colours are BT.601 unless the source says otherwise.
pub const MAX_SD_HEIGHT: u32 = 576;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Matrix {
    /// The components are R, G and B already.
    Rgb,
    Bt601,
    Bt709,
    Bt2020,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Colour {
    pub matrix: Matrix,
    pub full_range: bool,
}

/// An affine map between two colour triples, each in 0..=255.
#[derive(Clone, Copy, Debug)]
pub struct Conversion(Transform3D<f32>);

impl Conversion {
    #[inline]
    pub fn apply(&self, [a, b, c]: [f32; 3]) -> [f32; 3] {
        let m = &self.0;
        [
            a * m.m11 + b * m.m21 + c * m.m31 + m.m41,
            a * m.m12 + b * m.m22 + c * m.m32 + m.m42,
            a * m.m13 + b * m.m23 + c * m.m33 + m.m43,
        ]
    }

    #[inline]
    pub fn apply_bytes(&self, [a, b, c]: [u8; 3]) -> [u8; 3] {
        let [a, b, c] = self.apply([a.into(), b.into(), c.into()]);
        [(a + 0.5) as u8, (b + 0.5) as u8, (c + 0.5) as u8]
    }

    /// Converts pixels of three bytes each in place.
    pub fn apply_to_all(&self, pixels: &mut [u8]) {
        for pixel in pixels.as_chunks_mut().0 {
            *pixel = self.apply_bytes(*pixel);
        }
    }
}

impl Colour {
    pub const RGB: Self = Self { matrix: Matrix::Rgb, full_range: true };

    /// From RGB to stored components.
    pub fn encoder(self) -> Conversion {
        let (floor, luma, chroma) =
            if self.full_range { (0.0, 1.0, 1.0) } else { (16.0, 219.0 / 255.0, 224.0 / 255.0) };
        let (kr, kb) = match self.matrix {
            Matrix::Rgb => {
                return Conversion(Transform3D::scale(luma, luma, luma).then_translate(Vector3D::splat(floor)));
            }
            Matrix::Bt601 => (0.299, 0.114),
            Matrix::Bt709 => (0.2126, 0.0722),
            Matrix::Bt2020 => (0.2627, 0.0593),
        };
        let kg = 1.0 - kr - kb;
        let u = 0.5 / (1.0 - kb);
        let v = 0.5 / (1.0 - kr);
        let matrix = Transform3D::from_arrays([
            [kr, -kr * u, 0.5, 0.0],
            [kg, -kg * u, -kg * v, 0.0],
            [kb, 0.5, -kb * v, 0.0],
            [0.0, 0.0, 0.0, 1.0],
        ]);
        Conversion(matrix.then_scale(luma, chroma, chroma).then_translate(Vector3D::new(floor, 128.0, 128.0)))
    }

    /// From stored components to RGB.
    pub fn decoder(self) -> Conversion {
        Conversion(self.encoder().0.inverse().expect("every colour matrix is invertible"))
    }
}

/// A quick estimate of brightness, from 0 to 255.
#[inline]
pub fn luma([r, g, b]: [u8; 3]) -> i16 {
    (i16::from(r) + 2 * i16::from(g) + i16::from(b)) / 4
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn red_has_the_codes_of_the_standards() {
        let red = |matrix, full_range| Colour { matrix, full_range }.encoder().apply_bytes([255, 0, 0]);
        assert_eq!(red(Matrix::Bt601, false), [81, 90, 240]);
        assert_eq!(red(Matrix::Bt709, false), [63, 102, 240]);
        assert_eq!(red(Matrix::Bt601, true), [76, 85, 255]);
        assert_eq!(red(Matrix::Rgb, false), [235, 16, 16]);
    }

    #[test]
    fn decoding_undoes_encoding() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let matrix = rng.choice([Matrix::Rgb, Matrix::Bt601, Matrix::Bt709, Matrix::Bt2020]).unwrap();
            let colour = Colour { matrix, full_range: rng.bool() };
            let rgb = [(); 3].map(|()| rng.f32() * 255.0);
            let back = colour.decoder().apply(colour.encoder().apply(rgb));
            assert!(rgb.iter().zip(back).all(|(a, b)| (a - b).abs() < 0.01), "{colour:?} {rgb:?} {back:?}");
        }
    }
}
