//! Resamples a row of one component to another width.
//!
//! The compiler cannot vectorise this, since each output has its own samples. So eight outputs at a time are picked
//! from one window of sixteen samples by a table look-up: `tbl` with NEON, `pshufb` with AVX2.

use super::filter::{self, Kernel, UNITY, WEIGHT_BITS};
use super::rows;

/// Outputs that share a window.
const LANES: usize = 8;
const WINDOW: usize = 16;
/// A triangle covers no more samples than this while the reduction is under two.
const MAX_TAPS: usize = 4;
/// How far past its samples a [`Row`] may be read or written.
const SLACK: usize = WINDOW + MAX_TAPS;

/// One component's samples, with room to spare.
#[derive(Clone)]
pub struct Row(Vec<u8>);

impl Row {
    pub fn with_room_for(samples: u32) -> Self {
        Self(vec![0; samples as usize + SLACK])
    }

    pub fn samples(&mut self, count: usize) -> &mut [u8] {
        &mut self.0[..count]
    }
}

/// Two windows, with their outputs.
#[derive(Clone, Default)]
struct Block {
    starts: [usize; 2],
    /// Each output's first sample within its window. The high byte makes the look-up give zero, and so 16 bits.
    places: [[u16; LANES]; 2],
    weights: [[[u16; LANES]; 2]; MAX_TAPS],
}

pub struct Resampler {
    samples: usize,
    /// A row is first halved until it is under twice its target, so that eight outputs fit a window.
    halvings: u32,
    /// Empty if nothing is left to do after that.
    blocks: Vec<Block>,
    taps: usize,
}

impl Resampler {
    /// `extent` is as for [`filter::taps`].
    pub fn new(extent: f64, outputs: u32) -> Self {
        let halvings = (extent / f64::from(outputs)).log2().max(0.0) as u32;
        let halved = extent / f64::from(1 << halvings);
        let is_done = halved == f64::from(outputs);
        let all_taps = if is_done { Vec::new() } else { filter::taps(Kernel::Triangle, halved, outputs) };
        let block = |outputs: &[filter::Taps]| {
            let mut block = Block::default();
            for (half, outputs) in outputs.chunks(LANES).enumerate() {
                block.starts[half] = outputs[0].first;
                for (lane, taps) in outputs.iter().enumerate() {
                    let place = taps.first - outputs[0].first;
                    assert!(place < WINDOW, "the reduction is under two");
                    block.places[half][lane] = 0x8000 | place as u16;
                    for (tap, &weight) in taps.weights.iter().enumerate() {
                        block.weights[tap][half][lane] = weight;
                    }
                }
            }
            block
        };
        Self {
            samples: extent.ceil() as usize,
            halvings,
            blocks: all_taps.chunks(2 * LANES).map(block).collect(),
            taps: all_taps.iter().map(|taps| taps.weights.len()).max().unwrap_or(0),
        }
    }

    /// Leaves the result in `row`. Both rows have room for the samples and for the outputs.
    #[inline(always)]
    pub fn apply(&self, row: &mut Row, spare: &mut Row) {
        let mut samples = self.samples;
        for _ in 0..self.halvings {
            rows::halve(&mut spare.0, row.samples(samples));
            samples = samples.div_ceil(2);
            std::mem::swap(row, spare);
        }
        if !self.blocks.is_empty() {
            let outputs = spare.0.as_chunks_mut().0;
            match self.taps {
                ..=2 => filter_row::<2>(&self.blocks, &row.0, outputs),
                3 => filter_row::<3>(&self.blocks, &row.0, outputs),
                _ => filter_row::<MAX_TAPS>(&self.blocks, &row.0, outputs),
            }
            std::mem::swap(row, spare);
        }
    }
}

