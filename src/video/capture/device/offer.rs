//! Which of a device's formats to ask for.

use gstreamer as gst;
use gstreamer_video::VideoFormat;

use super::{Reception, SAME_RATE};
use crate::config;
use crate::pixels::format::{MAX_HEIGHT, MAX_WIDTH};
use crate::video::VideoError;
use crate::video::buffer::native;

pub const JPEG: &str = "image/jpeg";
const FULL_HD: (i32, i32) = (1920, 1080);
/// A slower picture jerks.
const MIN_FLUENT_HERTZ: u32 = 24;

/// One format at one size and rate.
struct Offer {
    /// As `[capture] format` spells it.
    format: String,
    size: (i32, i32),
    rate: Option<gst::Fraction>,
    /// Its height and its rate may be those of a field.
    may_be_fields: bool,
}

/// The caps to hold the device to. What a receiver has measured is left to `v4l2src`, which follows it.
pub fn choose(offered: &gst::Caps, settings: &config::Capture, reception: Reception) -> Result<gst::Caps, VideoError> {
    let measured = if let Reception::Digital(timings) = reception { Some(timings) } else { None };
    let size = settings.size.map(|size| (size.width.into(), size.height.into()));
    let wanted_size = size.or(measured.map(|timings| (timings.width as i32, timings.height as i32)));
    let wanted_rate = settings.rate.or(measured.map(|timings| timings.hertz)).unwrap_or(60.0);
    let offers: Vec<_> =
        offered.iter().flat_map(|offer| Offer::all(offer, wanted_size.unwrap_or(FULL_HD), wanted_rate)).collect();
    let allowed = offers.iter().filter(|offer| {
        (offer.size.0 as u32 <= MAX_WIDTH && offer.size.1 as u32 <= MAX_HEIGHT)
            && settings.format.as_ref().is_none_or(|format| format.name().eq_ignore_ascii_case(&offer.format))
            && size.is_none_or(|size| offer.has_size(size))
            && settings.rate.is_none_or(|rate| offer.has_rate(rate))
    });
    let best = allowed.rev().max_by_key(|offer| offer.merit(wanted_size));
    let best = best.ok_or_else(|| VideoError::Unsupported(refusal(offered, &offers)))?;
    let mut filter = match best.format.as_str() {
        config::MJPEG => gst::Structure::new_empty(JPEG),
        format => gst::Structure::builder("video/x-raw").field("format", format).build(),
    };
    if measured.is_none() || size.is_some() {
        filter.set("width", best.size.0);
        filter.set("height", best.size.1);
    }
    let must_set_rate = reception == Reception::Unknown || settings.rate.is_some();
    if must_set_rate && let Some(rate) = best.rate {
        filter.set("framerate", rate);
    }
    let fields = gst::CapsFeatures::new(["format:Interlaced"]);
    Ok(gst::Caps::builder_full().structure(filter.clone()).structure_with_features(filter, fields).build())
}

fn refusal(offered: &gst::Caps, offers: &[Offer]) -> String {
    let list = |items: &mut dyn Iterator<Item = String>| {
        items.collect::<std::collections::BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
    };
    if offers.is_empty() {
        let kinds = list(&mut offered.iter().map(|offer| offer.name().to_string()));
        return format!("the device offers neither raw video nor MJPEG, only [{kinds}]");
    }
    format!(
        "nothing that the device offers fits [capture] format, size and rate and the limit of {MAX_WIDTH}×{MAX_HEIGHT}; \
         it has {} at {}",
        list(&mut offers.iter().map(|offer| offer.format.clone())),
        list(&mut offers.iter().map(|offer| format!("{}x{}@{:.2}", offer.size.0, offer.size.1, offer.hertz())))
    )
}

impl Offer {
    /// One for each format in `offer`, as near to `size` and `rate` as it goes.
    fn all(offer: &gst::StructureRef, size: (i32, i32), rate: f64) -> Vec<Self> {
        let formats: Vec<String> = match (offer.name().as_str(), offer.get::<gst::List>("format")) {
            (JPEG, _) => vec![config::MJPEG.into()],
            ("video/x-raw", Ok(list)) => list.iter().filter_map(|format| format.get().ok()).collect(),
            ("video/x-raw", Err(_)) => offer.get("format").into_iter().collect(),
            _ => vec![],
        };
        let mut offer = offer.to_owned();
        offer.fixate_field_nearest_int("width", size.0);
        offer.fixate_field_nearest_int("height", size.1);
        if offer.has_field("framerate") {
            offer.fixate_field_nearest_fraction("framerate", gst::Fraction::new((rate * 1000.0) as i32, 1000));
        }
        let size = (offer.get("width").unwrap_or(size.0), offer.get("height").unwrap_or(size.1));
        let may_be_fields = offer.has_field("interlace-mode") && offer.get("interlace-mode") != Ok("progressive");
        let rate = offer.get("framerate").ok();
        // DMA_DRM, for one, is not pixels that we can read.
        let is_known = |format: &String| format != "DMA_DRM" && format != "ENCODED";
        formats.into_iter().filter(is_known).map(|format| Self { format, size, rate, may_be_fields }).collect()
    }

