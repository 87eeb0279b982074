//! Loops over rows of bytes, in forms that the compiler vectorises. They are inlined, so that they get the
//! instructions that their caller is compiled for.

use super::filter::{UNITY, WEIGHT_BITS};

/// Bytes whose sums stay in registers.
const CHUNK: usize = 64;

/// The weighted sum of rows, where `row(n)` is the one for `weights[n]`.
#[inline(always)]
pub fn blend<'a>(to: &mut [u8], weights: &[u16], row: impl Fn(usize) -> &'a [u8]) {
    if weights == [UNITY / 2; 2] {
        for ((to, &upper), &lower) in to.iter_mut().zip(row(0)).zip(row(1)) {
            *to = mean(upper.into(), lower.into());
        }
        return;
    }
    let (chunks, rest) = to.as_chunks_mut::<CHUNK>();
    let rest_start = chunks.len() * CHUNK;
    for (index, chunk) in chunks.iter_mut().enumerate() {
        blend_chunk(chunk, weights, |tap| &row(tap)[index * CHUNK..][..CHUNK]);
    }
    blend_chunk(rest, weights, |tap| &row(tap)[rest_start..]);
}

#[inline(always)]
fn blend_chunk<'a>(to: &mut [u8], weights: &[u16], row: impl Fn(usize) -> &'a [u8]) {
    let mut sums = [UNITY / 2; CHUNK];
    for (tap, &weight) in weights.iter().enumerate() {
        for (sum, &value) in sums.iter_mut().zip(row(tap)) {
            *sum += u16::from(value) * weight;
        }
    }
    for (to, sum) in to.iter_mut().zip(sums) {
        *to = (sum >> WEIGHT_BITS) as u8;
    }
}

/// The mean of each two samples. An odd one at the end is kept as it is.
#[inline(always)]
pub fn halve(to: &mut [u8], from: &[u8]) {
    let (pairs, rest) = from.as_chunks::<2>();
    for (to, &pair) in to.iter_mut().zip(pairs) {
        let pair = u16::from_le_bytes(pair);
        *to = mean(pair & 0xff, pair >> 8);
    }
    to[pairs.len()..][..rest.len()].copy_from_slice(rest);
}

/// Byte `BYTE` of each group of `GROUP` bytes.
#[inline(always)]
pub fn pick<const GROUP: usize, const BYTE: usize>(to: &mut [u8], from: &[u8]) {
    for (to, group) in to.iter_mut().zip(from.as_chunks::<GROUP>().0) {
        // Shifts of a whole word vectorise better than picking a byte.
        let mut word = [0; 4];
        word[..GROUP].copy_from_slice(group);
        *to = (u32::from_le_bytes(word) >> (8 * BYTE)) as u8;
    }
}

/// From 0..=255 to 16..=235.
#[inline(always)]
pub fn limit_range(to: &mut [u8], from: &[u8]) {
    for (to, &level) in to.iter_mut().zip(from) {
        *to = 16 + ((u16::from(level) * 220 + 96) >> 8) as u8;
    }
}

#[inline(always)]
fn mean(a: u16, b: u16) -> u8 {
    (a + b).div_ceil(2) as u8
}
