//! Reads a mask as its maker meant it, or refuses it if that cannot be told.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use endocart::files;
use image::{GrayImage, Rgb, RgbImage};

type Colour = [u8; 3];

const BLACK: Colour = [0; 3];
const WHITE: Colour = [255; 3];
/// The colour of the band that Pascal VOC draws round each object. In a mask of class numbers it is 255.
const VOC_VOID: Colour = [224, 224, 192];
/// Values up to this are class numbers, and not shades.
const LARGEST_NUMBER: u8 = 16;
/// A mask with more colours than this has soft edges, or JPEG's ripples.
const MAX_EXACT_COLOURS: usize = 8;
/// In such a mask, colours this near are one, and an area is flat if it varies by no more than `RIPPLE`.
const SAME_COLOUR: u8 = 48;
const RIPPLE: u8 = 6;
/// A colour is a class if it fills areas of this radius. In a thinner band it is only an edge between two others.
const FLAT_RADIUS: u32 = 3;
/// Only every so many pixels each way are tested for that, and this many must pass.
const STEP: usize = 2;
const MIN_FLAT_SAMPLES: usize = 4;
/// The background is the colour of this share of the mask's border. In some 4,000 masks of public sets, no lesion takes up
/// more than 0.37 of it.
const BACKGROUND_BORDER: f64 = 0.6;
/// This share of a band lies within this many pixels of a class.
const BAND_SHARE: f64 = 0.9;
const MAX_BAND_WIDTH: u32 = 12;

/// The values of a mask that are lesion, as the column `mask_value` gives them.
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// All that is not black.
    Any,
    Listed(Vec<Colour>),
}

pub struct Mask {
    /// White on black.
    pub inside: GrayImage,
    /// Whether the file is light on black too, so that any tool would read it alike.
    pub is_plain: bool,
    /// The lesion's value, if it is a class number that the user has not named.
    pub class_number: Option<u8>,
}

/// What tells a lesion's pixels from the rest.
enum Rule {
    /// Brighter than this, in any channel.
    Above(u8),
    /// Nearer to the first colour than to any of the others.
    Nearest(Colour, Vec<Colour>),
    /// Within this distance of one of the colours.
    Near(Vec<Colour>, u8),
}

/// `values` is `None` unless the user has said.
pub fn read(path: &Path, values: Option<&Values>) -> anyhow::Result<Mask> {
    let colours = colours(path)?;
    let exact = exact_colours(&colours);
    let brightest = colours.iter().copied().max().unwrap_or(0);
    let light = Rule::Above(if brightest <= LARGEST_NUMBER { 0 } else { brightest / 2 });
    let rule = match values {
        Some(Values::Any) if exact.is_some() => Rule::Above(0),
        Some(Values::Any) => Rule::Above(SAME_COLOUR.min(brightest / 2)),
        Some(Values::Listed(listed)) => Rule::Near(listed.clone(), if exact.is_some() { 0 } else { SAME_COLOUR }),
        None => infer(&colours, exact.as_deref())
            .with_context(|| format!("the mask {} is ambiguous", path.display()))?
            .unwrap_or(light),
    };
    let inside = colours.pixels().map(|pixel| if rule.is_inside(pixel.0) { 255 } else { 0 }).collect();
    let inside = GrayImage::from_raw(colours.width(), colours.height(), inside).expect("it has as many pixels");
    let is_numbered = values.is_none() && exact.is_some() && (1..=LARGEST_NUMBER).contains(&brightest);
    Ok(Mask {
        inside,
        class_number: is_numbered.then_some(brightest),
        is_plain: values.is_none() && matches!(rule, Rule::Above(_)),
    })
}

