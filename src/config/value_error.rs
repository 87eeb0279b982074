//! A value of the configuration that cannot be read. The parser adds its file and its line.

use super::capture::format_names;
use super::overlay::MIN_AREA_SIDE;
use crate::pixels::format::{MAX_HEIGHT, MAX_WIDTH};

/// Each variant holds the value as it was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueError {
    #[error("[capture] format must be one of {known}, not {0:?}", known = format_names())]
    CaptureFormat(String),
    #[error("[capture] size must be like \"1920x1080\", with any rate under `rate`, not {0:?}")]
    CaptureSize(String),
    #[error("[capture] size must be at most {MAX_WIDTH}x{MAX_HEIGHT}, not {0:?}")]
    CaptureTooLarge(String),
    #[error("[capture] matrix must be \"bt601\", \"bt709\" or \"bt2020\", not {0:?}")]
    ColourMatrix(String),
    #[error("[capture] range must be \"limited\" or \"full\", not {0:?}")]
    ColourRange(String),
    #[error("[display] mode must be like \"1920x1080@59.94\" or \"1920x1080\", not {0:?}")]
    DisplayMode(String),
    #[error(
        "the area is [x, y, width, height], at least {MIN_AREA_SIDE} pixels a side and within {MAX_WIDTH}×{MAX_HEIGHT}"
    )]
    PictureArea([u32; 4]),
    #[error("`{0}` is no key; press the pedal, and the daemon's log names its key")]
    PedalKey(String),
}
