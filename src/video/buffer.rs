//! GStreamer's buffers as plain pixels.

use std::sync::Arc;
use std::time::{Duration, Instant};

use gstreamer as gst;
use gstreamer_video::prelude::*;
use gstreamer_video::{
    VideoCapsBuilder, VideoColorMatrix, VideoColorPrimaries, VideoColorRange, VideoColorimetry, VideoFormat,
    VideoFrameRef, VideoInfo, VideoTransferFunction,
};

use super::VideoError;
use crate::pixels::colour::{Colour, MAX_SD_HEIGHT, Matrix};
use crate::pixels::format::{Layout, MAX_HEIGHT, MAX_WIDTH, PixelFormat};
use crate::pixels::frame::{Frame, FrameMut};

fn video_format(format: PixelFormat) -> VideoFormat {
    match format {
        PixelFormat::Uyvy => VideoFormat::Uyvy,
        PixelFormat::Yuy2 => VideoFormat::Yuy2,
        PixelFormat::Nv12 => VideoFormat::Nv12,
        PixelFormat::I420 => VideoFormat::I420,
        PixelFormat::Bgrx => VideoFormat::Bgrx,
        PixelFormat::Rgb => VideoFormat::Rgb,
    }
}

pub(super) fn native(wanted: VideoFormat) -> Option<PixelFormat> {
    PixelFormat::ALL.into_iter().find(|&format| video_format(format) == wanted)
}

pub(super) fn check_size(width: u32, height: u32) -> Result<(), VideoError> {
    if width > MAX_WIDTH || height > MAX_HEIGHT {
        return Err(VideoError::Unsupported(format!("{width}×{height} is larger than {MAX_WIDTH}×{MAX_HEIGHT}")));
    }
    Ok(())
}

/// The formats that need no conversion.
pub(super) fn native_caps() -> gst::Caps {
    VideoCapsBuilder::new().format_list(PixelFormat::ALL.map(video_format)).build()
}

/// A negotiated format, in GStreamer's terms and in ours.
#[derive(Debug)]
pub(super) struct Format {
    pub caps: gst::Caps,
    pub info: VideoInfo,
    pub layout: Layout,
    /// How many of its frames the source sends in one buffer: two for woven fields.
    frames_per_buffer: u32,
}

impl Format {
    pub fn new(caps: gst::Caps) -> Result<Arc<Self>, VideoError> {
        Self::sent_in_groups(caps, 1)
    }

    pub fn sent_in_groups(caps: gst::Caps, frames_per_buffer: u32) -> Result<Arc<Self>, VideoError> {
        let info = VideoInfo::from_caps(&caps)?;
        let width = info.width();
        let height = info.height();
        let colorimetry = info.colorimetry();
        check_size(width, height)?;
        let format = native(info.format());
        let format = format.ok_or_else(|| VideoError::Unsupported(format!("the pixel format is {}", info.name())))?;
        let matrix = match colorimetry.matrix() {
            _ if info.is_rgb() => Matrix::Rgb,
            VideoColorMatrix::Bt601 | VideoColorMatrix::Fcc => Matrix::Bt601,
            VideoColorMatrix::Bt2020 => Matrix::Bt2020,
            VideoColorMatrix::Unknown if height <= MAX_SD_HEIGHT => Matrix::Bt601,
            _ => Matrix::Bt709,
        };
        let full_range = match colorimetry.range() {
            VideoColorRange::Unknown => info.is_rgb(),
            range => range == VideoColorRange::Range0_255,
        };
        Ok(Arc::new(Self {
            caps,
            info,
            frames_per_buffer,
            layout: Layout { format, colour: Colour { matrix, full_range }, width, height },
        }))
    }