/// What is transparent is black. What is drawn in black on a clear layer is as bright as it is opaque.
fn colours(path: &Path) -> anyhow::Result<RgbImage> {
    let image = files::open_still(path)?;
    if !image.color().has_alpha() {
        return Ok(image.into_rgb8());
    }
    let layer = image.into_rgba8();
    let is_clear = layer.pixels().any(|pixel| pixel[3] == 0);
    let is_black_ink = is_clear && layer.pixels().all(|pixel| pixel[3] == 0 || pixel.0[..3] == BLACK);
    Ok(RgbImage::from_fn(layer.width(), layer.height(), |x, y| match layer[(x, y)].0 {
        [.., opacity] if is_black_ink || opacity == 0 => Rgb([opacity; 3]),
        [red, green, blue, _] => Rgb([red, green, blue]),
    }))
}

/// Every colour of a mask that has few, or only class numbers and the void.
fn exact_colours(mask: &RgbImage) -> Option<Vec<Colour>> {
    let mut found: Vec<Colour> = Vec::new();
    for run in mask.as_chunks::<3>().0.chunk_by(|a, b| a == b) {
        if !found.contains(&run[0]) {
            found.push(run[0]);
            if found.len() > MAX_EXACT_COLOURS && !found.iter().all(|&colour| is_number(colour) || colour == WHITE) {
                return None;
            }
        }
    }
    Some(found)
}

/// `None` for the usual mask: one lesion colour on black.
fn infer(mask: &RgbImage, exact: Option<&[Colour]>) -> anyhow::Result<Option<Rule>> {
    let tolerance = if exact.is_some() { 0 } else { SAME_COLOUR };
    let mut classes = flat_colours(mask, tolerance);
    let has_numbers = classes.iter().copied().any(is_class_number);
    let is_void = |&colour: &Colour| colour == VOC_VOID || (colour == WHITE && has_numbers && is_white_a_band(mask));
    let voids: Vec<Colour> = exact.unwrap_or_default().iter().copied().filter(is_void).collect();
    classes.retain(|colour| !voids.contains(colour));

    let is_black = |colour: Colour| distance(colour, BLACK) <= tolerance;
    let background = classes.iter().copied().find(|&colour| border_share(mask, colour, tolerance) >= BACKGROUND_BORDER);
    let background = background.filter(|&colour| !is_black(colour));
    let others: Vec<Colour> = classes.iter().copied().filter(|&colour| Some(colour) != background).collect();
    let lesions: Vec<Colour> = others.iter().copied().filter(|&colour| !is_black(colour)).collect();
    let listed = Values::Listed(classes.clone());
    let has_black = lesions.len() < others.len();
    match (background, &lesions[..]) {
        (None, []) => Ok(None),
        (None, [_]) if voids.is_empty() => Ok(None),
        (None, &[lesion]) => Ok(Some(Rule::Near(vec![lesion], 0))),
        (Some(background), &[lesion]) if !has_black => {
            Ok(Some(Rule::Nearest(lesion, [vec![background], voids].concat())))
        }
        (Some(_), []) => bail!(
            "its border is not black, so it may be inverted. Its values are {listed}; give the lesion's in the column \
             `mask_value`, or with `manifest --mask-value`"
        ),
        _ => bail!(
            "it has several classes, with the values {listed}. Give those that are lesion, or `any`, in the column \
             `mask_value`, or with `manifest --mask-value`"
        ),
    }
}

/// The colours that fill whole areas. Those within `tolerance` of each other count as one.
fn flat_colours(mask: &RgbImage, tolerance: u8) -> Vec<Colour> {
    let inner = |side: u32| (FLAT_RADIUS..side.saturating_sub(FLAT_RADIUS)).step_by(STEP);
    let mut counts: Vec<(Colour, usize)> = Vec::new();
    for (x, y) in inner(mask.height()).flat_map(|y| inner(mask.width()).map(move |x| (x, y))) {
        let colour = mask[(x, y)].0;
        if is_flat(mask, x, y, tolerance.min(RIPPLE)) {
            match counts.iter_mut().find(|(known, _)| distance(*known, colour) <= tolerance) {
                Some((_, count)) => *count += 1,
                None => counts.push((colour, 1)),
            }
        }
    }
    counts.into_iter().filter(|&(_, count)| count >= MIN_FLAT_SAMPLES).map(|(colour, _)| colour).collect()
}

