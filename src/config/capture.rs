//! The `[capture]` and `[bypass]` tables.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{DisplayMode, ValueError};
use crate::pixels::format::{MAX_HEIGHT, MAX_WIDTH};
use crate::text::KeyError;

pub const MJPEG: &str = "MJPEG";
/// GStreamer's name for each format that can be asked for, and then V4L2's where that differs.
const FORMATS: [&[&str]; 9] = [
    &["UYVY"],
    &["YUY2", "YUYV"],
    &["NV12"],
    &["I420", "YU12"],
    &["BGRx", "XR24"],
    &["RGB", "RGB3"],
    &["NV16"],
    &["v210"],
    &[MJPEG, "MJPG", "JPEG"],
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capture {
    /// At most one of this and the next two is set.
    pub device: Option<PathBuf>,
    pub file: Option<PathBuf>,
    pub pipeline: Option<String>,
    /// This and the next three are for a device that must be told.
    pub input: Option<Input>,
    pub format: Option<CaptureFormat>,
    pub size: Option<Size>,
    pub rate: Option<f64>,
    /// This and the next replace what the source claims of its colours.
    pub matrix: Option<ColourMatrix>,
    pub range: Option<ColourRange>,
}

/// A device's socket or a GPIO chip's line, as its driver numbers or names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number from 0, or a name in quotes")]
pub enum Input {
    Number(u32),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CaptureFormat(usize);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Size {
    pub width: u16,
    pub height: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
pub enum ColourMatrix {
    Bt601,
    Bt709,
    Bt2020,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", rename_all = "lowercase")]
pub enum ColourRange {
    Limited,
    Full,
}

/// The GPIO line that toggles while live frames are shown. With no `line` there is none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bypass {
    pub chip: Option<PathBuf>,
    pub line: Option<Input>,
}

impl Capture {
    pub(super) fn check(&self) -> Result<(), KeyError> {
        let Self { device, file, pipeline, input, format, size, rate, .. } = self;
        let sources = [("device", device.is_some()), ("file", file.is_some()), ("pipeline", pipeline.is_some())];
        if let Some((key, _)) = sources.into_iter().filter(|&(_, is_set)| is_set).nth(1) {
            return Err(KeyError::because(format!("capture.{key}"), "set only one of device, file and pipeline"));
        }
        let for_a_device = [
            ("input", input.is_some()),
            ("format", format.is_some()),
            ("size", size.is_some()),
            ("rate", rate.is_some()),
        ];
        if let Some((key, _)) = for_a_device.into_iter().find(|&(_, is_set)| is_set)
            && (file.is_some() || pipeline.is_some())
        {
            return Err(KeyError::new(format!("capture.{key}"), "is for a device, and not for a file or pipeline"));
        }
        rate.map_or(Ok(()), |rate| KeyError::check_range("capture.rate", rate, 1.0..=240.0))
    }
}

impl Bypass {
    pub(super) fn check(&self) -> Result<(), KeyError> {
        match (&self.chip, &self.line) {
            (Some(_), None) => Err(KeyError::new("bypass.chip", "needs a line")),
            (None, Some(Input::Number(_))) => {
                Err(KeyError::new("bypass.line", "is a number, so it needs a chip, such as \"/dev/gpiochip0\""))
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn format_names() -> String {
    FORMATS.map(|names| names[0]).join(", ")
}

impl CaptureFormat {
    pub fn name(self) -> &'static str {
        FORMATS[self.0][0]
    }
}

impl TryFrom<String> for CaptureFormat {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        let found = FORMATS.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim())));
        found.map(Self).ok_or(ValueError::CaptureFormat(text))
    }
}

impl From<CaptureFormat> for String {
    fn from(format: CaptureFormat) -> Self {
        format.name().into()
    }
}

impl TryFrom<String> for Size {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        match text.parse() {
            Ok(DisplayMode { width, height, .. }) if u32::from(width) > MAX_WIDTH || u32::from(height) > MAX_HEIGHT => {
                Err(ValueError::CaptureTooLarge(text))
            }
            Ok(DisplayMode { width, height, hertz: None }) => Ok(Self { width, height }),
            _ => Err(ValueError::CaptureSize(text)),
        }
    }
}

impl From<Size> for String {
    fn from(Size { width, height }: Size) -> Self {
        format!("{width}x{height}")
    }
}

impl TryFrom<String> for ColourMatrix {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        match text.to_ascii_lowercase().replace(['.', ' ', '-'], "").trim_start_matches("bt").trim_start_matches("rec")
        {
            "601" => Ok(Self::Bt601),
            "709" => Ok(Self::Bt709),
            "2020" => Ok(Self::Bt2020),
            _ => Err(ValueError::ColourMatrix(text)),
        }
    }
}

impl TryFrom<String> for ColourRange {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        match text.trim().to_ascii_lowercase().as_str() {
            "limited" => Ok(Self::Limited),
            "full" => Ok(Self::Full),
            _ => Err(ValueError::ColourRange(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(table: &str) -> Result<Capture, String> {
        let capture: Capture = toml::from_str(table).map_err(|error| error.to_string())?;
        capture.check().map(|()| capture).map_err(|error| error.to_string())
    }

    #[test]
    fn keys_are_read_as_people_write_them_and_printed_so_that_they_read_back() {
        let written = "input = 1\nformat = 'mjpg'\nsize = '1280 X 720'\nrate = 50\nmatrix = 'BT.709'\nrange = 'Full'";
        let printed = toml::to_string(&read(written).unwrap()).unwrap().replace('"', "'");
        let clean = "input = 1\nformat = 'MJPEG'\nsize = '1280x720'\nrate = 50.0\nmatrix = 'bt709'\nrange = 'full'\n";
        assert_eq!((printed.as_str(), read(clean)), (clean, read(written)));
    }

    #[test]
    fn a_wrong_value_is_refused_with_the_right_ones() {
        for (table, said) in [
            ("format = 'H264'", "UYVY, YUY2"),
            ("size = '1920x1080@50'", "`rate`"),
            ("size = '7680x4320'", "4096x2304"),
            ("rate = nan", "1 to 240"),
            ("input = -1", "a number from 0"),
            ("matrix = 'srgb'", "bt709"),
            ("pipeline = 'v4l2src'\nrate = 50", "rate is for a device"),
        ] {
            assert!(read(table).unwrap_err().contains(said), "{table}");
        }
    }
}
