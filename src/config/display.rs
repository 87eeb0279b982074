//! The `[display]` table.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::ValueError;
use crate::text::KeyError;

/// The default key colour. Green and blue lie too near the colours of the markers.
const MAGENTA: [u8; 3] = [255, 0, 255];

/// Either `pipeline`, or the keys that steer the default output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Display {
    pub pipeline: Option<String>,
    /// The kernel's name for a socket, such as `HDMI-A-1`, in any letter case.
    pub connector: Option<String>,
    pub mode: Option<DisplayMode>,
    /// False sends the overlay alone, on `key_colour`, for a downstream keyer.
    pub picture: bool,
    pub key_colour: [u8; 3],
}

impl Default for Display {
    fn default() -> Self {
        Self { pipeline: None, connector: None, mode: None, picture: true, key_colour: MAGENTA }
    }
}

/// A monitor mode as people write it: `1920x1080@59.94`, or `1920x1080` to let the rate follow the source.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct DisplayMode {
    pub width: u16,
    pub height: u16,
    pub hertz: Option<f64>,
}

impl Display {
    /// Whether a key asks for a monitor that we drive ourselves.
    pub fn names_a_monitor(&self) -> bool {
        self.connector.is_some() || self.mode.is_some()
    }

    /// The colour that stands in for the picture, if that is not shown.
    pub fn key(&self) -> Option<[u8; 3]> {
        (!self.picture).then_some(self.key_colour)
    }

    pub(super) fn check(&self) -> Result<(), KeyError> {
        if self.pipeline.is_some() && self.names_a_monitor() {
            return Err(KeyError::because("display.pipeline", "set either pipeline, or connector and mode"));
        }
        match &self.connector {
            Some(name) if !is_connector_name(name) => Err(KeyError::new(
                "display.connector",
                format!("must be a name such as \"HDMI-A-1\" or \"DP-1\", not {name:?}"),
            )),
            _ => Ok(()),
        }
    }
}

fn is_connector_name(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(kind, number)| {
        kind.split('-').all(|word| !word.is_empty() && word.chars().all(|letter| letter.is_ascii_alphabetic()))
            && number.parse::<u32>().is_ok()
    })
}

impl FromStr for DisplayMode {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let side = |digits: &str| digits.trim().parse().ok().filter(|&pixels: &u16| pixels > 0);
        let rate = |digits: &str| digits.trim().parse().ok().filter(|hertz| (1.0..=1000.0).contains(hertz));
        let read = || {
            let (size, hertz) = match text.split_once('@') {
                Some((size, hertz)) => (size, Some(rate(hertz)?)),
                None => (text, None),
            };
            let (width, height) = size.split_once(['x', 'X', '×'])?;
            Some(Self { width: side(width)?, height: side(height)?, hertz })
        };
        read().ok_or_else(|| ValueError::DisplayMode(text.into()))
    }
}

impl fmt::Display for DisplayMode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)?;
        self.hertz.map_or(Ok(()), |hertz| write!(f, "@{hertz}"))
    }
}

impl TryFrom<String> for DisplayMode {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        text.parse()
    }
}

impl From<DisplayMode> for String {
    fn from(mode: DisplayMode) -> Self {
        mode.to_string()
    }
}

#[cfg(test)]
mod tests {
    use crate::config::Config;

    fn read(table: &str) -> Result<Config, String> {
        let config: Config = toml::from_str(&format!("[display]\n{table}")).map_err(|error| error.to_string())?;
        config.check().map(|()| config).map_err(|error| error.to_string())
    }

    #[test]
    fn a_mode_is_printed_in_a_form_that_reads_back() {
        for (written, printed) in
            [("1920x1080@59.94", "1920x1080@59.94"), ("1280X720", "1280x720"), (" 720 × 576 @ 50.00", "720x576@50")]
        {
            let config = read(&format!("connector = 'hdmi-a-1'\nmode = '{written}'")).unwrap();
            let text = toml::to_string(&config).unwrap();
            assert!(text.contains(&format!("mode = \"{printed}\"")), "{text}");
            assert_eq!(toml::from_str::<Config>(&text).unwrap(), config);
        }
    }

    #[test]
    fn malformed_values_are_refused_with_an_example() {
        for mode in ["", "1080p", "1920x", "0x1080", "1920x1080i", "99999x1", "8x8@", "8x8@0", "8x8@nan", "8x8@-60"] {
            assert!(read(&format!("mode = '{mode}'")).unwrap_err().contains("1920x1080@59.94"), "{mode}");
        }
        for connector in ["", "HDMI", "HDMI-A", "-1", "1", "card0-DP-1", "DP 1-1"] {
            assert!(read(&format!("connector = '{connector}'")).unwrap_err().contains("\"DP-1\""), "{connector}");
        }
    }

    #[test]
    fn a_pipeline_excludes_the_other_keys() {
        for key in ["connector = 'DP-1'", "mode = '1920x1080'"] {
            assert!(read(&format!("pipeline = 'fakesink'\n{key}")).unwrap_err().contains("either pipeline"));
        }
    }
}
