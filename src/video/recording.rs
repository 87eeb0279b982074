//! Writes H.264 in Matroska as the frames come. Such a file plays up to where it was cut off.

use std::cell::Cell;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;

use gstreamer as gst;
use gstreamer::prelude::*;
use gstreamer_app::AppSrc;

use super::buffer::Format;
use super::{VideoError, element, failure, launch, outcome};
use crate::pixels::frame::Frame;

const INLET: &str = "endocart-recording";
/// The rate that the file states. Each frame has its own timestamp.
const NOMINAL_RATE: i32 = 30;
const QUEUED_FRAMES: u64 = 4;
const POLL: Duration = Duration::from_millis(5);
const FINISH_WITHIN: Duration = Duration::from_secs(30);

pub struct Recording {
    pipeline: gst::Pipeline,
    inlet: AppSrc,
    format: Option<Arc<Format>>,
    has_failed: Cell<bool>,
    /// The pipeline writes to its descriptor.
    file: File,
}

impl Recording {
    /// Frames of another size are scaled to this one, with borders.
    pub fn start(file: File, (width, height): (u32, u32)) -> Result<Self, VideoError> {
        let [width, height] = [width, height].map(|side| side.next_multiple_of(2));
        // `zerolatency` keeps no frame in the encoder, where a power cut would lose it.
        let pipeline = launch(&format!(
            "appsrc name={INLET} format=time ! videoconvert dither=none ! videoscale \
             ! video/x-raw,format=I420,width={width},height={height},pixel-aspect-ratio=1/1,colorimetry=bt709 \
             ! x264enc speed-preset=ultrafast tune=zerolatency pass=qual quantizer=22 bitrate=20000 threads=2 \
               key-int-max={NOMINAL_RATE} ! matroskamux ! fdsink sync=false async=false fd={}",
            file.as_raw_fd()
        ))?;
        let inlet = element(&pipeline, INLET).downcast().expect("an appsrc");
        let recording = Self { pipeline, inlet, format: None, has_failed: Cell::new(false), file };
        let started = recording.pipeline.set_state(gst::State::Playing);
        started.map_err(|_| failure(&recording.pipeline, "the encoder does not start"))?;
        Ok(recording)
    }

    /// Waits while the encoder is behind. Each pixel of `frame` is `pixel_height` times as high as it is wide.
    pub fn add(&mut self, position: Duration, frame: &Frame, pixel_height: u32) -> Result<(), VideoError> {
        while self.inlet.current_level_buffers() >= QUEUED_FRAMES {
            self.check(POLL)?;
        }
        let aspect = gst::Fraction::new(1, pixel_height as i32);
        let format = match self.format.take() {
            Some(format) if format.layout == frame.layout && format.info.par() == aspect => format,
            _ => Format::of(frame.layout, aspect, NOMINAL_RATE.into())?,
        };
        let format = self.format.insert(format);
        let mut buffer = gst::Buffer::with_size(format.info.size())?;
        buffer.make_mut().set_pts(gst::ClockTime::try_from(position).ok());
        buffer.make_mut().set_duration(gst::ClockTime::SECOND / NOMINAL_RATE as u64);
        format.write(&mut buffer, |copy| copy.copy_from(frame))?;
        let sample = gst::Sample::builder().buffer(&buffer).caps(&format.caps).build();
        // If this fails, the bus says why.
        let _ = self.inlet.push_sample(&sample);
        self.check(Duration::ZERO)
    }

    /// Returns when all that has been encoded is on the disk.
    pub fn sync(&self) -> Result<(), VideoError> {
        self.file.sync_data().map_err(|error| VideoError::Stream(error.to_string()))?;
        self.check(Duration::ZERO)
    }

    /// Writes the length and the index, by which a player seeks.
    pub fn finish(self) -> Result<(), VideoError> {
        if self.has_failed.get() {
            return self.sync();
        }
        // If this fails, the bus says why.
        let _ = self.inlet.end_of_stream();
        outcome(&self.pipeline, FINISH_WITHIN).unwrap_or(Err(VideoError::Stream("the encoder hangs".into())))?;
        self.sync()
    }

    fn check(&self, wait: Duration) -> Result<(), VideoError> {
        outcome(&self.pipeline, wait).unwrap_or(Ok(())).inspect_err(|_| self.has_failed.set(true))
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        let _ = self.pipeline.set_state(gst::State::Null);
    }
}
