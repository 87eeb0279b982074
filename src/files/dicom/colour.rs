//! From a DICOM frame's stored values to the colours that a viewer shows (PS3.3, C.7.6.3 and C.11.2).

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::header::Header;
use crate::files::Problem;
use crate::pixels::colour::{Colour, Matrix};
use crate::pixels::still;

/// For red, green and blue: the descriptor, the plain table and the segmented one.
const PALETTE_TAGS: [[Tag; 3]; 3] = [
    [
        tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::RED_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_RED_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
    [
        tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_GREEN_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
    [
        tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DESCRIPTOR,
        tags::BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA,
        tags::SEGMENTED_BLUE_PALETTE_COLOR_LOOKUP_TABLE_DATA,
    ],
];
const MAX_PALETTE_ENTRIES: usize = 1 << 16;
const DISCRETE_SEGMENT: u16 = 0;
const LINEAR_SEGMENT: u16 = 1;

#[derive(Clone, Debug, PartialEq)]
pub enum Photometric {
    Grey {
        window: Option<Window>,
        is_signed: bool,
        is_inverted: bool,
    },
    /// The colour of each stored value.
    Palette(Vec<[u8; 3]>),
    Rgb,
    YCbCr {
        full_range: bool,
    },
}

/// The stored values that are shown as black and as white.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    black: f64,
    white: f64,
}

impl Photometric {
    pub fn of(header: &Header, bits_stored: u32) -> Result<Self, Problem> {
        let name = header.text(tags::PHOTOMETRIC_INTERPRETATION);
        Ok(match name.as_str() {
            "MONOCHROME1" | "MONOCHROME2" => Self::Grey {
                window: Window::of(header),
                is_signed: header.is_signed(),
                is_inverted: name == "MONOCHROME1",
            },
            "PALETTE COLOR" => {
                let palette = palette(header, bits_stored);
                Self::Palette(palette.ok_or_else(|| Problem::damaged("its palette is missing or incomplete"))?)
            }
            // The last two are JPEG 2000's own transforms, which its decoder undoes.
            "RGB" | "YBR_ICT" | "YBR_RCT" => Self::Rgb,
            "YBR_FULL" | "YBR_FULL_422" => Self::YCbCr { full_range: true },
            "YBR_PARTIAL_422" => Self::YCbCr { full_range: false },
            _ => return Err(Problem::Unsupported("DICOM that is not in grey, RGB, YBR or palette colour".into())),
        })
    }

    /// Stored values for each pixel.
    pub fn samples(&self) -> usize {
        match self {
            Self::Grey { .. } | Self::Palette(_) => 1,
            Self::Rgb | Self::YCbCr { .. } => 3,
        }
    }

    pub fn to_rgb(&self, samples: &[u16], bits_stored: u32) -> Vec<u8> {
        let largest = u16::MAX >> (16 - bits_stored);
        // The bits above may hold an overlay.
        let stored = || samples.iter().map(|&sample| sample & largest);
        let white = if bits_stored == 16 { still::white_level(stored().max().unwrap_or(0)) } else { largest };
        let whole_range = Window { black: 0.0, white: white.into() };
        let narrowed = || stored().map(|value| whole_range.shade(value.into())).collect::<Vec<u8>>();
        match *self {
            Self::Grey { window, is_signed, is_inverted } => {
                let signed = |value: u16| {
                    if value > largest / 2 { f64::from(value) - f64::from(largest) - 1.0 } else { value.into() }
                };
                let value = |stored: u16| if is_signed { signed(stored) } else { stored.into() };
                let shades = stored().map(|stored| window.unwrap_or(whole_range).shade(value(stored)));
                shades.flat_map(|shade| [if is_inverted { u8::MAX - shade } else { shade }; 3]).collect()
            }
            Self::Palette(ref colours) => stored().flat_map(|value| colours[usize::from(value)]).collect(),
            Self::Rgb => narrowed(),
            Self::YCbCr { full_range } => {
                let mut pixels = narrowed();
                Colour { matrix: Matrix::Bt601, full_range }.decoder().apply_to_all(&mut pixels);
                pixels
            }
        }
    }
}

impl Window {
    fn of(header: &Header) -> Option<Self> {
        let centre = header.number(tags::WINDOW_CENTER)? - 0.5;
        let half_width = (header.number(tags::WINDOW_WIDTH).filter(|&width| width > 1.0)? - 1.0) / 2.0;
        let slope = header.number(tags::RESCALE_SLOPE).filter(|&slope| slope != 0.0).unwrap_or(1.0);
        let intercept = header.number(tags::RESCALE_INTERCEPT).unwrap_or(0.0);
        let stored = |rescaled: f64| (rescaled - intercept) / slope;
        Some(Self { black: stored(centre - half_width), white: stored(centre + half_width) })
    }

    fn shade(self, value: f64) -> u8 {
        ((value - self.black) * (255.0 / (self.white - self.black)) + 0.5) as u8
    }
}

/// A colour for every value that `bits_stored` can hold.
fn palette(header: &Header, bits_stored: u32) -> Option<Vec<[u8; 3]>> {
    let [red, green, blue] = PALETTE_TAGS.map(|tags| channel(header, tags));
    let channels = [red?, green?, blue?];
    // Entries have 16 bits, though some systems fill only the lower 8.
    let is_wide = channels.iter().flat_map(|(_, entries)| entries).any(|&entry| entry > 255);
    let colour = |value: usize| {
        channels.each_ref().map(|(first, entries)| {
            let entry = entries[value.saturating_sub(*first).min(entries.len() - 1)];
            (if is_wide { entry >> 8 } else { entry }) as u8
        })
    };
    Some((0..1 << bits_stored).map(colour).collect())
}

/// The value that the first entry stands for, and the entries.
fn channel(header: &Header, [descriptor, plain, segmented]: [Tag; 3]) -> Option<(usize, Vec<u16>)> {
    let [count, first, _] = header.words(descriptor)[..] else { return None };
    let count = if count == 0 { MAX_PALETTE_ENTRIES } else { count.into() };
    let mut entries = header.words(plain);
    if entries.is_empty() {
        entries = expand_segments(&header.words(segmented))?;
    } else if entries.len() < count {
        // Two entries of 8 bits share a word.
        entries = entries.into_iter().flat_map(u16::to_le_bytes).map(u16::from).collect();
    }
    Some((first.into(), entries.get(..count)?.to_vec()))
}

fn expand_segments(mut words: &[u16]) -> Option<Vec<u16>> {
    let mut entries = Vec::new();
    while let [kind, length, ref rest @ ..] = *words
        && entries.len() < MAX_PALETTE_ENTRIES
    {
        words = rest;
        match kind {
            DISCRETE_SEGMENT => entries.extend(words.split_off(..usize::from(length))?),
            LINEAR_SEGMENT => {
                let from = f64::from(*entries.last()?);
                let slope = (f64::from(*words.split_off_first()?) - from) / f64::from(length);
                entries.extend((1..=length).map(|step| (from + slope * f64::from(step)).round() as u16));
            }
            _ => return None,
        }
    }
    Some(entries)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_segmented_palette_is_expanded() {
        assert_eq!(expand_segments(&[0, 2, 7, 10, 1, 4, 50, 0, 1, 3]), Some(vec![7, 10, 20, 30, 40, 50, 3]));
        assert_eq!(expand_segments(&[1, 4, 50]), None);
    }
}
