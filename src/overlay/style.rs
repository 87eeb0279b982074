//! How the overlay looks and reads.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};
use ttf_parser::Face;

use super::labels::{Labels, Message};
use super::lettering::Text;
use super::patch::label_cache::LabelCache;
use crate::pixels::format::Layout;
use crate::text::KeyError;

/// No status or class needs more, and more would be too small to read.
const LONGEST_LABEL: usize = 120;
/// Several times the size of a font with every CJK script.
const LARGEST_FONT: u64 = 128 << 20;
/// At a smaller [`unit`] letters would blur.
const MIN_UNIT: f32 = 0.42;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkerStyle {
    /// As the model's card says.
    #[default]
    Auto,
    Outline,
    Box,
    Brackets,
}

#[derive(Clone, Debug)]
pub struct Style {
    pub labels: Labels,
    pub marker: MarkerStyle,
    /// Of markers and their labels.
    pub scale: f32,
    font: Cow<'static, [u8]>,
    pub(super) label_cache: LabelCache,
}

#[derive(Debug, thiserror::Error)]
enum FontError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error("it is no TrueType or OpenType font of under {} MB", LARGEST_FONT >> 20)]
    Unusable,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            labels: Labels::default(),
            marker: MarkerStyle::Auto,
            scale: 1.0,
            font: dejavu::sans::bold().into(),
            label_cache: LabelCache::default(),
        }
    }
}

impl Style {
    /// Refuses a label that could not be read: a warning that draws as nothing is no warning.
    pub fn new(labels: Labels, font: Option<&Path>, marker: MarkerStyle, scale: f32) -> Result<Self, KeyError> {
        let mut style = Self { labels, marker, scale, ..Self::default() };
        if let Some(path) = font {
            let unusable = |error| KeyError::because("markers.font", format!("cannot use {}: {error}", path.display()));
            style.font = read_font(path).map_err(unusable)?.into();
        }
        let face = style.face();
        let messages =
            Message::ALL.iter().map(|&message| (format!("labels.{}", message.key()), style.message(message)));
        let classes =
            style.labels.classes.iter().map(|(class, text)| (format!("labels.classes.{class}"), text.as_str()));
        for (key, text) in messages.chain(classes) {
            let is_right_to_left = |letter: char| ('\u{590}'..='\u{8ff}').contains(&letter);
            let problem = if text.trim().is_empty() {
                "is empty; leave it out to get the English text".into()
            } else if text.chars().count() > LONGEST_LABEL {
                format!("is longer than {LONGEST_LABEL} characters")
            } else if text.chars().any(is_right_to_left) {
                "is in a right-to-left script, which cannot be drawn".into()
            } else if let Some(letter) =
                text.chars().find(|&letter| !letter.is_whitespace() && face.glyph_index(letter).is_none())
            {
                format!("holds {letter:?}, which the font lacks; name a `font` that has it among the markers' settings")
            } else {
                continue;
            };
            return Err(KeyError::new(key, problem));
        }
        Ok(style)
    }

    pub fn message(&self, message: Message) -> &str {
        self.labels.text(message)
    }

    /// One line, set at `size` or as much smaller as it takes to fit `max_width`.
    pub(super) fn text(&self, text: &str, size: f32, max_width: f32) -> Text {
        Text::new(&self.face(), text, size, max_width)
    }

    fn face(&self) -> Face<'_> {
        Face::parse(&self.font, 0).expect("the font was checked")
    }
}

fn read_font(path: &Path) -> Result<Vec<u8>, FontError> {
    let mut bytes = Vec::new();
    File::open(path)?.take(LARGEST_FONT).read_to_end(&mut bytes)?;
    let has_outlines = Face::parse(&bytes, 0)
        .is_ok_and(|face| face.glyph_index('0').and_then(|glyph| face.glyph_bounding_box(glyph)).is_some());
    let is_whole = (bytes.len() as u64) < LARGEST_FONT;
    if has_outlines && is_whole { Ok(bytes) } else { Err(FontError::Unusable) }
}

/// The length by which the overlay is scaled: one pixel of a 1080-line frame. Any frame fills the monitor, so
/// letters then have the same size to the eye.
pub fn unit(layout: Layout) -> f32 {
    (layout.height as f32 / 1080.0).min(layout.width as f32 / 1280.0).max(MIN_UNIT)
}