fn filter_row<const TAPS: usize>(blocks: &[Block], from: &[u8], to: &mut [[u8; 2 * LANES]]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2.
        return unsafe { filter_with_avx2::<TAPS>(blocks, from, to) };
    }
    #[cfg(target_arch = "aarch64")]
    if std::arch::is_aarch64_feature_detected!("neon") {
        // SAFETY: the processor has NEON.
        return unsafe { filter_with_neon::<TAPS>(blocks, from, to) };
    }
    filter_plainly::<TAPS>(blocks, from, to);
}

fn filter_plainly<const TAPS: usize>(blocks: &[Block], from: &[u8], to: &mut [[u8; 2 * LANES]]) {
    for (block, to) in blocks.iter().zip(to) {
        for (output, to) in to.iter_mut().enumerate() {
            let (half, lane) = (output / LANES, output % LANES);
            let samples = &from[block.starts[half] + usize::from(block.places[half][lane] as u8)..];
            let sum: u16 = (0..TAPS).map(|tap| u16::from(samples[tap]) * block.weights[tap][half][lane]).sum();
            *to = ((sum + UNITY / 2) >> WEIGHT_BITS) as u8;
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn filter_with_avx2<const TAPS: usize>(blocks: &[Block], from: &[u8], to: &mut [[u8; 2 * LANES]]) {
    use std::arch::x86_64::*;

    use bytemuck::{cast, pod_read_unaligned};

    for (block, to) in blocks.iter().zip(to) {
        let low = &from[block.starts[0]..][..WINDOW + TAPS];
        let high = &from[block.starts[1]..][..WINDOW + TAPS];
        let mut sums = _mm256_set1_epi16(UNITY as i16 / 2);
        for tap in 0..TAPS {
            let window = |samples: &[u8]| pod_read_unaligned(&samples[tap..][..WINDOW]);
            let samples = _mm256_shuffle_epi8(_mm256_set_m128i(window(high), window(low)), cast(block.places));
            sums = _mm256_add_epi16(sums, _mm256_mullo_epi16(samples, cast(block.weights[tap])));
        }
        let [low, high]: [__m128i; 2] = cast(_mm256_srli_epi16::<WEIGHT_BITS>(sums));
        *to = cast(_mm_packus_epi16(low, high));
    }
}

#[cfg(target_arch = "aarch64")]
#[target_feature(enable = "neon")]
fn filter_with_neon<const TAPS: usize>(blocks: &[Block], from: &[u8], to: &mut [[u8; 2 * LANES]]) {
    use std::arch::aarch64::*;

    use bytemuck::{cast, pod_read_unaligned};

    for (block, to) in blocks.iter().zip(to) {
        for (half, to) in to.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
            let row = &from[block.starts[half]..][..WINDOW + TAPS];
            let mut sums = vdupq_n_u16(UNITY / 2);
            for tap in 0..TAPS {
                let samples = vqtbl1q_u8(pod_read_unaligned(&row[tap..][..WINDOW]), cast(block.places[half]));
                sums = vmlaq_u16(sums, vreinterpretq_u16_u8(samples), cast(block.weights[tap][half]));
            }
            *to = cast(vshrn_n_u16::<WEIGHT_BITS>(sums));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_code_gives_what_the_plain_code_does_at_any_two_widths() {
        let mut rng = fastrand::Rng::with_seed(18);
        for _ in 0..500 {
            let (extent, outputs) = (f64::from(rng.u32(1..1200)) / 2.0, rng.u32(1..600));
            let blocks = Resampler::new(extent, outputs).blocks;
            let from: Vec<_> = std::iter::repeat_with(|| rng.u8(..)).take(extent.ceil() as usize + SLACK).collect();
            let [fast, plain] = [filter_row::<MAX_TAPS>, filter_plainly::<MAX_TAPS>].map(|filter| {
                let mut to = vec![[0; 2 * LANES]; blocks.len()];
                filter(&blocks, &from, &mut to);
                to.as_flattened().iter().take(outputs as usize).copied().collect::<Vec<_>>()
            });
            assert_eq!(fast, plain, "{extent} to {outputs}");
        }
    }
}
