//! Turns what a source sends into progressive frames of a native format. Such frames pass untouched.

use std::sync::Arc;

use gstreamer as gst;
use gstreamer_video::prelude::*;
use gstreamer_video::{VideoBufferFlags, VideoFieldOrder, VideoInfo, VideoInterlaceMode};

use super::convert::{Converter, settle_colours};
use crate::config;
use crate::pixels::deinterlace::{Deinterlacer, Field};
use crate::video::VideoError;
use crate::video::buffer::{Format, check_size};
use crate::video::pool::Pool;

/// No interlaced signal has more frames a second, so a higher rate counts fields.
const MAX_INTERLACED_RATE: i32 = 31;

pub(super) struct Normaliser {
    converter: Converter,
    fields: Option<Fields>,
}

struct Fields {
    sent: VideoInfo,
    deinterlacer: Deinterlacer,
    format: Arc<Format>,
    pool: Pool,
}

impl Normaliser {
    /// `first` is the first buffer of these caps.
    pub fn new(caps: &gst::Caps, first: &gst::Buffer, settings: &config::Capture) -> Result<Self, VideoError> {
        let sent = VideoInfo::from_caps(caps)?;
        let width = sent.width();
        let mut height = sent.height();
        let mode = sent.interlace_mode();
        check_size(width, height)?;
        let is_alternate = mode == VideoInterlaceMode::Alternate;
        let mut plain = gst::Caps::from(caps.structure(0).expect("fixed caps").to_owned());
        if mode != VideoInterlaceMode::Progressive {
            let structure = plain.make_mut().structure_mut(0).expect("fixed caps");
            structure.set("interlace-mode", "progressive");
            structure.remove_field("field-order");
        }
        // `v4l2src` gives a field's height where a frame's belongs. Believing it would show only the top half.
        if is_alternate && first.size() >= VideoInfo::from_caps(&plain)?.size() {
            height *= 2;
            check_size(width, height)?;
            plain.make_mut().set("height", height as i32);
        }
        settle_colours(&mut plain, settings)?;
        settle_shape(&mut plain, (width, height));
        if mode == VideoInterlaceMode::Progressive {
            return Ok(Self { converter: Converter::new(plain)?, fields: None });
        }
        // Stated, since a field's own height would imply other colours.
        let colours = VideoInfo::from_caps(&plain)?.colorimetry();
        plain.make_mut().set("colorimetry", colours.to_string());
        if is_alternate {
            plain.make_mut().set("height", height.div_ceil(2) as i32);
        }
        let converter = Converter::new(plain)?;
        let mut whole = converter.to.caps.clone();
        whole.make_mut().set("height", height as i32);
        // Drivers differ on whether they count fields or frames.
        let counts_fields = is_alternate && sent.fps() > gst::Fraction::from(MAX_INTERLACED_RATE);
        if !counts_fields {
            whole.make_mut().set("framerate", sent.fps() * 2);
        }
        let format = Format::sent_in_groups(whole, if is_alternate { 1 } else { 2 })?;
        let deinterlacer = Deinterlacer::new(format.layout);
        let pool = Pool::new(&format)?;
        Ok(Self { converter, fields: Some(Fields { sent, deinterlacer, format, pool }) })
    }

    pub fn format(&self) -> &Arc<Format> {
        self.fields.as_ref().map_or(&self.converter.to, |fields| &fields.format)
    }

    /// Gives `each` one frame, or one for each of two woven fields, with the number of periods since the buffer's time.
    pub fn normalise(&mut self, buffer: gst::Buffer, mut each: impl FnMut(gst::Buffer, u32)) -> Result<(), VideoError> {
        let flags = buffer.video_flags();
        let buffer = self.converter.convert(buffer)?;
        let Some(Fields { sent, deinterlacer, format, pool }) = &mut self.fields else {
            each(buffer, 0);
            return Ok(());
        };
        let mode = sent.interlace_mode();
        if mode == VideoInterlaceMode::Mixed && !flags.contains(VideoBufferFlags::INTERLACED) {
            deinterlacer.forget();
            each(buffer, 0);
            return Ok(());
        }
        let is_alternate = mode == VideoInterlaceMode::Alternate;
        // For a field alone, the flag says that it is the top one.
        let is_top = match sent.field_order() {
            VideoFieldOrder::TopFieldFirst if !is_alternate => true,
            VideoFieldOrder::BottomFieldFirst if !is_alternate => false,
            _ => flags.contains(VideoBufferFlags::TFF),
        };
        let count = if is_alternate { 1 } else { 2 };
        for number in 0..count {
            self.converter.to.read(&buffer, |frame| {
                let field = if is_alternate { Field::Alone(frame) } else { Field::Woven(frame) };
                deinterlacer.take(field, is_top == (number == 0));
            })?;
            let mut whole = pool.take()?;
            format.write(&mut whole, |frame| deinterlacer.paint(frame))?;
            each(whole, number);
        }
        Ok(())
    }
}

/// Left open, the pixels' shape is chosen by the display's scaler, which then stretches the picture.
fn settle_shape(caps: &mut gst::Caps, size: (u32, u32)) {
    if caps.structure(0).is_some_and(|structure| !structure.has_field("pixel-aspect-ratio")) {
        // PAL and NTSC are 4:3.
        let aspect = match size {
            (720, 576) => (16, 15),
            (720, 480) => (8, 9),
            _ => (1, 1),
        };
        caps.make_mut().set("pixel-aspect-ratio", gst::Fraction::from(aspect));
    }
}
