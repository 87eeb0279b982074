//! The elements that take one format to one mode.
//!
//! A sink that sets the mode takes only frames of that mode's size. They are BGRx, which display drivers have in
//! common, and which leaves the display no colour matrix to guess. Sinks are not `async`, because they join a
//! pipeline that is already playing.

use gstreamer_video::{VideoFormat, VideoInfo};

use super::mode::{Mode, Picture};
use super::route::{Port, Sink};

pub fn describe(port: &Port, info: &VideoInfo, mode: Mode) -> String {
    let screen = format!("format=BGRx,width={},height={},pixel-aspect-ratio=1/1", mode.width, mode.height);
    match port.sink {
        // With the pixel aspect pinned, `videoscale` adds borders and does not stretch.
        Sink::Kms => format!(
            "videoconvert ! videoscale ! video/x-raw,{screen} \
             ! kmssink driver-name=\"{}\" connector-id={} force-modesetting=true async=false",
            port.driver, port.connector.id
        ),
        // In spite of its name, `conn-id` is a place in the card's list.
        Sink::Nvidia => format!(
            "{} ! video/x-raw(memory:NVMM),{screen} ! nvdrmvideosink conn-id={} set-mode=true async=false",
            nvidia_converter(info, mode),
            port.connector.index
        ),
    }
}

/// `nvvidconv`, after software steps for only what it cannot do.
fn nvidia_converter(info: &VideoInfo, mode: Mode) -> String {
    let mut steps = Vec::new();
    // It takes no 24-bit RGB.
    if info.format() == VideoFormat::Rgb {
        steps.push("videoconvert ! video/x-raw,format=BGRx".into());
    }
    // It stretches to fill its output, so the borders must be in its input.
    let (width, height) = bordered(&Picture::from(info), mode);
    if (width, height) != (info.width(), info.height()) {
        let (across, down) = (info.par().numer(), info.par().denom());
        steps
            .push(format!("videoscale ! video/x-raw,width={width},height={height},pixel-aspect-ratio={across}/{down}"));
    }
    // Its default, the nearest neighbour, is right only where nothing is scaled.
    let is_scaled = (width, height) != (mode.width.into(), mode.height.into());
    steps.push(format!("nvvidconv interpolation-method={}", if is_scaled { "Smart" } else { "Nearest" }));
    steps.join(" ! ")
}

/// The picture's size with the borders that give it the mode's shape. Each border and each side is even, since
/// neighbouring pixels share their colour in YUV.
pub fn bordered(picture: &Picture, mode: Mode) -> (u32, u32) {
    let grow = |side: u32, to: f64| {
        let side = side.next_multiple_of(2);
        side + 4 * ((to - f64::from(side)).max(0.0) / 4.0).round() as u32
    };
    let shape = mode.shape() / picture.pixel_aspect;
    (grow(picture.width, f64::from(picture.height) * shape), grow(picture.height, f64::from(picture.width) / shape))
}
