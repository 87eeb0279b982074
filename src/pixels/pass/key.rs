//! The overlay on a key colour, with hard edges.
//!
//! A pixel that is part overlay and part key colour would come through a keyer as a coloured fringe. So each pixel
//! is one or the other. How much of it the overlay covers follows from drawing it over black and over white, which
//! is triangulation matting, and holds after any scaling and chroma subsampling.
//!
//! Pixels go in pairs, because a 4:2:2 link to the keyer gives each pair one colour.

use super::converter::BGRX_BYTES;

/// A pixel that lets this many levels of the background through is less than half covered.
const HALF_COVERED: u8 = 128;

/// All three rows are BGRx. What is kept of the overlay is as it looks over black.
pub fn cut(to: &mut [u8], over_black: &[u8], over_white: &[u8], key: [u8; BGRX_BYTES]) {
    const PAIR: usize = 2 * BGRX_BYTES;
    for ((to, black), white) in to.chunks_mut(PAIR).zip(over_black.chunks(PAIR)).zip(over_white.chunks(PAIR)) {
        let mut pixels = black.as_chunks().0.iter().zip(white.as_chunks().0);
        if pixels.any(|(black, white)| is_covered(black, white)) {
            to.copy_from_slice(black);
        } else {
            to.as_chunks_mut().0.fill(key);
        }
    }
}

fn is_covered(over_black: &[u8; BGRX_BYTES], over_white: &[u8; BGRX_BYTES]) -> bool {
    (0..3).all(|channel| over_white[channel].saturating_sub(over_black[channel]) < HALF_COVERED)
}