    /// `aspect` is a pixel's width over its height.
    pub fn of(layout: Layout, aspect: gst::Fraction, rate: gst::Fraction) -> Result<Arc<Self>, VideoError> {
        let range = if layout.colour.full_range { VideoColorRange::Range0_255 } else { VideoColorRange::Range16_235 };
        let matrix = match layout.colour.matrix {
            Matrix::Rgb => VideoColorMatrix::Rgb,
            Matrix::Bt601 => VideoColorMatrix::Bt601,
            Matrix::Bt709 => VideoColorMatrix::Bt709,
            Matrix::Bt2020 => VideoColorMatrix::Bt2020,
        };
        let colorimetry =
            VideoColorimetry::new(range, matrix, VideoTransferFunction::Bt709, VideoColorPrimaries::Bt709);
        let info = VideoInfo::builder(video_format(layout.format), layout.width, layout.height);
        Self::new(info.colorimetry(&colorimetry).par(aspect).fps(rate).build()?.to_caps()?)
    }

    /// A pixel's width over its height.
    pub fn pixel_aspect(&self) -> f64 {
        f64::from(self.info.par().numer()) / f64::from(self.info.par().denom())
    }

    /// The time from one frame to the next, if the rate is known.
    pub fn period(&self) -> Option<Duration> {
        let rate = self.info.fps();
        (rate.numer() > 0).then(|| Duration::from_secs_f64(f64::from(rate.denom()) / f64::from(rate.numer())))
    }

    pub fn read<T>(&self, buffer: &gst::Buffer, look: impl FnOnce(&Frame) -> T) -> Result<T, VideoError> {
        let mapped = VideoFrameRef::from_buffer_ref_readable(buffer, &self.info)?;
        let [a, b, c, _] = mapped.planes_data();
        Ok(look(&Frame { layout: self.layout, planes: [a, b, c], strides: strides(mapped.plane_stride()) }))
    }

    pub fn write(&self, buffer: &mut gst::Buffer, draw: impl FnOnce(&mut FrameMut)) -> Result<(), VideoError> {
        let mut mapped = VideoFrameRef::from_buffer_ref_writable(buffer.make_mut(), &self.info)?;
        let strides = strides(mapped.plane_stride());
        let [a, b, c, _] = mapped.planes_data_mut();
        draw(&mut FrameMut { layout: self.layout, planes: [a, b, c], strides });
        Ok(())
    }
}

fn strides(of_planes: &[i32]) -> [usize; 3] {
    std::array::from_fn(|plane| of_planes.get(plane).map_or(0, |&stride| stride as usize))
}

/// One frame on its way from capture to display.
#[derive(Clone, Debug)]
pub struct VideoFrame {
    pub(super) buffer: gst::Buffer,
    pub(super) format: Arc<Format>,
    /// When the source made it, by its own timestamp where it is live.
    pub captured: Instant,
    /// Where it stands in its stream.
    pub position: Duration,
}

impl VideoFrame {
    /// A frame to paint on, as if from a source of this many frames a second.
    pub fn generated(layout: Layout, hertz: i32) -> Result<Self, VideoError> {
        gst::init().map_err(VideoError::Init)?;
        Self::blank(Format::of(layout, 1.into(), hertz.into())?)
    }

    pub(super) fn blank(format: Arc<Format>) -> Result<Self, VideoError> {
        let buffer = gst::Buffer::with_size(format.info.size())?;
        Ok(Self { buffer, format, captured: Instant::now(), position: Duration::ZERO })
    }

    pub fn layout(&self) -> Layout {
        self.format.layout
    }

    pub fn period(&self) -> Option<Duration> {
        self.format.period()
    }

    pub fn read<T>(&self, look: impl FnOnce(&Frame) -> T) -> Result<T, VideoError> {
        self.format.read(&self.buffer, look)
    }

    /// How long the buffer that it came in took on the cable, if the rate is known.
    pub fn transfer_time(&self) -> Option<Duration> {
        Some(self.period()? * self.format.frames_per_buffer)
    }

    /// Memory that somebody else holds is copied first.
    pub fn write(&mut self, draw: impl FnOnce(&mut FrameMut)) -> Result<(), VideoError> {
        self.format.write(&mut self.buffer, draw)
    }
}
