//! Recognises colour Doppler or an elastogram that a scanner has laid over its scan.
//!
//! Either the scan shows round the colours, or these run through a whole rainbow, which no mucosa does.

use super::modality;
use super::tiles::{Tile, Tiles, Tint};
use crate::pixels::geometry::Cells;
use crate::pixels::regions::regions;

// `tests/survey/kinds.rs` holds the pictures that these values must pass.

/// A tile shows the bare scan if its tint lies within this of the tint along the picture's edge.
const BARE_TINT_DISTANCE: f32 = 0.06;
/// It is coloured over if its tint lies further off than this.
const COLOURED_TINT_DISTANCE: f32 = 0.2;
/// The least shares of the picture that are bare, and that are coloured over.
const MIN_BARE_SHARE: f32 = 0.1;
const MIN_COLOURED_SHARE: f32 = 0.15;
/// This share of the coloured tiles lies within the box round the bare ones.
const MIN_ENCLOSED_SHARE: f32 = 0.7;
/// In a rainbow, each of red, green and blue has this share of the picture, at this strength of tint.
const MIN_HUE_SHARE: f32 = 0.04;
const VIVID_TINT: f32 = 0.3;

/// Gives the tiles under a colour map the tint and the grain of the scan.
pub fn remove(tiles: &mut Tiles) {
    let parts = regions(tiles.columns, tiles.rows, |index| tiles.all[index].is_some());
    let Some(picture) = parts.first().map(|part| &part.cells) else { return };
    let edge =
        Tile::median(picture.iter().filter(|&&index| is_on_edge(tiles, index)).flat_map(|&index| tiles.all[index]));
    let all: Vec<Tile> = picture.iter().flat_map(|&index| tiles.all[index]).collect();
    let Some(scan) = scan_round_colours(tiles, picture, edge.tint).or_else(|| scan_under_rainbow(&all)) else { return };
    for &index in picture {
        tiles.all[index] = Some(scan);
    }
}

fn is_on_edge(tiles: &Tiles, index: usize) -> bool {
    let (x, y) = (index % tiles.columns, index / tiles.columns);
    let is_on_rim = x == 0 || y == 0 || x + 1 == tiles.columns || y + 1 == tiles.rows;
    is_on_rim
        || [index - 1, index + 1, index - tiles.columns, index + tiles.columns]
            .iter()
            .any(|&side| tiles.all[side].is_none())
}

/// `picture` holds the indices of its tiles. Colours that lie beside the bare scan, and not within it, are another
/// picture.
fn scan_round_colours(tiles: &Tiles, picture: &[usize], edge: Tint) -> Option<Tile> {
    let distance = |index: usize| tiles.all[index].map_or(0.0, |tile| tile.tint.distance(edge));
    let place = |&index: &usize| euclid::point2(index % tiles.columns, index / tiles.columns);
    let bare: Vec<usize> = picture.iter().copied().filter(|&index| distance(index) < BARE_TINT_DISTANCE).collect();
    let coloured: Vec<usize> =
        picture.iter().copied().filter(|&index| distance(index) > COLOURED_TINT_DISTANCE).collect();
    let round = Cells::from_points(bare.iter().map(place));
    let within = coloured.iter().filter(|index| round.contains_inclusive(place(index))).count();
    let share = |count: usize| count as f32 / picture.len() as f32;
    let has_both = share(bare.len()) >= MIN_BARE_SHARE && share(coloured.len()) >= MIN_COLOURED_SHARE;
    let is_enclosed = within as f32 >= MIN_ENCLOSED_SHARE * coloured.len() as f32;
    let bare: Vec<Tile> = bare.into_iter().flat_map(|index| tiles.all[index]).collect();
    (has_both && is_enclosed && modality::is_scan(&bare)).then(|| Tile::median(bare))
}

fn scan_under_rainbow(picture: &[Tile]) -> Option<Tile> {
    let hues: [fn(Tint) -> f32; 3] = [
        |Tint { red, blue }| red.min(red - blue),
        |Tint { red, blue }| -red.max(blue),
        |Tint { red, blue }| blue.min(blue - red),
    ];
    let has_hue = |strength: fn(Tint) -> f32| {
        let vivid = picture.iter().filter(|tile| strength(tile.tint) > VIVID_TINT);
        vivid.count() as f32 >= MIN_HUE_SHARE * picture.len() as f32
    };
    hues.into_iter().all(has_hue).then(|| Tile { tint: Tint::default(), ..Tile::median(picture.iter().copied()) })
}
