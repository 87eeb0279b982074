//! Which format to push into a sink, so that GStreamer's own converters are left with as little as may be to do.

use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::{VideoFormat, VideoFormatInfo};

use crate::pixels::format::{MAX_HEIGHT, MAX_WIDTH};
use crate::video::VideoError;
use crate::video::buffer::{Format, native_caps};

pub struct Agreement {
    /// The source's own format, or BGRx at the sink's size.
    pub pushed: Arc<Format>,
    /// What GStreamer's converters are held to.
    pub delivered: gst::Caps,
}

/// `taken` is what the sink takes. It keeps the source's pixel format if it can, and otherwise the best is BGRx.
pub fn agree(source: &Arc<Format>, taken: &gst::Caps, is_keyed: bool) -> Result<Agreement, VideoError> {
    let raw = || gst::Caps::builder("video/x-raw");
    // Left open, a sink of another size would get a stretched picture, and a note in its caps that it may ignore.
    let taken = narrowed(taken, &raw().field("pixel-aspect-ratio", source.info.par()).build());
    if taken.can_intersect(&source.caps) && !is_keyed {
        return Ok(Agreement { pushed: source.clone(), delivered: source.caps.clone() });
    }
    let of_format = |format: VideoFormat| raw().field("format", format.to_str()).build();
    let is_rgb = |format: VideoFormat| VideoFormatInfo::from_format(format).is_rgb();
    let preferred = [source.info.format(), VideoFormat::Bgrx].into_iter();
    let others = VideoFormat::iter_raw().filter(|&format| VideoFormatInfo::from_format(format).bits() == 8);
    let format = preferred.chain(others).find(|&format| taken.can_intersect(&of_format(format)));
    let Some(format) = format.filter(|&format| is_rgb(format) || is_keyed) else {
        // From YUV to YUV, a detour through RGB would only lose levels.
        let pushed = if is_keyed { bgrx(source, &taken, false)? } else { source.clone() };
        return Ok(Agreement { pushed, delivered: taken });
    };
    let delivered = narrowed(&taken, &of_format(format));
    Ok(Agreement { pushed: bgrx(source, &delivered, is_rgb(format))?, delivered })
}

/// A format that the sink takes, as near to 1080p60 as may be.
pub fn any_format(taken: &gst::Caps) -> Result<Arc<Format>, VideoError> {
    let mut caps = taken.intersect_with_mode(&native_caps(), gst::CapsIntersectMode::First);
    let structure = first_structure(&mut caps)?;
    structure.fixate_field_nearest_int("width", 1920);
    structure.fixate_field_nearest_int("height", 1080);
    structure.fixate_field_nearest_fraction("framerate", 60);
    if structure.has_field("pixel-aspect-ratio") {
        structure.fixate_field_nearest_fraction("pixel-aspect-ratio", 1);
    }
    caps.fixate();
    Format::new(caps)
}

/// The part of `caps` that meets `wish`, or all of them if none does.
fn narrowed(caps: &gst::Caps, wish: &gst::Caps) -> gst::Caps {
    let met = caps.intersect_with_mode(wish, gst::CapsIntersectMode::First);
    if met.is_empty() { caps.clone() } else { met }
}

