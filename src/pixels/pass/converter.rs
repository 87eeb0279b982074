//! Makes rows of BGRx, at any size, from a frame in any native format.
//!
//! A row is blended from the source's rows as they are stored, split into its three components, resampled across, and
//! only then converted. So the colour arithmetic runs once for each pixel that is shown.

use std::ops::Range;

use yuv::{BufferStoreMut, YuvPackedImage, YuvPlanarImage, YuvPlanarImageMut, YuvRange, YuvStandardMatrix};

use super::across::{Resampler, Row};
use super::filter::{self, Kernel, Taps};
use super::rows;
use crate::pixels::colour::Matrix;
use crate::pixels::format::{Layout, PixelFormat};
use crate::pixels::frame::Frame;

pub const BGRX_BYTES: usize = 4;

pub struct Converter {
    source: Layout,
    width: u32,
    /// For each of the source's planes, and each row that is made.
    down: Vec<Vec<Taps>>,
    /// For each component. `None` if the width stays.
    across: Option<[Resampler; 3]>,
}

/// The rows that one thread works in.
#[derive(Clone)]
pub struct Workspace {
    blended: Vec<u8>,
    components: [Row; 3],
    spare: Row,
}

impl Converter {
    pub fn new(source: Layout, width: u32, height: u32) -> Self {
        // At its own size a picture stays sharp: subsampled chroma is repeated, as the model sees it.
        let kernel = if (width, height) == (source.width, source.height) { Kernel::Box } else { Kernel::Triangle };
        let planes = source.format.planes();
        let down = planes.iter().map(|plane| f64::from(source.height) / f64::from(plane.height));
        let chroma_step = planes[planes.len() - 1].width;
        let resampler = |step: u32| Resampler::new(f64::from(source.width) / f64::from(step), width);
        Self {
            source,
            width,
            down: down.map(|extent| filter::taps(kernel, extent, height)).collect(),
            across: (width != source.width).then(|| [1, chroma_step, chroma_step].map(resampler)),
        }
    }

    pub fn workspace(&self) -> Workspace {
        let row = Row::with_room_for(self.source.width.max(self.width) + 1);
        let blended = vec![0; BGRX_BYTES * self.source.width as usize];
        Workspace { blended, components: [row.clone(), row.clone(), row.clone()], spare: row }
    }

    /// The source's rows from which `rows` are made. The first is even.
    pub fn rows_needed(&self, rows: Range<u32>) -> Range<u32> {
        let mut top = self.source.height;
        let mut bottom = 0;
        for (plane, down) in self.source.format.planes().iter().zip(&self.down) {
            for taps in &down[rows.start as usize..rows.end as usize] {
                top = top.min(taps.samples().start as u32 * plane.height);
                bottom = bottom.max(taps.samples().end as u32 * plane.height);
            }
        }
        top & !1..bottom.next_multiple_of(2).min(self.source.height)
    }

    /// Writes row `y` to `to`, and never reads that. `source` starts at the frame's row `top`.
    pub fn convert_row(&self, source: &Frame, top: u32, y: u32, to: &mut [u8], workspace: &mut Workspace) {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.convert_with_avx2(source, top, y, to, workspace) };
        }
        self.convert(source, top, y, to, workspace);
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn convert_with_avx2(&self, source: &Frame, top: u32, y: u32, to: &mut [u8], workspace: &mut Workspace) {
        self.convert(source, top, y, to, workspace);
    }

    #[inline(always)]
    fn convert(&self, source: &Frame, top: u32, y: u32, to: &mut [u8], workspace: &mut Workspace) {
        let Workspace { blended, components, spare } = workspace;
        for (index, plane) in self.source.format.planes().iter().enumerate() {
            let taps = &self.down[index][y as usize];
            let length = plane.row_bytes(self.source.width);
            let first = taps.first - (top / plane.height) as usize;
            let stored = |tap: usize| &source.planes[index][(first + tap) * source.strides[index]..][..length];
            let row = if taps.weights.len() == 1 {
                stored(0)
            } else {
                rows::blend(&mut blended[..length], &taps.weights, stored);
                &blended[..length]
            };
            if self.source.format == PixelFormat::Bgrx && self.across.is_none() {
                return to.copy_from_slice(row);
            }
            self.split(index, row, components);
        }
        for (resampler, component) in self.across.iter().flatten().zip(components.iter_mut()) {
            resampler.apply(component, spare);
        }
        self.to_bgrx(components, to);
    }

    /// Takes the components out of a row of one plane.
    #[inline(always)]
    fn split(&self, plane: usize, row: &[u8], components: &mut [Row; 3]) {
        let width = self.source.width.next_multiple_of(2);
        let [first, second, third] = components.each_mut().map(|component| component.samples(width as usize));
        match (self.source.format, plane) {
            // The library's direct conversion of these is slower, and has coefficients of only six bits.
            (format @ (PixelFormat::Uyvy | PixelFormat::Yuy2), _) => {
                let packed = YuvPackedImage { yuy: row, yuy_stride: 2 * width, width, height: 1 };
                let mut planar = YuvPlanarImageMut {
                    y_plane: BufferStoreMut::Borrowed(first),
                    y_stride: width,
                    u_plane: BufferStoreMut::Borrowed(second),
                    u_stride: width,
                    v_plane: BufferStoreMut::Borrowed(third),
                    v_stride: width,
                    width,
                    height: 1,
                };
                let unpack = if format == PixelFormat::Uyvy { yuv::uyvy422_to_yuv422 } else { yuv::yuyv422_to_yuv422 };
                unpack(&mut planar, &packed).expect("the rows are as long as the image says");
            }
            (PixelFormat::Nv12, 1) => {
                rows::pick::<2, 0>(second, row);
                rows::pick::<2, 1>(third, row);
            }
            (PixelFormat::Nv12 | PixelFormat::I420, _) => {
                [first, second, third][plane][..row.len()].copy_from_slice(row)
            }
            // In the order G, B, R, in which the library takes them.
            (PixelFormat::Bgrx, _) => {
                rows::pick::<4, 1>(first, row);
                rows::pick::<4, 0>(second, row);
                rows::pick::<4, 2>(third, row);
            }
            (PixelFormat::Rgb, _) => {
                let pixels = row.as_chunks::<3>().0;
                for (((green, blue), red), pixel) in first.iter_mut().zip(second).zip(third).zip(pixels) {
                    [*red, *green, *blue] = *pixel;
                }
            }
        }
    }

    fn to_bgrx(&self, components: &mut [Row; 3], to: &mut [u8]) {
        let width = self.width;
        let [y_plane, u_plane, v_plane] = components.each_mut().map(|component| &*component.samples(width as usize));
        let image = YuvPlanarImage {
            y_plane,
            y_stride: width,
            u_plane,
            u_stride: width,
            v_plane,
            v_stride: width,
            width,
            height: 1,
        };
        let stride = to.len() as u32;
        let range = if self.source.colour.full_range { YuvRange::Full } else { YuvRange::Limited };
        let from_yuv = if self.across.is_some() { yuv::yuv444_to_bgra } else { yuv::yuv422_to_bgra };
        let converted = match self.source.colour.matrix {
            Matrix::Rgb => yuv::gbr_to_bgra(&image, to, stride, range),
            Matrix::Bt601 => from_yuv(&image, to, stride, range, YuvStandardMatrix::Bt601),
            Matrix::Bt709 => from_yuv(&image, to, stride, range, YuvStandardMatrix::Bt709),
            Matrix::Bt2020 => from_yuv(&image, to, stride, range, YuvStandardMatrix::Bt2020),
        };
        converted.expect("the rows are as long as the image says");
    }
}
