//! Tells white light from narrow-band light and from dye, by colour.

use crate::scene::tiles::Tint;

/// Mucosa in white light is at least this red, in 97% of BKAI's training images. Narrow-band light has no red in it,
/// and processors show it from green to brown.
const MIN_WHITE_LIGHT_RED: f32 = 0.25;
/// A lesion is dyed if this share of the cells on and round it have more blue than red, by this much tint.
const MIN_DYED_SHARE: f32 = 0.15;
const DYE_TINT: f32 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Light {
    White,
    NarrowBand,
    Dye,
}

impl Light {
    const ALL: [Self; 3] = [Self::White, Self::NarrowBand, Self::Dye];

    /// From the tints of the whole picture, and of the cells on and round a lesion.
    pub fn of(picture: &[Tint], lesion: &[Tint]) -> Self {
        let dyed = lesion.iter().filter(|tint| tint.blue > tint.red + DYE_TINT).count();
        if dyed as f32 > MIN_DYED_SHARE * lesion.len() as f32 {
            Self::Dye
        } else if Tint::median(picture).red < MIN_WHITE_LIGHT_RED {
            Self::NarrowBand
        } else {
            Self::White
        }
    }

    /// Whether a card's `light` allows it. A list that names none of these lights rules nothing out.
    pub fn is_listed(self, list: &[String]) -> bool {
        let is_named = |light: Self| list.iter().any(|entry| light.is_named_in(&entry.to_lowercase()));
        is_named(self) || !Self::ALL.into_iter().any(is_named)
    }

    fn is_named_in(self, entry: &str) -> bool {
        let words: &[&str] = match self {
            Self::White => &["white", "wli", "wle", "wl"],
            Self::NarrowBand => &["narrow", "narrowband", "nbi", "bli"],
            Self::Dye => &["dye", "chromoendoscopy", "indigo", "methylene"],
        };
        entry.split(|letter: char| !letter.is_alphabetic()).any(|word| words.contains(&word))
    }
}