fn is_flat(mask: &RgbImage, x: u32, y: u32, tolerance: u8) -> bool {
    around(mask, x, y, FLAT_RADIUS).all(|other| distance(other, mask[(x, y)].0) <= tolerance)
}

/// The colours at the corners and the middles of the sides of a square.
fn around(mask: &RgbImage, x: u32, y: u32, radius: u32) -> impl Iterator<Item = Colour> {
    let reach = move |middle: u32| [middle.wrapping_sub(radius), middle, middle + radius];
    let places = reach(x).into_iter().flat_map(move |x| reach(y).map(|y| (x, y)));
    places.filter_map(|(x, y)| Some(mask.get_pixel_checked(x, y)?.0))
}

/// Whether white is a band round the class numbers, and not a class of its own.
fn is_white_a_band(mask: &RgbImage) -> bool {
    let white = || mask.enumerate_pixels().filter(|(.., pixel)| pixel.0 == WHITE);
    let is_near_class = |x, y| (1..=MAX_BAND_WIDTH).any(|radius| around(mask, x, y, radius).any(is_class_number));
    white().filter(|&(x, y, _)| is_near_class(x, y)).count() as f64 >= BAND_SHARE * white().count() as f64
}

fn border_share(mask: &RgbImage, colour: Colour, tolerance: u8) -> f64 {
    let (width, height) = mask.dimensions();
    let across = (0..width).flat_map(|x| [(x, 0), (x, height - 1)]);
    let down = (0..height).flat_map(|y| [(0, y), (width - 1, y)]);
    let alike = across.chain(down).filter(|&at| distance(mask[at].0, colour) <= tolerance).count();
    alike as f64 / f64::from(2 * (width + height))
}

fn is_number([red, green, blue]: Colour) -> bool {
    red == green && green == blue && red <= LARGEST_NUMBER
}

fn is_class_number(colour: Colour) -> bool {
    colour != BLACK && is_number(colour)
}

fn distance(a: Colour, b: Colour) -> u8 {
    a[0].abs_diff(b[0]).max(a[1].abs_diff(b[1])).max(a[2].abs_diff(b[2]))
}

impl Mask {
    pub fn check_size(&self, path: &Path, expected: (u32, u32)) -> anyhow::Result<()> {
        let found = self.inside.dimensions();
        let hint =
            if found == (expected.1, expected.0) { " once it is turned as its EXIF orientation says" } else { "" };
        ensure!(found == expected, "{} measures {found:?}, but its image measures {expected:?}{hint}", path.display());
        Ok(())
    }
}

impl Rule {
    fn is_inside(&self, colour: Colour) -> bool {
        match self {
            Self::Above(level) => distance(colour, BLACK) > *level,
            Self::Nearest(lesion, others) => {
                others.iter().all(|&other| distance(colour, *lesion) < distance(colour, other))
            }
            Self::Near(listed, tolerance) => listed.iter().any(|&lesion| distance(colour, lesion) <= *tolerance),
        }
    }
}

impl FromStr for Values {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        if text.trim().eq_ignore_ascii_case("any") {
            return Ok(Self::Any);
        }
        let colour = |word: &str| match word.strip_prefix('#') {
            Some(digits) if digits.len() == 6 => {
                let [_, red, green, blue] = u32::from_str_radix(digits, 16).ok()?.to_be_bytes();
                Some([red, green, blue])
            }
            _ => word.parse().ok().map(|grey| [grey; 3]),
        };
        let listed: Option<Vec<_>> = text.split([' ', ',']).filter(|word| !word.is_empty()).map(colour).collect();
        let listed = listed.filter(|listed| !listed.is_empty());
        listed
            .map(Self::Listed)
            .with_context(|| format!("the mask value `{text}` is not `any`, or like `1 3` or `#ff0000`"))
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self::Listed(listed) = self else { return f.write_str("any") };
        let word = |&[red, green, blue]: &Colour| {
            if red == green && green == blue { red.to_string() } else { format!("#{red:02x}{green:02x}{blue:02x}") }
        };
        f.write_str(&listed.iter().map(word).collect::<Vec<_>>().join(" "))
    }
}