/// BGRx in the size that `taken` allows which is nearest to the source's own size and shape.
fn bgrx(source: &Format, taken: &gst::Caps, keeps_colorimetry: bool) -> Result<Arc<Format>, VideoError> {
    let sizes = gst::Caps::builder("video/x-raw")
        .field("width", gst::IntRange::new(1, MAX_WIDTH as i32))
        .field("height", gst::IntRange::new(1, MAX_HEIGHT as i32))
        .build();
    let mut caps = narrowed(&sizes, taken);
    let structure = first_structure(&mut caps)?;
    if !structure.has_field("pixel-aspect-ratio") {
        structure.set("pixel-aspect-ratio", source.info.par());
    }
    structure.fixate_field_nearest_fraction("pixel-aspect-ratio", source.info.par());
    let aspect = structure.get("pixel-aspect-ratio").unwrap_or(source.info.par());
    let shape =
        source.info.par() / aspect * gst::Fraction::new(source.info.width() as i32, source.info.height() as i32);
    let shape = f64::from(shape.numer()) / f64::from(shape.denom());
    let height = structure.get("height").unwrap_or(source.info.height() as i32);
    structure.fixate_field_nearest_int("width", (f64::from(height) * shape).round() as i32);
    let width = structure.get::<i32>("width").unwrap_or_default();
    structure.fixate_field_nearest_int("height", (f64::from(width) / shape).round() as i32);
    structure.set("format", VideoFormat::Bgrx.to_str());
    structure.set("framerate", source.info.fps());
    structure.set("interlace-mode", "progressive");
    structure.remove_field("chroma-site");
    if !keeps_colorimetry || structure.get::<&str>("colorimetry").is_err() {
        structure.remove_field("colorimetry");
    }
    caps.fixate();
    Format::new(caps)
}

fn first_structure(caps: &mut gst::Caps) -> Result<&mut gst::StructureRef, VideoError> {
    caps.make_mut().structure_mut(0).ok_or_else(|| VideoError::Unsupported("the display takes no raw video".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HD: &str = "format=UYVY,width=1920,height=1080,pixel-aspect-ratio=1/1";
    const PAL: &str = "format=UYVY,width=720,height=576,pixel-aspect-ratio=16/15";

    fn pushed(source: &str, taken: &str, is_keyed: bool) -> String {
        gst::init().unwrap();
        let source = Format::new(format!("video/x-raw,framerate=50/1,{source}").parse().unwrap()).unwrap();
        let Format { info, layout, .. } = &*agree(&source, &taken.parse().unwrap(), is_keyed).unwrap().pushed;
        let range = if info.is_rgb() && !layout.colour.full_range { " limited" } else { "" };
        format!("{} {}x{} {}{range}", info.name(), info.width(), info.height(), info.par())
    }

    #[test]
    fn a_sink_that_wants_rgb_gets_it_at_its_own_size_and_any_other_the_sources_format() {
        for (source, taken, expected) in [
            (HD, "ANY", "UYVY 1920x1080 1"),
            (HD, "video/x-raw,format={BGRx,UYVY}", "UYVY 1920x1080 1"),
            (HD, "video/x-raw,format=BGRx", "BGRx 1920x1080 1"),
            (HD, "video/x-raw,format=BGRx,colorimetry=bt709", "BGRx 1920x1080 1 limited"),
            (HD, "video/x-raw,format=RGBA,width=1280", "BGRx 1280x720 1"),
            (HD, "video/x-raw,format=BGRx,height=540", "BGRx 960x540 1"),
            (HD, "video/x-raw,format=BGRx,width=[1,1280],height=[1,1024]", "BGRx 1280x720 1"),
            (HD, "video/x-raw,format={I420,BGRx},width=1280,height=1024", "BGRx 1280x1024 1"),
            (HD, "video/x-raw,width=1280,height=720", "UYVY 1920x1080 1"),
            (HD, "video/x-raw,format=NV12", "UYVY 1920x1080 1"),
            (PAL, "video/x-raw,format=BGRx", "BGRx 720x576 16/15"),
            (PAL, "video/x-raw,format=BGRx,pixel-aspect-ratio=1/1", "BGRx 768x576 1"),
        ] {
            assert_eq!(pushed(source, taken, false), expected, "{taken}");
        }
    }

    #[test]
    fn a_key_is_always_made_in_bgrx() {
        for taken in ["ANY", "video/x-raw,format=UYVY,colorimetry=bt709", "video/x-raw,format=v210"] {
            assert_eq!(pushed(HD, taken, true), "BGRx 1920x1080 1", "{taken}");
        }
    }
}
