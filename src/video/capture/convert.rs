//! Brings any raw format to one that is drawn natively.

use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::{
    VideoChromaMode, VideoColorMatrix, VideoColorRange, VideoColorimetry, VideoConverter, VideoConverterConfig,
    VideoDitherMethod, VideoFormat, VideoFrameRef, VideoInfo,
};

use crate::config::{self, ColourMatrix, ColourRange};
use crate::pixels::colour::MAX_SD_HEIGHT;
use crate::video::VideoError;
use crate::video::buffer::{Format, native};
use crate::video::pool::Pool;

pub(super) struct Converter {
    from: VideoInfo,
    pub to: Arc<Format>,
    work: Work,
}

enum Work {
    None,
    Convert(VideoConverter, Pool),
    /// From limited-range RGB, which GStreamer and monitors would take for full range and show washed out.
    Expand(Option<VideoConverter>, Pool),
}

/// Makes the caps say what the colours really are, so that the display's converters agree with the model's input.
pub(super) fn settle_colours(caps: &mut gst::Caps, settings: &config::Capture) -> Result<(), VideoError> {
    let info = VideoInfo::from_caps(caps)?;
    let claimed = info.colorimetry();
    let is_stated = caps.structure(0).is_some_and(|structure| structure.has_field("colorimetry"));
    let matrix = match settings.matrix {
        _ if !info.is_yuv() => claimed.matrix(),
        Some(ColourMatrix::Bt601) => VideoColorMatrix::Bt601,
        Some(ColourMatrix::Bt709) => VideoColorMatrix::Bt709,
        Some(ColourMatrix::Bt2020) => VideoColorMatrix::Bt2020,
        None if is_stated && claimed.matrix() != VideoColorMatrix::Unknown => claimed.matrix(),
        None if info.height() <= MAX_SD_HEIGHT => VideoColorMatrix::Bt601,
        None => VideoColorMatrix::Bt709,
    };
    let range = match settings.range {
        Some(ColourRange::Limited) => VideoColorRange::Range16_235,
        Some(ColourRange::Full) => VideoColorRange::Range0_255,
        None => claimed.range(),
    };
    let settled = VideoColorimetry::new(range, matrix, claimed.transfer(), claimed.primaries());
    if settled != claimed {
        caps.make_mut().set("colorimetry", settled.to_string());
    }
    Ok(())
}

impl Converter {
    /// `caps` are progressive. Rows are never mixed, so the picture may still be two woven fields.
    pub fn new(mut caps: gst::Caps) -> Result<Self, VideoError> {
        let from = VideoInfo::from_caps(&caps)?;
        let is_limited_rgb = from.is_rgb() && from.colorimetry().range() == VideoColorRange::Range16_235;
        let is_native = native(from.format()).is_some();
        if is_native && !is_limited_rgb {
            return Ok(Self { from, to: Format::new(caps)?, work: Work::None });
        }
        // YUV stays YUV, since GStreamer's conversion to RGB is darker by two or three levels.
        let format = match (from.is_yuv(), from.format_info().h_sub().get(1)) {
            _ if is_native => from.format(),
            (true, Some(1..)) => VideoFormat::I420,
            (true, _) => VideoFormat::Uyvy,
            (false, _) => VideoFormat::Bgrx,
        };
        let structure = caps.make_mut().structure_mut(0).expect("fixed caps");
        structure.set("format", format.to_str());
        if matches!(format, VideoFormat::Bgrx | VideoFormat::Rgb) {
            structure.remove_fields(["colorimetry", "chroma-site"]);
        }
        let to = Format::new(caps)?;
        let mut settings = VideoConverterConfig::new();
        settings.set_dither_method(VideoDitherMethod::None);
        settings.set_chroma_mode(VideoChromaMode::None);
        let converter = || {
            VideoConverter::new(&from, &to.info, Some(settings))
                .map_err(|_| VideoError::Unsupported(format!("the pixel format is {}", from.name())))
        };
        let work = match (is_limited_rgb, is_native) {
            (true, true) => Work::Expand(None, Pool::new(&to)?),
            (true, false) => Work::Expand(Some(converter()?), Pool::new(&to)?),
            (false, _) => Work::Convert(converter()?, Pool::new(&to)?),
        };
        Ok(Self { from, to, work })
    }

    /// A native frame is handed back as it is.
    pub fn convert(&self, buffer: gst::Buffer) -> Result<gst::Buffer, VideoError> {
        let (converter, pool) = match &self.work {
            Work::None => return self.to.read(&buffer, |_| ()).map(|()| buffer),
            Work::Convert(converter, pool) => (Some(converter), pool),
            Work::Expand(converter, pool) => (converter.as_ref(), pool),
        };
        let mut converted = pool.take()?;
        if let Some(converter) = converter {
            converter.frame_ref(
                &VideoFrameRef::from_buffer_ref_readable(&buffer, &self.from)?,
                &mut VideoFrameRef::from_buffer_ref_writable(converted.make_mut(), &self.to.info)?,
            );
        } else {
            self.to.read(&buffer, |from| self.to.write(&mut converted, |to| to.copy_from(from)))??;
        }
        if matches!(self.work, Work::Expand(..)) {
            self.to.write(&mut converted, |frame| frame.planes[0].iter_mut().for_each(|byte| *byte = expand(*byte)))?;
        }
        converted.make_mut().set_duration(buffer.duration());
        Ok(converted)
    }
}

/// From 16..=235 to 0..=255.
fn expand(code: u8) -> u8 {
    ((u16::from(code.clamp(16, 235) - 16) * 255 + 109) / 219) as u8
}