    fn hertz(&self) -> f64 {
        self.rate.map_or(0.0, |rate| f64::from(rate.numer()) / f64::from(rate.denom()))
    }

    fn has_size(&self, size: (i32, i32)) -> bool {
        self.size == size || (self.may_be_fields && (self.size.0, 2 * self.size.1) == size)
    }

    /// A device that states no rate cannot be told one.
    fn has_rate(&self, hertz: f64) -> bool {
        let is_near = |factor: f64| (self.hertz() * factor / hertz - 1.0).abs() < SAME_RATE;
        self.hertz() == 0.0 || is_near(1.0) || (self.may_be_fields && is_near(2.0))
    }

    /// Greater is better. A USB 2 dongle has 1080p uncompressed, but at five frames a second.
    fn merit(&self, wanted_size: Option<(i32, i32)>) -> impl Ord + use<> {
        let (width, height) = self.size;
        let hertz = self.hertz().round() as u32;
        let native = native(VideoFormat::from_string(&self.format));
        (
            wanted_size.is_some_and(|size| self.has_size(size)),
            hertz == 0 || hertz >= MIN_FLUENT_HERTZ,
            (width * height).min(FULL_HD.0 * FULL_HD.1),
            hertz.min(60),
            width * 9 == height * 16,
            self.format != config::MJPEG,
            // One core cannot decode more than 1080p in time.
            if self.format == config::MJPEG { -width * height } else { width * height },
            native.map(|format| std::cmp::Reverse(format as u8)),
            ["NV16", "v210"].contains(&self.format.as_str()),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DONGLE: &str = "video/x-raw,format=YUY2,width=1920,height=1080,framerate=5/1; \
        video/x-raw,format=YUY2,width=640,height=480,framerate={30/1,10/1}; \
        image/jpeg,width=1920,height=1080,framerate={30/1,25/1}; image/jpeg,width=1280,height=720,framerate={60/1,50/1}";

    fn chosen(offered: &str, table: &str) -> Result<String, String> {
        gst::init().unwrap();
        let caps = choose(&offered.parse().unwrap(), &toml::from_str(table).unwrap(), Reception::Unknown);
        let filter = caps.map_err(|error| error.to_string())?.structure(0).unwrap().to_owned();
        let (width, rate) = (filter.get::<i32>("width").unwrap(), filter.get::<gst::Fraction>("framerate").unwrap());
        Ok(format!("{} {width} {rate}", filter.get("format").unwrap_or("MJPEG")))
    }

    #[test]
    fn a_dongle_gives_its_sharpest_fluent_picture_unless_told_otherwise() {
        for (table, expected) in [
            ("", "MJPEG 1920 30"),
            ("rate = 50", "MJPEG 1280 50"),
            ("rate = 59.94", "MJPEG 1280 60"),
            ("format = 'yuyv'", "YUY2 640 30"),
            ("format = 'YUY2'\nsize = '1920x1080'", "YUY2 1920 5"),
        ] {
            assert_eq!(chosen(DONGLE, table).as_deref(), Ok(expected), "{table}");
        }
    }

    #[test]
    fn a_format_that_needs_no_work_comes_first_and_no_size_past_the_limit() {
        let hd = "width=1920,height=1080,framerate=60/1";
        for (offered, expected) in [
            (format!("image/jpeg,{hd}; video/x-raw,format={{v210,NV12,UYVY}},{hd}"), "UYVY 1920 60"),
            (format!("image/jpeg,{hd}; video/x-raw,format={{GRAY8,v210}},{hd}"), "v210 1920 60"),
            (format!("image/jpeg,width=7680,height=4320,framerate=60/1; image/jpeg,{hd}"), "MJPEG 1920 60"),
            (format!("image/jpeg,width=3840,height=2160,framerate=30/1; image/jpeg,{hd}"), "MJPEG 1920 60"),
            (format!("image/jpeg,{hd}; image/jpeg,width=3840,height=2160,framerate=60/1"), "MJPEG 1920 60"),
            (format!("video/x-raw,format=YUY2,{hd}; image/jpeg,width=3840,height=2160,framerate=60/1"), "YUY2 1920 60"),
        ] {
            assert_eq!(chosen(&offered, "").as_deref(), Ok(expected));
        }
    }

    #[test]
    fn a_refusal_says_what_there_is() {
        assert!(chosen(DONGLE, "size = '800x600'").unwrap_err().contains("1280x720@60.00"));
        assert!(chosen("video/x-h264,width=64,height=64", "").unwrap_err().contains("video/x-h264"));
    }
}
