//! Where a capture driver does not mean what V4L2 or GStreamer takes it to mean.

use gstreamer as gst;
use gstreamer_video::{VideoFormat, VideoFormatInfo};

use super::ioctl;

/// That of a Jetson's CSI receiver, and so of every HDMI or SDI bridge on it.
const TEGRA: &str = "tegra-video";
/// 720 pixels of YUV, rounded up to 64 bytes. The driver raises it for the wider formats, whose rows are aligned.
const SD_STRIDE: i32 = 1472;
/// A width and a height.
type Pair = (i32, i32);
/// One field of 1080i, PAL and NTSC: its size, the shape of its pixels, and its colours.
const FIELDS: [(Pair, Pair, &str); 3] =
    [((1920, 540), (1, 2), "bt709"), ((720, 288), (8, 15), "bt601"), ((720, 240), (4, 9), "bt601")];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quirks {
    /// Its buffers may be uncached, which makes each read of them slow.
    pub is_uncached: bool,
    /// It reports "no power" whenever it is not capturing, since it means its own.
    reports_own_power: bool,
    /// It calls every picture progressive and sRGB, which GStreamer reads as BT.601.
    has_fixed_claims: bool,
    /// Its hardware writes rows of a multiple of 64 bytes, which the driver does not see to.
    needs_aligned_rows: bool,
}

impl Quirks {
    /// By the `driver` and `bus_info` of V4L2.
    pub fn of(driver: &str, bus: &str) -> Self {
        let is_tegra = driver == TEGRA;
        // A receiver on the processor's own chip writes to contiguous memory, which on Arm is uncached as a rule.
        // USB and PCIe devices have cached buffers.
        Self {
            is_uncached: bus.starts_with("platform:"),
            reports_own_power: is_tegra,
            has_fixed_claims: is_tegra,
            needs_aligned_rows: is_tegra,
        }
    }

    /// Whether an input with this status has no signal.
    pub fn lacks_signal(self, status: u32) -> bool {
        let is_source_off = status & ioctl::NO_POWER != 0 && !self.reports_own_power;
        is_source_off || status & ioctl::NO_SIGNAL != 0
    }

    /// The V4L2 controls to set before a format is.
    pub fn controls(self) -> Option<gst::Structure> {
        self.needs_aligned_rows
            .then(|| gst::Structure::builder("controls").field("preferred_stride", SD_STRIDE).build())
    }

    /// The caps with what the signal's size implies, in place of what the driver only claims.
    pub fn corrected(self, caps: &gst::Caps) -> gst::Caps {
        let mut caps = caps.clone();
        for structure in caps.make_mut().iter_mut().filter(|_| self.has_fixed_claims) {
            let size = (structure.get("width").unwrap_or(0), structure.get("height").unwrap_or(0));
            structure.remove_field("colorimetry");
            // Nothing tells which field a buffer holds, so each is stretched to a whole picture.
            if let Some(&(_, aspect, colorimetry)) = FIELDS.iter().find(|(field, ..)| *field == size) {
                structure.set("pixel-aspect-ratio", gst::Fraction::from(aspect));
                // For RGB it would mean a limited range.
                if structure.get("format").is_ok_and(is_yuv) {
                    structure.set("colorimetry", colorimetry);
                }
            }
        }
        caps
    }
}

fn is_yuv(format: &str) -> bool {
    format.parse::<VideoFormat>().is_ok_and(|format| VideoFormatInfo::from_format(format).is_yuv())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pixels::colour::Matrix;
    use crate::video::buffer::Format;
    use crate::video::capture::convert::settle_colours;

    fn tegra_and_usb() -> [Quirks; 2] {
        [Quirks::of(TEGRA, "platform:tegra-capture-vi:0"), Quirks::of("uvcvideo", "usb-3610000.usb-1")]
    }

    #[test]
    fn a_csi_receiver_that_is_idle_has_not_lost_its_signal() {
        let lacks_signal = |status| tegra_and_usb().map(|quirks| quirks.lacks_signal(status));
        assert_eq!(lacks_signal(0), [false, false]);
        assert_eq!(lacks_signal(ioctl::NO_POWER), [false, true]);
        assert_eq!(lacks_signal(ioctl::NO_POWER | ioctl::NO_SIGNAL), [true, true]);
    }

    #[test]
    fn a_csi_bridges_fields_in_rgb_keep_their_full_range() {
        gst::init().unwrap();
        let caps = "video/x-raw,format=BGRx,width=1920,height=540,colorimetry=sRGB".parse().unwrap();
        assert!(!tegra_and_usb()[0].corrected(&caps).structure(0).unwrap().has_field("colorimetry"));
    }

    #[test]
    fn a_csi_bridges_colours_follow_from_its_size() {
        gst::init().unwrap();
        let matrices = |size: &str| {
            tegra_and_usb().map(|quirks| {
                // What `v4l2src` makes of sRGB with the default encoding.
                let mut caps =
                    quirks.corrected(&format!("video/x-raw,format=UYVY,{size},colorimetry=2:4:7:1").parse().unwrap());
                settle_colours(&mut caps, &Default::default()).unwrap();
                Format::new(caps).unwrap().layout.colour.matrix
            })
        };
        assert_eq!(matrices("width=1920,height=1080"), [Matrix::Bt709, Matrix::Bt601]);
        assert_eq!(matrices("width=1920,height=540"), [Matrix::Bt709, Matrix::Bt601]);
        assert_eq!(matrices("width=720,height=576"), [Matrix::Bt601, Matrix::Bt601]);
    }
}
